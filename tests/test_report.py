"""The report, as a browser shows it."""

import re
import shutil
from dataclasses import replace

import cv2
import numpy as np

from ecojet import load
from ecojet.model.explain import deciding_regions
from ecojet.model.file import read_model, save_model
from ecojet_host.demo.parts import render_part
from ecojet_host.drifts import HARSH, TURNED, UNCHANGED, USUAL
from helpers import ecojet
from host_helpers import chromium

MARKUP = "<img src=x onerror=document.title=1337*2>\"'&"


def in_browser(page, profile):
    with chromium(profile) as browser:
        browser.get(page.as_uri())
        return browser.page_source


def test_the_report_is_one_file_that_shows_escapes_first_and_keeps_names_as_text(caps, caps_model, tmp_path):
    model = read_model(caps_model)
    save_model(
        replace(model, decision=replace(model.decision, labels=(MARKUP, *model.decision.labels[1:]))), tmp_path / "m"
    )
    photos = shutil.copytree(caps / "test", tmp_path / "photos")
    (photos / "chipped").rename(photos / MARKUP)
    for index, photo in enumerate(sorted(photos.glob("good/*"))[:3]):
        photo.rename(photos / MARKUP / f"{MARKUP}{index}.png")
    assert ecojet("evaluate", tmp_path / "m", photos, "--report", tmp_path / "report.html").returncode == 0

    page = in_browser(tmp_path / "report.html", tmp_path / "profile")
    text = re.sub(r'"[^"<>]*<[^"]*"', '""', page)  # older browsers leave < as it is inside an attribute
    assert text.count("<img") == 1
    assert "&lt;img src=x" in text
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert re.findall(r"<figcaption><b>(.*?)</b>", page)[0] == "escape"
    assert re.search(r"\d+ of 93 bad parts passed\); at most [\d.]+% at 95% confidence", page)
    assert page.count("<rect") >= 3
    assert 'id="confusion"' in page
    assert 'id="tradeoff"' in page
    drifts = dict(re.findall(r'<th scope="row">([^<]*)</th>\s*<td[^>]*>([\d.]+%)', page.split('id="drift"')[1]))
    assert list(drifts) == [*UNCHANGED, *USUAL, *HARSH, *TURNED]
    assert f"<td>{drifts['as stored']} (" in page
    assert len(set(drifts.values())) > 1


def test_the_deciding_cells_lie_on_the_flaw(caps_model, rng):
    model, hits = load(caps_model), 0
    for _ in range(20):
        x, y = (rng.choice([-7, 7], 2) + np.array([32, 24])).tolist()
        frame = cv2.circle(render_part("good", rng, 64, 48), (x, y), 3, (100, 35, 30), cv2.FILLED)
        regions = deciding_regions(model.definition, frame, *map(model.labels.index, ("stained", "good")), 3)
        hits += any(
            box.x - 3 <= x < box.x + box.width + 3 and box.y - 3 <= y < box.y + box.height + 3 and box.width <= 32
            for box in regions
        )
    assert hits >= 18
