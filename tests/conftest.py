import os

import numpy as np
import pytest
from hypothesis import settings

from ecojet.cli.main import main
from ecojet_host.demo.parts import render_set
from helpers import save_folder

collect_ignore = ["board"]  # it runs in an environment of its own; see the Makefile

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_kernel_cache(tmp_path_factory):
    os.environ["ECOJET_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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
def caps_model(caps, private_kernel_cache):
    path = caps / "caps.ecojet"
    assert main(["train", str(caps), "-o", str(path)]) == 0
    return path
