import fcntl
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from ecojet.cli.main import main
from ecojet_host.demo.parts import render_set
from event_helpers import save_backbone, save_clips
from helpers import PHOTOS, save_folder
from shortcuts import FEW_ROWS, HASTY, taking

collect_ignore = ["board"]  # it runs in an environment of its own; see the Makefile

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

LONGEST = ("real_photos", "training", "install", "overlay_targets", "cluster", "arm", "deploy", "estimator")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left alone with one at the end."""
    places = {f"test_{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all of a run's worker processes."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(shared_folder):
    os.environ["ECOJET_CACHE"] = str(shared_folder / "cache")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def caps(tmp_path_factory):
    """A folder of small synthetic caps, with train/ and test/."""
    folder = tmp_path_factory.mktemp("caps")
    save_folder(folder / "train", *render_set(75, 0, 64, 48))
    save_folder(folder / "test", *render_set(30, 1, 64, 48))
    return folder


def trained_once(name, folder, shared_folder, *options, copy_to=None):
    """By whichever worker process needs it first."""
    trained = shared_folder / f"{name}.ecojet"
    with open(shared_folder / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert trained.exists() or main(["train", str(folder), "-o", str(trained), *map(str, options)]) == 0
    return Path(shutil.copy(trained, copy_to or folder))


@pytest.fixture(scope="session")
def caps_model(caps, shared_folder, private_cache):
    with taking(HASTY):
        return trained_once("caps", caps, shared_folder)


@pytest.fixture(scope="session")
def dates_model(shared_folder, private_cache, tmp_path_factory):
    """Of real photos, with default options."""
    return trained_once("dates", PHOTOS / "dates", shared_folder, copy_to=tmp_path_factory.mktemp("dates"))


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder of short recordings of moving boxes, with train/ and test/."""
    folder = tmp_path_factory.mktemp("shapes")
    save_clips(folder / "train", 30, 0)
    save_clips(folder / "test", 10, 1)
    return folder


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def vit_model(shapes, backbone, shared_folder):
    return trained_once("vit", shapes, shared_folder, "--backbone", backbone, "--epochs", 12, "--batch", 4)


@pytest.fixture(scope="session")
def count_model(shapes, shared_folder, private_cache):
    with taking(FEW_ROWS):
        return trained_once("counts", shapes, shared_folder, "--method", "pooled", "--trees", 48)
