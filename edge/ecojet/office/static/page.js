// Text from the station only ever goes into textContent.
const $ = (id) => document.getElementById(id);
const STATUS_MS = 500, LIVE_MS = 200, REJECTS_MS = 1500, SILENT_S = 3, NOTICE_MS = 6000;
const MODES = {
  shadow: "Shadow mode: verdicts are recorded, and nothing is ejected.",
  capture: "Capturing photos: nothing is judged or ejected.",
};
let words = {}, mode;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(SILENT_S * 1000) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function post(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (response?.ok) return response;
  Object.assign($("notice"), { hidden: false, textContent: response ? await response.text() : "The station does not answer." });
  setTimeout(() => ($("notice").hidden = true), NOTICE_MS);
}

async function every(milliseconds, refresh, failed = () => {}) {
  for (;;) {
    if (!document.hidden) await refresh().catch(failed);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

function place(box, [left, top, width, height]) {
  for (const [side, share] of Object.entries({ left, top, width, height })) box.style[side] = `${100 * share}%`;
  return box;
}

// Rebuilding a button between press and release would swallow the click.
function refill(parent, key, build) {
  if (parent.dataset.key !== key) parent.replaceChildren(...build());
  parent.dataset.key = key;
}

function showState(state) {
  Object.assign($("state"), { textContent: state, className: state === "running" ? "running" : "" });
}

async function refreshStatus() {
  const status = await (await get("status")).json();
  if (!(status.age_s < SILENT_S)) throw new Error("the station is silent");
  ({ words, mode } = status);
  showState(status.state);
  document.body.className = mode;
  document.title = $("name").textContent = status.name;
  $("model").textContent = status.model ? `job ${status.job} · model ${status.model.slice(0, 12)} · ${status.backend}` : "";
  Object.assign($("mode"), { hidden: !MODES[mode], textContent: MODES[mode] ?? "" });
  $("trouble").hidden = !status.problems.length;
  refill($("problems"), JSON.stringify(status.problems), () =>
    status.problems.map((each) => element("li", { className: each.stops_line ? "fault" : "" }, each.words)));

  for (const name of ["parts", "rejected"]) $(name).textContent = status[name].toLocaleString();
  $("rejected-title").textContent = { shadow: "Would reject", capture: "Not saved" }[mode] ?? "Rejected";
  $("rate").textContent = status.rate.toFixed(status.rate < 100 ? 1 : 0);
  $("yield").textContent = status.parts ? `${((100 * status.passed) / status.parts).toFixed(1)}%` : "–";
  const causes = Object.entries(status.causes).sort((a, b) => b[1] - a[1]);
  $("causes").replaceChildren(...causes.map(([cause, count]) =>
    element("tr", {}, element("td", {}, words[cause]), element("td", {}, count.toLocaleString()))));
  drawHistory(status.history);

  refill($("labels"), JSON.stringify(status.labels), () => status.labels.map((value) => element("option", { value })));
  refill($("gates"), JSON.stringify(status.gates), () =>
    status.gates.map((gate) => element("button", { onclick: () => post("test-fire", { gate }) }, `Test ${gate} gate`)));
  $("gates").hidden = !status.gates.length;
  for (const button of $("gates").children) {
    Object.assign(button, { disabled: !status.line_stopped, title: status.line_stopped ? "" : "Stop the line first" });
  }
}

function drawHistory(history) {
  const span = Math.max(history[0][0], 1), points = [];
  let [, partsBefore, passedBefore] = history[0];
  for (const [ago, parts, passed] of history) {
    if (parts - partsBefore < 10) continue; // fewer would only show noise
    const share = Math.max(passed - passedBefore, 0) / (parts - partsBefore);
    points.push(`${100 - (100 * ago) / span},${100 - 100 * share}`);
    [partsBefore, passedBefore] = [parts, passed];
  }
  $("history").setAttribute("points", points.join(" "));
  $("span").textContent = `over the last ${span < 120 ? `${Math.round(span)} s` : `${Math.round(span / 60)} min`}`;
}

async function refreshLive() {
  const response = await get("live"), earlier = $("live").src;
  if (response.status === 204) return;
  $("live").src = URL.createObjectURL(await response.blob());
  $("sharpness").textContent = response.headers.get("X-Sharpness");
  URL.revokeObjectURL(earlier);
}

function rejectCard(part) {
  const card = $("reject").content.firstElementChild.cloneNode(true), id = `${part.run}/${part.number}`;
  const input = card.querySelector("input"), button = card.querySelector("button");
  const showCorrection = (label) => ([input.value, button.textContent] = [label, "Saved"]);
  card.dataset.id = id;
  card.querySelector("img").src = `picture/${id}`;
  card.querySelector("b").textContent = part.cause === "bad" ? part.label : words[part.cause];
  card.querySelector("span").textContent =
    [`#${part.number}`, new Date(part.time * 1000).toLocaleTimeString(), part.file].filter(Boolean).join(" · ");
  if (part.corrected) showCorrection(part.corrected);
  input.oninput = () => (button.textContent = "Correct");
  card.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    const response = await post(`correct/${id}`, { label: input.value });
    if (!response) return;
    showCorrection(await response.json());
    document.activeElement.blur();
  };
  if (["bad", "margin"].includes(part.cause)) {
    get(`cells/${id}`).then((response) => response.json()).then((cells) =>
      card.querySelector(".framed").append(...cells.map((cell) => place(element("div", { className: "cell" }), cell))),
    () => {});
  }
  return card;
}

async function refreshRejects() {
  if (!mode || mode === "capture") return;
  const parts = await (await get("rejects")).json(), list = $("rejects");
  // A card must not move while the operator is correcting it.
  const held = list.children.length && list.matches(":hover, :focus-within");
  $("held").textContent = held ? "held while you point at them" : "";
  if (held) return;
  const shown = new Map([...list.children].map((card) => [card.dataset.id, card]));
  list.replaceChildren(...parts.map((part) => shown.get(`${part.run}/${part.number}`) ?? rejectCard(part)));
}

$("viewer").onpointerdown = (down) => {
  const image = $("live"), bounds = image.getBoundingClientRect(), clamp = (share) => Math.min(Math.max(share, 0), 1);
  const shares = (event) => [(event.x - bounds.x) / bounds.width, (event.y - bounds.y) / bounds.height].map(clamp);
  const [x0, y0] = shares(down);
  $("viewer").setPointerCapture(down.pointerId);
  $("viewer").onpointerup = () => ($("viewer").onpointermove = null);
  $("viewer").onpointermove = (move) => {
    const [x1, y1] = shares(move), box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    place($("crop"), box).hidden = false;
    const pixels = box.map((share, index) => Math.floor(share * (index % 2 ? image.naturalHeight : image.naturalWidth)));
    $("crop-text").textContent = `train with --crop ${pixels}`;
  };
};
$("clear").onclick = () => post("clear");

every(STATUS_MS, refreshStatus, () => showState("no answer"));
every(LIVE_MS, refreshLive);
every(REJECTS_MS, refreshRejects);
