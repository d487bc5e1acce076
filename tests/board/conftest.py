"""These tests run in an environment of their own, with the real pynq: it needs an older numpy than the host's."""

import gc
import os

import numpy as np
import pynq
import pytest
from simulated_zynq import SimulatedZynq

from ecojet.cli.main import main
from ecojet_overlays.vivado.project import build
from small_designs import EIGHT_LANES, STAND_IN_PATH


@pytest.fixture(scope="session")
def device():
    pynq.Device.active_device = SimulatedZynq(EIGHT_LANES)
    return pynq.Device.active_device


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """What `overlay build` leaves, were Vivado to assume a PLL that is not the board's."""
    folder = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", STAND_IN_PATH)
        patch.setenv("STAND_IN_PLL_MHZ", "1600")
        build(EIGHT_LANES, folder, 100)
    return folder / "ecojet.bit"


@pytest.fixture
def bare_board(device, tmp_path, monkeypatch):
    monkeypatch.setenv("ECOJET_OVERLAY", str(tmp_path / "overlay"))
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    device.start_afresh()
    yield device
    gc.collect()  # a model that is left over would keep the accelerator


@pytest.fixture
def board(bare_board, built, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ecojet.overlay.exercise.exercise", lambda _: 0)  # it has tests of its own, and takes seconds
        assert main(["overlay", "load", str(built)]) == 0
    bare_board.start_afresh()
    return bare_board


@pytest.fixture
def rng():
    return np.random.default_rng(0)
