"""The reference against scipy, and against numbers worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import convolve2d

from ecojet.backends import reference
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet, weights
from ecojet.model.taps import TapKind
from ecojet.model.verdict import Decision
from ecojet_host.training.assemble import Branch, Leaf, flatten
from random_models import random_model

SOBEL_X = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])


@pytest.mark.parametrize(
    ("jet", "kernel"),
    [
        (Jet(0, 1, 0, 1, 2), SOBEL_X),
        (Jet(0, 0, 1, 2, 1), SOBEL_X.T),
        (Jet(0, 0, 0, 2, 2), np.outer([1, 2, 1], [1, 2, 1])),
        (Jet(0, 0, 0, 4, 4, shift=1), np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])),
    ],
    ids=["sobel x", "sobel y", "gaussian 3x3", "gaussian 5x5"],
)
def test_known_kernels(jet, kernel, rng):
    plane = rng.integers(0, 256, (17, 23))
    assert np.array_equal(reference.jet_outputs(plane, jet), convolve2d(plane, kernel, "valid") >> jet.shift)


@given(st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(0, 6)] * 2), st.integers(0, 999))
def test_any_jet_is_repeated_convolution_and_fits_16_bits(orders, seed):
    jet = Jet.fitted(1, *orders)
    plane = expected = np.random.default_rng(seed).choice([-255, 255, 3], (12, 14))
    for count, block in zip(orders, ([[1, -1]], [[1], [-1]], [[1, 1]], [[1], [1]]), strict=True):
        for _ in range(count):
            expected = convolve2d(expected, block, "valid")
    assert np.array_equal(reference.jet_outputs(plane, jet), expected >> jet.shift)

    signs = np.sign(np.outer(weights(jet.delta_y, jet.sigma_y), weights(jet.delta_x, jet.sigma_x)))
    assert reference.jet_outputs(-255 * signs, jet).item() == -jet.peak >= -32767


def test_crop_bin_and_planes_by_hand():
    frame = np.zeros((17, 17, 3), np.uint8)
    frame[8:10, 8:10] = [[[10, 200, 7], [11, 201, 7]], [[11, 200, 7], [11, 200, 255]]]
    geometry = Geometry(FrameFormat(17, 17, 3), Box(8, 8, 9, 9), 2, 4, 4)
    working = reference.working_frame(geometry, frame)
    assert working.shape == (4, 4, 3)
    assert working[0, 0].tolist() == [10, 200, 69]
    assert [plane[0, 0] for plane in reference.planes(working)] == [120, -190, 36]


@pytest.mark.parametrize("seed", range(20))
def test_each_tap_reads_the_outputs_whose_last_pixel_is_in_its_cell(seed):
    model, frames = random_model(np.random.default_rng(seed), points=True)
    geometry = model.geometry
    planes = reference.planes(reference.working_frame(geometry, frames[0]))
    values = reference.read_taps(geometry, model.jets, model.taps, frames[0])
    for (index, kind, level, x, y, shift), value in zip(model.taps.tolist(), values, strict=True):
        jet = model.jets[index]
        placed = np.full((geometry.height, geometry.width), np.nan)
        placed[jet.reach_y :, jet.reach_x :] = reference.jet_outputs(planes[jet.plane], jet)
        width, height = (
            (1, 1) if kind == TapKind.POINT else (geometry.cell_width << level, geometry.cell_height << level)
        )
        cell = placed[y * height : (y + 1) * height, x * width : (x + 1) * width]
        assert value == [np.nansum(abs(cell)) // 2**shift, np.nanmax(cell), np.nanmin(cell), cell[0, 0]][kind]


def test_less_goes_left_and_equal_goes_right():
    forest = flatten([Branch(0, 5, Leaf(0, 7), Branch(1, -3, Leaf(1, -2), Leaf(1, 9))), Leaf(0, 1)], 2)
    scores = [reference.votes(forest, np.array(values)).tolist() for values in ([4, 0], [5, -4], [5, -3])]
    assert scores == [[8, 0], [1, -2], [1, 9]]


def test_a_group_gives_its_weight_to_its_winner_and_the_lowest_class_wins_a_tie():
    trees = [Leaf(2, 1), Leaf(2, 1), Leaf(0, 1), Leaf(2, 1), Leaf(1, 1), Leaf(0, 0)]
    assert reference.votes(flatten(trees, 3, [100, 30]), np.zeros(1)).tolist() == [0, 30, 100]


def test_excess_is_shifted_then_capped():
    envelope = Envelope(np.array([(0, -10, 10, 2, 5)], BOUND), 0)
    values = np.array([[-10], [10], [13], [14], [-18], [999]])
    assert reference.excess(envelope, values).ravel().tolist() == [0, 0, 0, 1, 2, 5]


@pytest.mark.parametrize(
    ("good", "row", "label", "passes"),
    [
        (("b",), [0, 10, 0, 1], "b", True),
        (("b",), [1, 10, 0, 1], "b", False),
        (("b",), [0, 99, 0, 2], "b", False),
        (("b",), [5, 5, 0, 0], "a", False),
        (("b", "c"), [0, 10, 9, 0], "b", True),
        (("b", "c"), [1, 9, 10, 0], "c", False),
        ((), [3, 3, 3, 1], "a", True),
        ((), [9, 3, 3, 2], "a", False),
    ],
)
def test_passing_takes_a_familiar_frame_and_the_margin(good, row, label, passes):
    verdict = Decision(("a", "b", "c"), good, pass_margin=10).judge(familiar_limit=1)(list(row))
    assert (verdict.label, verdict.passes, verdict.scores) == (label, passes, tuple(row[:3]))
    assert verdict.familiar == (row[3] <= 1) == (verdict.confidence > 0)
