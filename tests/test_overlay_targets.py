"""The overlay's targets in clocks and cells, which do not depend on the machine that measures them."""

import json

import pytest

from ecojet.model.file import read_model, save_model
from ecojet.overlay.design import Design
from ecojet_host.bench.cases import PAPER_PHOTOS_A_CLASS, PAPER_SIZE
from ecojet_host.demo.parts import render_set
from ecojet_overlays.sim.stopwatch import simulate_timing
from ecojet_overlays.timing import estimate_timing
from helpers import ecojet
from host_helpers import train_on


@pytest.fixture(scope="module")
def papers_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "model"
    images, labels = render_set(PAPER_PHOTOS_A_CLASS, 0, *PAPER_SIZE, False)
    save_model(train_on(images, labels, method="eco", population=4, patience=1), path)
    return path


def test_the_papers_model_in_clocks(papers_model):
    model = read_model(papers_model)
    assert simulate_timing(model, Design()).clocks_per_frame <= 2000
    assert estimate_timing(model, Design.sized_for(model, 8))[0].clocks_per_frame <= 1050


def test_the_papers_model_in_cells(papers_model):
    size = json.loads(ecojet("overlay", "check", papers_model, "--synth", "--json").stdout)
    assert 10_000 < size["luts"] <= 17_000
    assert (size["fits"], size["dsps"], size["logic_delay_ns"] <= 4) == (True, 0, True)
