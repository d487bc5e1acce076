"""Training on recordings, and the models that come of it, through the commands and through Python."""

import json
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import ecojet
from ecojet import BackendError, EcojetError, FrameError
from ecojet.cli.main import main
from ecojet.events import NO_EVENTS, joined
from ecojet.events.folders import find_recordings
from ecojet.events.recording import save_events
from ecojet.loading import on_backend
from ecojet.model.file import pack, read_model, to_members
from ecojet_host.events.clips import loaded_clips
from ecojet_host.events.saccades import record
from ecojet_host.training.splits import folds
from event_helpers import CLIP_US, EVENTS, SENSOR, SHAPES, moving, needs_recordings, structured
from helpers import ROOT
from host_helpers import chromium
from test_model_file import ODD_VALUES, places

BACKENDS = [("vit_model", "onnx"), ("vit_model", "tflite"), ("count_model", "native")]


@pytest.fixture
def run(capsys):
    """The command's exit status, and its lines of JSON or else its standard error."""

    def run(*arguments):
        capsys.readouterr()
        status, (out, err) = main(list(map(str, arguments))), capsys.readouterr()
        return status, list(map(json.loads, out.splitlines())) if "--json" in arguments and out else out + err

    return run


def long_recording(path, shapes, seed, start_us=5_000_000):
    rng = np.random.default_rng(seed)
    path.parent.mkdir(exist_ok=True)
    save_events(joined([moving(shape, rng, start_us + index * CLIP_US) for index, shape in enumerate(shapes)]), path)
    rows = (f"{index * 20},{index * 20 + 20},{shape}\n" for index, shape in enumerate(shapes))
    path.with_suffix(".csv").write_text("start,end,label\n" + "".join(rows))
    return path


@pytest.mark.parametrize(("model", "backend"), BACKENDS)
def test_evaluate_classify_and_python_agree(model, backend, shapes, request, run):
    path = request.getfixturevalue(model)
    _, (summary,) = run("evaluate", path, shapes, "--json", "--backend", backend)
    assert (summary["count"], summary["backend"], summary["escapes"]) == (30, backend, 0)
    assert summary["accuracy"] > 0.95 > 0.1 > summary["unfamiliar"]

    status, lines = run("classify", path, shapes / "test/flat", path, "--json", "--backend", backend)
    assert (status, len(lines), "not an event recording" in lines.pop()["error"]) == (1, 11, True)
    loaded, files = ecojet.load(path, backend), [line["file"] for line in lines]
    arrays = [structured(ecojet.read_events(file)) for file in files]
    verdicts = loaded.classify_many(arrays)
    assert [list(each.scores) for each in verdicts] == [line["scores"] for line in lines]
    assert list(loaded.classify_files(files)) == verdicts
    assert list(ThreadPoolExecutor(4).map(pickle.loads(pickle.dumps(loaded)).classify, arrays)) == verdicts


@pytest.mark.parametrize(("model", "backend"), BACKENDS)
def test_what_shows_no_part_is_unfamiliar_and_a_hot_pixel_is_harmless(model, backend, request, rng):
    loaded, good = ecojet.load(request.getfixturevalue(model), backend), moving("good", rng)
    anywhere = {name: rng.integers(side, size=len(good)).astype("u2") for name, side in zip("xy", SENSOR, strict=True)}
    hot = replace(good, x=good.x * 0, y=good.y * 0)
    rubbish = {
        "empty": structured(NO_EVENTS),
        "one event": good[:1],
        "one timestamp": replace(good, t=good.t * 0),
        "noise": replace(good, **anywhere),
        "flicker": replace(good, **anywhere, on=good.t < CLIP_US / 2),
        "light switched on": replace(good, on=good.on | True),
        "a hot pixel alone": hot,
        "far too long": replace(good, t=good.t * 10),
    }
    for name, events in rubbish.items():
        assert loaded.classify(events)[1:4] == (0, False, False), name
    clean = good[(good.x > 0) | (good.y > 0)]
    assert loaded.classify(clean).passes
    assert loaded.classify(joined([clean, hot])) == loaded.classify(clean)
    with pytest.raises(FrameError, match=r"the window has the shape \(32, 40, 3\)"):
        loaded.classify(np.zeros((32, 40, 3), np.uint8))
    with pytest.raises(FrameError, match="for that, call classify"):
        loaded.classify_many(structured(good))


def test_counts_run_on_the_overlay_and_a_vit_is_turned_away(count_model, vit_model, shapes, run):
    clips = list(map(ecojet.read_events, sorted(shapes.glob("test/*/00[0-2].npz"))))
    verdicts = [ecojet.load(count_model, backend).classify_many(clips) for backend in ("numpy", "native", "sim")]
    assert verdicts[0] == verdicts[1] == verdicts[2]
    assert run("overlay", "check", count_model, "--json")[1][0]["fits"]
    assert "train with --method pooled" in run("overlay", "check", vit_model)[1]


def test_pruning_halves_the_work_and_can_be_steered(vit_model, count_model, shapes, run):
    (facts,), path = run("info", vit_model, "--json")[1], shapes / "test/good/000.npz"
    assert (facts["kind"], facts["format"], facts["events"]["window_us"]) == ("vit", 2, CLIP_US)
    assert facts["training"]["macs"] < 0.5 * facts["training"]["macs_of_all_patches"]
    model, events = ecojet.load(vit_model), ecojet.read_events(path)
    scores = [model.classify(events).scores]
    model.threshold = 0.0
    scores.append(model.classify(events).scores)
    model.max_tokens = 5
    scores.append(model.classify(events).scores)
    assert len(set(scores)) == 3
    assert ecojet.load(vit_model, threshold=0).classify(events).scores == scores[1]
    assert run("classify", vit_model, path, "--max-tokens", 5, "--json")[1][0]["scores"] == list(scores[2])
    assert "from 0 to 1, not 35" in run("classify", vit_model, path, "--threshold", 35)[1]
    assert "steer only a ViT" in run("classify", count_model, path, "--threshold", 0.1)[1]


def test_a_long_recording_gets_a_verdict_for_each_window(vit_model, tmp_path, run):
    truth = ["good", "tall", "flat", "good"]
    path = long_recording(tmp_path / "a.npz", truth, 5)
    found = [(line["start_us"], line["label"]) for line in run("classify", vit_model, path, "--json")[1]]
    assert found == [(5_000_000 + index * CLIP_US, label) for index, label in enumerate(truth)]
    assert run("evaluate", vit_model, tmp_path, "--json")[1][0]["correct"] == 4
    assert "call classify_recording" in str(next(ecojet.load(vit_model).classify_files([path])))


def test_long_recordings_train_from_their_tables_and_are_held_out_whole(backbone, tmp_path, run, caplog):
    for seed in range(4):
        long_recording(tmp_path / f"line/{seed}.npz", [*SHAPES] * 3, seed)
    with loaded_clips(find_recordings(tmp_path / "line", "train"), None) as clips:
        recordings = np.array([each.recording for each in clips.facts])
        splits = folds(np.arange(36), clips.classes_and_labels()[1], clips.groups(), 6, 0)
    assert sorted(recordings[held_out].tolist() for _, held_out in splits) == [[each] * 9 for each in range(4)]
    assert run("train", tmp_path / "line", "-o", tmp_path / "m", "--backbone", backbone, "--epochs", 1)[0] == 0
    assert read_model(tmp_path / "m").training["held_out"]["count"] == 9
    assert "only one recording" not in caplog.text


def test_one_long_recording_of_each_class_is_cut_by_a_window(tmp_path, run, caplog):
    for shape in SHAPES:
        long_recording(tmp_path / shape / "a.npz", [shape] * 10, 0).with_suffix(".csv").unlink()
    options = ("-o", tmp_path / "m", "--method", "eco", "--jets", 1, "--population", 2, "--patience", 1)
    assert "has 1 distinct" in run("train", tmp_path, *options)[1]
    assert run("train", tmp_path, *options, "--window", "20ms")[0] == 0
    assert "only one recording has flat or good or tall" in caplog.text
    assert read_model(tmp_path / "m").training["photos"] == 30


def test_training_that_was_stopped_goes_on_to_the_same_file(shapes, backbone, tmp_path, run, monkeypatch):
    from ecojet_host.vit import fitting

    options, steps, step = ("--backbone", backbone, "--epochs", 3), [], fitting._step
    assert run("train", shapes, "-o", tmp_path / "unbroken", *options)[0] == 0

    def stopping(*arguments):
        steps.append(None)
        if len(steps) == 13:  # in the third epoch of five steps
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(fitting, "_step", stopping)
    assert run("train", shapes, "-o", tmp_path / "resumed", *options)[0] == 130
    assert run("train", shapes, "-o", tmp_path / "resumed", *options)[0] == 0
    assert len(steps) == 13 + 5
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"unbroken", "resumed"}


def test_the_papers_recipe_and_its_table(shapes, backbone, tmp_path, run, monkeypatch, capsys):
    from ecojet_host.bench import dvs_vit

    short = ("--backbone", backbone, "--epochs", 1, "--batch", 8)
    assert run("train", shapes / "test", "-o", tmp_path / "m", "--preset", "paper", *short)[0] == 0
    model = read_model(tmp_path / "m")
    assert (model.pruning.threshold, model.events.sensor, model.training["held_out"]["count"]) == (0.35, None, 6)
    monkeypatch.setattr(sys, "argv", list(map(str, ["", shapes / "test", "-o", tmp_path, "--seeds", 2, *short])))
    dvs_vit.main()
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert names == ["DVS-ViT", "DVS-ViT-0.1", "DVS-ViT-0.35", "DVS-ViT-mixed"]
    assert len(list(tmp_path.glob("seed?.*.checkpoint"))) == 8


def test_what_cannot_be_trained_is_refused_with_its_cause(shapes, caps, backbone, tmp_path, run):
    def refusal(folder, *options):
        status, words = run("train", folder, "-o", tmp_path / "m", *options)
        assert status == 1
        return words

    assert "`ecojet simulate`" in refusal(caps, "--method", "vit")
    assert "do not apply to the pooled method" in refusal(caps, "--epochs", 3)
    assert "do not apply to a ViT" in refusal(shapes, "--trees", 3)
    assert "use the pooled method" in refusal(shapes / "train/good")
    (tmp_path / "m.tuning.checkpoint").write_text("my notes")
    assert "is in the way" in refusal(shapes, "--backbone", backbone)
    broken = shutil.copytree(shapes / "test", tmp_path / "broken")
    (broken / "good/cut.npz").write_bytes((broken / "good/000.npz").read_bytes()[:500])
    save_events(NO_EVENTS, broken / "flat/none.npz")
    assert all(words in refusal(broken) for words in ("2 recordings cannot", "cut.npz: is damaged", "has no events"))


@pytest.mark.parametrize("model", ["vit_model", "count_model"])
def test_the_report(model, shapes, tmp_path, request, run):
    clips = shutil.copytree(shapes / "test", tmp_path / "clips")
    (clips / "good/000.npz").rename(clips / "flat/<b>.npz")
    assert run("evaluate", request.getfixturevalue(model), clips, "--report", tmp_path / "report.html")[0] == 0
    with chromium(tmp_path / "profile") as browser:
        browser.get((tmp_path / "report.html").as_uri())
        found = {
            each: browser.find_elements("css selector", each) for each in ("#kept rect", "#thresholds tr", "figure")
        }
        assert "escape: flat, called good" in found["figure"][8 * (model == "vit_model")].text
        assert "flat/<b>.npz" in browser.find_element("tag name", "body").text
        assert (len(found["#kept rect"]) > 100, len(found["#thresholds tr"]) > 5) == (model == "vit_model",) * 2


def test_auto_takes_the_runtime_that_works_and_a_name_never_turns_into_another(vit_model, monkeypatch):
    model = read_model(vit_model)
    off = replace(model, probe_scores={**model.probe_scores, "onnx": (9000, 0, 0)})
    assert "failed its self-test" in on_backend(off).backend_reason
    assert on_backend(replace(model, graphs={**model.graphs, "onnx": b"no graph"})).backend == "tflite"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert on_backend(model).backend == "tflite"
    for name, cause in (("onnx", "onnxruntime is not installed"), ("native", "a ViT has no back end 'native'")):
        with pytest.raises(BackendError, match=cause):
            on_backend(model, name)


@pytest.mark.parametrize("name", ["vit", "counts"])
def test_stored_models_of_format_2_still_give_their_verdicts(name):
    folder = ROOT / "tests/stored"
    model = ecojet.load(folder / f"format2-{name}.ecojet")
    for file, (label, passes, scores) in json.loads((folder / "format2-verdicts.json").read_text())[name].items():
        verdict = model.classify(ecojet.read_events(folder / file))
        assert (verdict.label, verdict.passes) == (label, passes)
        assert verdict.scores == pytest.approx(scores, abs=100 * (name == "vit"))  # runtimes round differently
    assert pack(to_members(model.definition)) == (folder / f"format2-{name}.ecojet").read_bytes()


@settings(max_examples=300)
@given(st.data())
def test_fuzz_a_vits_header_is_refused_or_runs(shared_folder, data):
    members = to_members(read_model(ROOT / "tests/stored/format2-vit.ecojet"))
    header = json.loads(members["model.json"])
    node, key = data.draw(st.sampled_from(list(places(header))))
    node[key] = data.draw(ODD_VALUES)
    (shared_folder / "fuzzed").write_bytes(pack({**members, "model.json": json.dumps(header).encode()}))
    try:
        model = ecojet.load(shared_folder / "fuzzed")
        verdict = model.classify(moving("good", np.random.default_rng(0)))
    except EcojetError:
        return
    assert verdict.label in model.labels


def test_the_simulator_fires_at_edges_and_comes_back_to_where_it_began(rng, tmp_path, run):
    photo = np.full((60, 80), 40, np.uint8)
    photo[:, 40:] = 200
    events = record(photo, rng)
    at_edge = events[np.abs(events.x.astype(int) - 40) < 6]
    assert (events.sensor, len(at_edge) > 0.95 * len(events), events.span_us > 290_000) == ((80, 60), True, True)
    assert at_edge[at_edge.t < 200_000].on.mean() < 0.02  # the dark side moves over the light one, and then back
    assert at_edge.on.mean() == pytest.approx(0.5, abs=0.05)

    (tmp_path / "photos/a").mkdir(parents=True)
    Image.fromarray(photo).save(tmp_path / "photos/a/edge.png")
    assert run("simulate", tmp_path / "photos", "-o", tmp_path / "out")[0] == 0
    assert run("info", tmp_path / "out/a/edge.png.npz", "--json")[1][0]["events"] == pytest.approx(len(events), rel=0.1)
    assert "is not empty" in run("simulate", tmp_path / "photos", "-o", tmp_path / "out")[1]


@needs_recordings
def test_a_short_training_on_real_recordings_from_the_hubs_backbone(tmp_path, run):
    """On a third of them; `python -m ecojet_host.bench.event_sets` takes all."""
    for path in sorted(EVENTS.glob("nmnist/*/*/*"))[::3]:
        (link := tmp_path / path.relative_to(EVENTS)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    assert run("train", tmp_path / "nmnist", "-o", tmp_path / "m", "--epochs", 2, "--batch", 8)[0] == 0
    record = read_model(tmp_path / "m").training
    (summary,) = run("evaluate", tmp_path / "m", tmp_path / "nmnist", "--json")[1]
    assert summary["accuracy"] > 0.75 > 0.03 > summary["unfamiliar"]
    assert record["macs"] < 0.55 * record["macs_of_all_patches"]
    assert record["held_out_tflite"]["accuracy"] > record["float_accuracy"] - 0.06
