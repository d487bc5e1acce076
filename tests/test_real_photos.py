"""The accuracy floors, on four public sets that cannot be shipped here. docs/results.md names them."""

import shutil

import pytest

from ecojet import load, read_photo
from ecojet.model.capacity import STOCK
from ecojet_host.bench.photo_sets import judged
from ecojet_host.bench.sets import photo_set
from ecojet_host.drifts import UNCHANGED, USUAL
from helpers import PHOTOS, ecojet, needs_photos, rubbish_frames
from shortcuts import ONE_TRIAL, script_taking

FLOORS = {"dates": 0.97, "steel": 0.985, "coffee": 0.89, "bottle": 0.91}  # below what other seeds give

pytestmark = needs_photos


def photos_that_every_back_end_agrees_on(model_path, name):
    photos = [read_photo(path) for path in sorted((PHOTOS / name).glob("test/*/*"))]
    verdicts = load(model_path, "numpy").classify_many(photos)
    assert len({verdict.scores for verdict in verdicts}) > 10
    for backend in ("native", "sim"):
        assert load(model_path, backend).classify_many(photos) == verdicts, backend
    return photos


def trained(name, tmp_path, rng, *options, subfolder=""):
    """Its figures on the test photos, after the checks that hold for every model."""
    if not (tmp_path / "model").exists():
        command = ("train", PHOTOS / name / subfolder, "-o", tmp_path / "model", *options)
        assert ecojet(*command, before=script_taking(ONE_TRIAL)).returncode == 0
    model = load(tmp_path / "model", "native")
    figures = judged(model.definition, photo_set(PHOTOS / name).test, UNCHANGED | USUAL)
    assert STOCK.exceeded_by(model.definition) == []
    assert figures["as stored"]["unfamiliar"] <= 0.02 or subfolder  # to a model of good parts, a defect may be

    for photo in photos_that_every_back_end_agrees_on(tmp_path / "model", name)[::50]:
        for kind, frame in rubbish_frames(photo, rng).items():
            assert not model.classify(frame).familiar, kind
    return figures


@pytest.mark.parametrize("name", FLOORS)
def test_default_training(name, tmp_path, rng, request):
    if name == "dates":  # the tests on ARM use it too
        shutil.copy(request.getfixturevalue("dates_model"), tmp_path / "model")
    drifted = trained(name, tmp_path, rng)
    accuracy = {change: figures["accuracy"] for change, figures in drifted.items()}
    assert max(figures["unfamiliar"] for figures in drifted.values()) <= 0.05
    assert accuracy["as stored"] >= FLOORS[name]
    assert min(accuracy.values()) >= FLOORS[name] - 0.02


def test_good_photos_only(tmp_path, rng):
    assert trained("bottle", tmp_path, rng, subfolder="train/good")["as stored"]["auroc"] >= 0.96


def test_the_papers_method_learns_a_centred_part(tmp_path, rng):
    brief_search = ("--method", "eco", "--population", "3", "--patience", "1")
    assert trained("dates", tmp_path, rng, *brief_search)["as stored"]["accuracy"] >= 0.5  # chance is 0.16
