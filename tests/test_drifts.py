"""Each drift is what its name says, or the report's figures mean nothing."""

import numpy as np
import pytest

from ecojet_host.drifts import HARSH, USUAL

CHANGES = USUAL | HARSH


@pytest.mark.parametrize(
    ("name", "mean", "deviation"), [("15% less light", 85, 0), ("15% more light", 115, 0), ("noise of σ 4", 100, 4)]
)
@pytest.mark.parametrize("shape", [(100, 200), (1024, 1280, 3)])
def test_light_and_noise(name, mean, deviation, shape, rng):
    changed = CHANGES[name](np.full(shape, 100, np.uint8), rng)
    assert (changed.shape, changed.dtype) == (shape, np.uint8)
    assert (changed.mean(), changed.std()) == pytest.approx((mean, deviation), abs=0.1)


@pytest.mark.parametrize(
    ("name", "moved", "spread"),
    [
        ("shift of 3%", (3, 6), (0, 0)),
        ("shift of 15%", (15, 30), (0, 0)),
        ("blur of σ 0.8", (0, 0), (0.8, 0.8)),
        ("motion blur of 3%", (0, 0), (0, 2)),  # seven pixels, evenly
    ],
)
def test_where_a_dot_goes(name, moved, spread, rng):
    frame = np.zeros((100, 200), np.uint8)
    frame[50, 100] = 255
    changed = CHANGES[name](frame, rng)
    places = np.repeat(np.argwhere(changed), changed[changed > 0], axis=0)
    assert np.abs(places.mean(axis=0) - (50, 100)) == pytest.approx(moved)
    assert places.std(axis=0) == pytest.approx(spread, abs=0.05)
