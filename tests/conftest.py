import fcntl
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from ecojet.cli.main import main
from ecojet_host.demo.parts import render_set
from helpers import save_folder

collect_ignore = ["board"]  # it runs in an environment of its own; see the Makefile

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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


@pytest.fixture(scope="session")
def caps_model(caps, shared_folder, private_cache):
    trained = shared_folder / "caps.ecojet"
    with open(shared_folder / "caps.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert trained.exists() or main(["train", str(caps), "-o", str(trained)]) == 0
    return Path(shutil.copy(trained, caps))
