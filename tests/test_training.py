"""Training on synthetic parts: what it promises, and what it refuses."""

import logging
import signal
import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_digits

from ecojet import DatasetError, Model, load, read_photo
from ecojet.backends.reference import working_frame
from ecojet.model.capacity import STOCK, Capacity
from ecojet.model.file import read_model
from ecojet.model.geometry import Box
from ecojet_host.bench.photo_sets import judged
from ecojet_host.bench.sets import Photos
from ecojet_host.demo.parts import render_part, render_set
from ecojet_host.drifts import USUAL
from ecojet_host.training.augment import Drift, working_copy
from ecojet_host.training.border import warn_if_border_tells
from ecojet_host.training.framing import candidate_geometries, frame_size
from ecojet_host.training.splits import folds
from helpers import accuracy, ecojet, rubbish_frames, save_folder
from host_helpers import job_for, train_on
from shortcuts import FEW_ROWS, HASTY, script_taking, taking

SMALL = (64, 48)


def parts(counts, seed, size=SMALL, colour=True):
    rng = np.random.default_rng(seed)
    labels = [label for label, count in counts.items() for _ in range(count)]
    return [render_part(label, rng, *size, colour) for label in labels], labels


def test_a_pooled_model_is_accurate_and_fits_the_overlay(caps_model):
    model = load(caps_model)
    assert accuracy(model, *render_set(50, 7, *SMALL)) >= 0.95
    assert STOCK.exceeded_by(model.definition) == []
    assert model.definition.decision.good == ("good",)


def test_rubbish_is_unfamiliar_and_never_passes(caps, caps_model, rng):
    model = load(caps_model)
    for name, frame in rubbish_frames(read_photo(caps / "test/good/0030.png"), rng).items():
        verdict = model.classify(frame)
        assert (verdict.familiar, verdict.passes, verdict.confidence) == (False, False, 0), name


def test_the_same_seed_gives_the_same_file_on_any_number_of_cores(tmp_path):
    folder = save_folder(tmp_path / "photos", *parts({"good": 6, "stained": 6}, 0, (32, 24)))
    one_core = "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"
    for name, seed, before, threads in (("a", 1, "", "2"), ("b", 1, one_core, "1"), ("c", 2, "", "1")):
        options = {
            "before": f"{before}\n{script_taking(HASTY)}",
            "env": {"OMP_NUM_THREADS": threads, "OMP_WAIT_POLICY": "passive"},
        }
        assert ecojet("train", folder, "-o", tmp_path / name, "--seed", seed, "--trees", 32, **options).returncode == 0
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert read_model(tmp_path / "a").forest.nodes.tobytes() != read_model(tmp_path / "c").forest.nodes.tobytes()


@taking(FEW_ROWS)
def test_ten_photos_of_a_defect_among_five_hundred():
    model = Model(train_on(*parts({"good": 500, "chipped": 10}, 0)))
    assert model.definition.training["held_out"]["bad_parts"] == 10
    bad, good = (model.classify_many(parts({label: 100}, 1)[0]) for label in ("chipped", "good"))
    assert sum(verdict.passes for verdict in bad) <= 10
    assert sum(verdict.passes for verdict in good) >= 90


@taking(FEW_ROWS)
def test_held_out_accuracy_is_at_chance_when_there_is_nothing_to_learn(monkeypatch):
    monkeypatch.setattr("ecojet_host.training.pooled.MOST_COPIES", 12)  # they would only slow it
    images = parts({"good": 60}, 0, (32, 24))[0]
    resaved = [cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 97])[1], 1) for image in images]
    labels = ["a", "b"] * 30
    definition = train_on(images * 2 + resaved, labels * 3, trees=128)
    assert accuracy(Model(definition, "numpy"), images, labels) > 0.95
    assert definition.training["held_out"]["accuracy"] < 0.7


def test_copies_never_straddle_a_split_and_distinct_photos_are_not_copies():
    images, labels = render_set(15, 0)
    resaved = [cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], 1) for image in images]
    resized = [cv2.resize(image, None, fx=1.5, fy=1.5) for image in images]
    job = job_for(images * 2 + resaved + resized, labels * 4)
    assert len(set(job.groups)) == len(images)
    splits = folds(np.arange(4 * len(images)), job.photos.labels, job.groups, 5, 0)
    for kept, held_out in splits:
        assert not set(kept % len(images)) & set(held_out % len(images))
        assert Counter(job.photos.labels[held_out]) == dict.fromkeys(range(4), 12)


def test_parts_in_a_fixture_are_not_copies_of_each_other(rng):
    part = render_part("good", rng)
    shots = [cv2.add(part, rng.integers(0, 4, part.shape, np.uint8)) for _ in range(20)]
    assert len(set(job_for(shots, ["good"] * 20).groups)) == 20


@taking(HASTY)
def test_mirroring_is_dropped_where_it_changes_the_class():
    digits = load_digits()
    threes = [cv2.resize((image * 15).astype(np.uint8), (24, 24)) for image in digits.images[digits.target == 3]]
    images = [np.fliplr(image) if index % 2 else image for index, image in enumerate(threes)]
    labels = ["mirrored" if index % 2 else "right" for index in range(len(images))]
    definition = train_on(images[:30], labels[:30])
    assert definition.training["poses"] == "as photographed"
    assert accuracy(Model(definition, "numpy"), images[30:], labels[30:]) > 0.95


def bars(count, angles, rng):
    """Short and long bars."""
    images = []
    for index in range(count):
        angle, half = rng.uniform(*angles), (9, 15)[index % 2]
        reach = np.round(half * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        image = rng.integers(30, 40, (40, 48), np.uint8)
        images.append(cv2.line(image, np.subtract((24, 20), reach), np.add((24, 20), reach), 200, 5, cv2.LINE_AA))
    return images, ["short", "long"] * (count // 2)


@taking(HASTY)
def test_rotate_copes_with_angles_that_training_never_saw(rng):
    model = Model(train_on(*bars(20, (-0.05, 0.05), rng), rotate=True), "numpy")
    turned, labels = bars(100, (0, np.pi), rng)
    assert accuracy(model, turned, labels) >= 0.97
    assert all(verdict.familiar for verdict in model.classify_many(turned))


def test_only_good_photos_give_an_anomaly_model(rng):
    images, labels = parts({"good": 80}, 0, (96, 72))
    model = Model(train_on([*images, np.zeros_like(images[0])], [*labels, "good"]))
    assert model.labels == ("good", "bad")
    assert STOCK.exceeded_by(model.definition) == []
    passed = {
        label: np.mean([verdict.passes for verdict in model.classify_many(parts({label: 100}, 1, (96, 72))[0])])
        for label in ("good", "stained", "scratched")
    }
    assert passed["good"] >= 0.85
    assert max(passed["stained"], passed["scratched"]) <= 0.1
    fresh = Photos(*parts({"good": 60, "stained": 60}, 2, (96, 72)))
    for change, figures in judged(model.definition, fresh, USUAL).items():
        assert (figures["false_rejects"] <= 0.15, figures["escapes"] <= 0.1) == (True, True), (change, figures)
    for cast in ((1, 1, 0.7), (0.7, 1, 1)):  # what the network rebuilds must not hide a wrong colour
        assert not model.classify((images[0] * cast).astype(np.uint8)).passes
    # Even though one of its good photos was black.
    assert not any(model.classify(frame).familiar for frame in rubbish_frames(images[0], rng).values())


def test_eco_defaults_to_the_papers_hardware_model(rng):
    images, labels = bars(80, (-0.05, 0.05), rng)
    definition = train_on(images[:40], labels[:40], method="eco", population=4)
    needs = Capacity.needed_by(definition)
    assert (len(definition.forest.group_weights), needs.trees) == (10, 50)
    assert needs.point_taps > 0
    assert STOCK.exceeded_by(definition) == []
    model = Model(definition, "native")
    assert model.classify_many(images) == Model(definition, "numpy").classify_many(images)
    assert accuracy(model, images[40:], labels[40:]) >= 0.95
    assert not any(model.classify(frame).familiar for frame in rubbish_frames(images[0], rng).values())


@taking(HASTY)
def test_a_crop_hides_the_rest_of_the_frame(rng):
    images, labels = bars(12, (0, 0.1), rng)
    definition = train_on([np.pad(image, 16) for image in images], labels, crop=Box(19, 17, 42, 38), trees=16)
    assert definition.geometry.crop == (16, 16, 48, 40)
    model = Model(definition)
    assert model.classify(np.pad(images[0], 16)) == model.classify(np.pad(images[0], 16, constant_values=255))


def test_training_sees_the_devices_own_integers_at_every_binning():
    images, labels = parts({"good": 3}, 0, (642, 483))
    photos = job_for(images, labels).photos
    geometries = candidate_geometries(photos.geometry, None)
    assert [geometry.binning for geometry in geometries] == [4, 8]
    for geometry in geometries:
        exact = working_frame(geometry, images[1])
        assert np.array_equal(working_copy(photos, geometry, 1, 0, Drift(), 0), exact)
        undrifted = working_copy(photos, geometry, 1, 1, Drift(0, 0, 0, 0), 0)
        assert abs((undrifted.astype(int) - exact).mean()) < 0.1


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_the_depth_is_settled_from_the_whole_set(bits):
    images, labels = parts({"good": 6}, 0)
    images[0] = images[0] // 8
    deep = job_for([image.astype(np.uint16) << (bits - 8) for image in images], labels).photos
    assert deep.geometry.frame.sample_bits == bits
    assert np.array_equal(deep.sums, images)


def test_a_set_of_two_depths_is_ambiguous():
    images, labels = parts({"good": 8}, 0)
    with pytest.raises(DatasetError, match="bit depth is ambiguous"):
        job_for([image.astype(np.uint16) << (4, 8)[index % 2] for index, image in enumerate(images)], labels)


def test_grey_stored_as_rgb_gives_a_grey_model_and_so_does_a_mixed_set(caplog):
    grey, labels = parts({"good": 4}, 0, colour=False)
    assert job_for([np.dstack([image] * 3) for image in grey], labels).photos.geometry.frame.channels == 1
    assert job_for([*parts({"good": 3}, 1)[0], grey[0]], labels).photos.geometry.frame.channels == 1
    assert "photo 3 is one" in caplog.text


def test_the_frame_is_the_usual_size_and_fits_the_overlay():
    assert frame_size(Counter({(640, 480): 5, (320, 240): 4}), cropped=False) == (640, 480)
    assert frame_size(Counter({(100, 90): 1, (300, 50): 1, (200, 70): 1}), cropped=False) == (200, 70)
    assert frame_size(Counter({(8192, 4000): 1}), cropped=False) == (4096, 2000)


@pytest.mark.parametrize("telling", [False, True])
def test_it_says_when_the_border_predicts_the_class(telling, caplog):
    images, labels = parts({"good": 40, "stained": 40}, 0)
    if telling:
        images[40:] = [cv2.add(image, (6, 0, 0, 0)) for image in images[40:]]
    job = job_for(images, labels)
    with caplog.at_level(logging.WARNING):
        warn_if_border_tells(job.photos, job.groups, 0)
    assert ("border of the photos alone" in caplog.text) == telling


@pytest.mark.parametrize(
    ("counts", "settings", "cause"),
    [
        ({"chipped": 5}, {}, "only one class.*--good 'chipped'"),
        ({"good": 5, "chipped": 2}, {}, "'chipped' has 2 distinct photos"),
        ({"good": 5, "chipped": 5}, {"good": ("god",)}, "no class 'god'.*chipped, good"),
        ({"stained": 5, "chipped": 5}, {"max_escapes": 0.01}, "--good"),
        ({"good": 5}, {"method": "eco"}, "eco needs a bad class"),
        ({"good": 5}, {"crop": Box(0, 0, 65, 8)}, "not inside the 64x48 frame"),
        ({"good": 5}, {"trees": 0}, "trees must be a whole number from 1"),
        ({"good": 5}, {"binning": 16}, "binned by 1, 2, 4, not by 16"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_its_cause(counts, settings, cause):
    with pytest.raises(DatasetError, match=cause):
        train_on(*parts(counts, 0), **settings)


def test_every_bad_photo_is_named_before_any_training(tmp_path):
    folder = save_folder(tmp_path / "photos", *parts({"good": 4, "stained": 4}, 0))
    (folder / "good/empty.jpg").touch()
    (folder / "stained/cut.png").write_bytes((folder / "good/0000.png").read_bytes()[:500])
    done = ecojet("train", folder, "-o", tmp_path / "model")
    assert done.returncode == 1
    assert "empty.jpg: is empty" in done.stderr
    assert "cut.png: is damaged or truncated" in done.stderr
    assert not (tmp_path / "model").exists()


def test_a_full_disk_leaves_the_earlier_model_whole(tmp_path):
    folder, model = save_folder(tmp_path / "photos", *parts({"good": 4}, 0)), tmp_path / "out/model"
    model.parent.mkdir()
    model.write_bytes(b"earlier")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); sys.dont_write_bytecode = True"
    done = ecojet("train", folder, "-o", model, before=full)
    assert done.returncode == 1
    assert "model: cannot be written" in done.stderr
    assert [path.read_bytes() for path in model.parent.iterdir()] == [b"earlier"]


def test_ctrl_c_leaves_the_earlier_model_whole(caps, tmp_path):
    (tmp_path / "model").write_bytes(b"earlier")
    with subprocess.Popen(
        [sys.executable, "-m", "ecojet", "train", caps, "-o", tmp_path / "model"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore it
    ) as process:
        assert any("training on" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == "ecojet: interrupted"
    assert process.returncode == 130
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
