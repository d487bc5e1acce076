"""An event camera that looks at a photo and makes three saccades, as N-MNIST and N-Caltech101 were recorded.

A pixel fires whenever its log brightness has moved by its threshold since it last fired.
"""

import cv2
import numpy as np

from ecojet.events import Events, Size
from ecojet.events.cells import FIELD
from ecojet.frames import Pixels
from ecojet.office.pictures import in_eight_bits

SACCADE_US, STEPS = 100_000, 8
CORNERS = np.array([(-0.5, -0.5), (0, 0.5), (0.5, -0.5), (-0.5, -0.5)])
REACH = 6.0  # in pixels: N-MNIST's digits of 28 move in a field of 34
CONTRAST, MISMATCH = 0.2, 0.1  # gives about as many events, and active patches, as N-Caltech101 has
DARK_LEVEL = 20  # keeps the logarithm from turning a shadow's noise into edges
NOISE_A_PIXEL = 0.03  # over the three saccades: 0.1 Hz
OPTICAL_BLUR = 0.5


def record(photo: Pixels, rng: np.random.Generator) -> Events:
    """The sensor is as large as the photo, which is shrunk to the ViT's frame if it is larger."""
    grey: np.ndarray = in_eight_bits(photo).astype(np.float32)
    grey = cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY) if grey.ndim == 3 else grey
    scale = min(1, FIELD.width / grey.shape[1], FIELD.height / grey.shape[0])
    size = Size(max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1))
    scene = cv2.GaussianBlur(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), (3, 3), OPTICAL_BLUR)
    thresholds = (CONTRAST * rng.lognormal(0, MISMATCH, scene.size)).astype(np.float32)

    def seen(step: int) -> np.ndarray:
        """Log brightness, in each pixel's own thresholds."""
        x, y = (REACH * np.interp(step / STEPS, range(len(CORNERS)), axis) for axis in CORNERS.T)
        moved = cv2.warpAffine(scene, np.array([[1, 0, x], [0, 1, y]]), size, borderMode=cv2.BORDER_REPLICATE)
        return np.log(moved.ravel() + DARK_LEVEL) / thresholds

    steps, before = 3 * STEPS, seen(0)
    last_fired = before + rng.uniform(-0.5, 0.5, scene.size)
    noise = rng.poisson(NOISE_A_PIXEL * scene.size)
    fired = [(rng.uniform(0, steps, noise), rng.integers(scene.size, size=noise), rng.random(noise) < 0.5)]
    for step in range(steps):
        now = seen(step + 1)
        pixels = np.flatnonzero(np.abs(now - last_fired) > 1)
        while len(pixels):
            sign = np.sign(now[pixels] - last_fired[pixels])
            last_fired[pixels] += sign
            into_step = (last_fired[pixels] - before[pixels]) / (now[pixels] - before[pixels])
            fired.append((step + into_step, pixels, sign > 0))
            pixels = pixels[np.abs(now[pixels] - last_fired[pixels]) > 1]
        before = now
    when, pixels, on = map(np.concatenate, zip(*fired, strict=True))
    y, x = np.divmod(pixels, size.width)
    t = (when * SACCADE_US / STEPS).astype(np.int64)
    return Events(t, x.astype(np.uint16), y.astype(np.uint16), on, size).in_order()
