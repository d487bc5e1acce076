"""The baseline that jets are compared with."""

import numpy as np
import pytest

from ecojet.backends.reference import jet_outputs
from ecojet.model.jet import Jet, gain
from ecojet_host.bench.original_eco import LONGEST_CHAIN, TRANSFORMS, Chains, parameter_count
from ecojet_host.bench.paper import Experiment, OpenCvJets
from ecojet_host.bench.sets import Photos, PublicSet
from ecojet_host.demo.parts import render_set
from ecojet_host.training.settings import Settings


def test_the_pool_is_the_papers_table():
    by_rows = [6, 4, 1, 2, 0, 1, 1, 3, 1, 2, 2, 1, 3, 0, 0, 1, 1, 2, 1, 1, 4, 3, 0, 0, 1, 2]
    assert [parameter_count(name) for name in TRANSFORMS] == by_rows


def test_any_chain_gives_finite_outputs_of_one_shape(rng):
    frames = np.array([*render_set(1, 0, 40, 28, False)[0], np.zeros((28, 40)), rng.integers(256, size=(28, 40))])
    chains, telling = Chains(), set()
    for _ in range(1500):
        chain = chains.child(chains.random(rng), chains.random(rng), rng)
        outputs = chains.outputs(chain, frames.astype(np.int16))
        assert len(chain) <= LONGEST_CHAIN
        assert np.isfinite(outputs.astype(np.float32)).all(), chain
        telling |= {name for name, _ in chain if np.ptp(outputs, axis=0).any()}
    assert telling == set(TRANSFORMS)


def test_a_child_is_its_fathers_start_and_its_mothers_end(rng):
    father, mother = (tuple((name, ()) for name in names) for names in (["log", "square root"], ["rank transform"]))
    children = {Chains().child(father, mother, rng) for _ in range(40)}
    assert children == {father[:1], father, father[:1] + mother, father + mother}


@pytest.mark.parametrize("genome", [(0, 0, 0, 0), (1, 0, 2, 3), (2, 1, 0, 4)])
def test_the_jets_in_opencv_are_the_references(genome, rng):
    frames = rng.integers(256, size=(2, 12, 15)).astype(np.int16)
    scaled = OpenCvJets(genome).outputs(genome, frames) * gain(*genome[0::2]) * gain(*genome[1::2])
    assert scaled == pytest.approx(jet_outputs(frames, Jet(0, *genome)), abs=0.01)


def test_both_families_learn(rng):
    def bars():
        frames = rng.integers(100, size=(60, 16, 16), dtype=np.uint8)
        frames[:30, 6:10] += 60
        frames[30:, :, 6:10] += 60
        return Photos(list(frames), ["across"] * 30 + ["down"] * 30)

    brief = Settings("eco", jets=4, depth=2, population=4, patience=1)
    figures = Experiment(PublicSet("bars", bars(), bars()), brief).against_original()
    assert len(figures["jets"]) == len(figures["original"]) == 4
    assert min(figures["jets"][-1], figures["original"][-1]) > 0.9
