"""The original ECO Features: chains of 26 transforms on OpenCV. It is a baseline, and never runs on a device.

The Jet Features paper lists each transform and its number of parameters. Their ranges are ours.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ecojet_host.training.ensemble import Frames
from ecojet_host.training.evolve import Genome, mutated

Image = NDArray[Any]

GENE_VALUES = 12  # divides evenly into 2, 3, 4 and 6 choices
FIRST_CHAIN, LONGEST_CHAIN = 4, 8
MOST_SHAPES = 8
NEIGHBOURS = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]


def _odd(gene: int, choices: int = 3) -> int:
    return 3 + 2 * (gene % choices)


def _floats(image: Image) -> Image:
    return image.astype(np.float32, copy=False)


def _bytes(image: Image) -> Image:
    return image if image.dtype == np.uint8 else cv2.normalize(image, image.copy(), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def _square(gene: int) -> Image:
    return np.ones((_odd(gene),) * 2, np.uint8)


def _brighter_neighbours(image: Image) -> list[Image]:
    padded = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    return [(padded[y:][: len(image), x : x + image.shape[1]] > image).view(np.uint8) for y, x in NEIGHBOURS]


def _gabor(image: Image, size: int, sigma: int, angle: int, wavelength: int, aspect: int, phase: int) -> Image:
    turns = math.pi / GENE_VALUES
    shape = (_odd(size, 4),) * 2, 1 + sigma / 3, angle * turns, 3 + wavelength, 0.3 + aspect / 12, phase * turns
    return cv2.filter2D(_floats(image), -1, cv2.getGaborKernel(*shape))


def _sobel(image: Image, size: int, along_x: int, along_y: int, scale: int) -> Image:
    dx, dy = along_x % 3, along_y % 3
    return cv2.Sobel(_floats(image), -1, dx, dy or int(not dx), ksize=_odd(size), scale=1 / (1 + scale))


def _gradient(image: Image, size: int) -> Image:
    across, down = (cv2.Sobel(_floats(image), -1, *order, ksize=_odd(size)) for order in ((1, 0), (0, 1)))
    return cv2.magnitude(across, down) / 4 ** (_odd(size) - 2)


def _blur(image: Image, size: int) -> Image:
    return cv2.GaussianBlur(_floats(image), (_odd(size, 6),) * 2, 0)


def _hough_lines(image: Image, step: int, votes: int) -> Image:
    drawn = np.zeros(image.shape, np.uint8)
    lines = cv2.HoughLinesP(cv2.Canny(_bytes(image), 50, 150), 1, math.radians(3 + step), 5 + 2 * votes)
    for x, y, *end in [] if lines is None else lines.reshape(-1, 4)[:MOST_SHAPES].tolist():
        cv2.line(drawn, (x, y), end, (255,))
    return drawn


def _hough_circles(image: Image, edge: int, votes: int) -> Image:
    drawn, apart = np.zeros(image.shape, np.uint8), max(image.shape) / 4
    circles = cv2.HoughCircles(_bytes(image), cv2.HOUGH_GRADIENT, 2, apart, None, 100 + 20 * edge, 10 + 2 * votes)
    for x, y, radius in [] if circles is None else circles.reshape(-1, 3)[:MOST_SHAPES].astype(int).tolist():
        cv2.circle(drawn, (x, y), radius, (255,))
    return drawn


def _fourier(image: Image, as_phase: int) -> Image:
    real, imaginary = cv2.split(cv2.dft(_floats(image), flags=cv2.DFT_COMPLEX_OUTPUT | cv2.DFT_SCALE))
    return cv2.phase(real, imaginary) if as_phase % 2 else cv2.magnitude(real, imaginary)


def _normalize(image: Image, norm: int, low: int, high: int) -> Image:
    kind = (cv2.NORM_MINMAX, cv2.NORM_L1, cv2.NORM_L2)[norm % 3]
    return cv2.normalize(_floats(image), image.copy(), 255 - 8 * high, 8 * low, kind)


def _distance(image: Image, norm: int, mask: int) -> Image:
    binary = cv2.threshold(_bytes(image), 0, 255, cv2.THRESH_OTSU)[1]
    kind = (cv2.DIST_L1, cv2.DIST_L2, cv2.DIST_C)[norm % 3]
    return np.minimum(cv2.distanceTransform(binary, kind, _odd(mask, 2)), 255)


def _resize(image: Image, shrinking: int) -> Image:
    height, width = (math.ceil(side / (1.5 + shrinking / 2)) for side in image.shape)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _statistics(image: Image, size: int, as_deviation: int) -> Image:
    pixels, window = _floats(image), (_odd(size, 6),) * 2
    mean = cv2.blur(pixels, window)
    return np.sqrt(np.abs(cv2.blur(pixels * pixels, window) - mean * mean)) if as_deviation % 2 else mean


TRANSFORMS: dict[str, Callable[..., Image]] = {
    "Gabor filter": _gabor,
    "Sobel operator": _sobel,
    "gradient": _gradient,
    "difference of Gaussians": lambda image, one, other: _blur(image, one % 2) - _blur(image, 2 + other % 4),
    "square root": lambda image: np.sqrt(np.abs(_floats(image))),
    "erode": lambda image, size: cv2.erode(image, _square(size)),
    "Gaussian blur": _blur,
    "adaptive threshold": lambda image, method, size, offset: cv2.adaptiveThreshold(
        _bytes(image), 255, method % 2, cv2.THRESH_BINARY, _odd(size, 6), offset - 4
    ),
    "histogram": lambda image, bins: cv2.calcHist([_bytes(image)], [0], None, [8 + 8 * bins], [0, 256]).reshape(1, -1),
    "Hough lines": _hough_lines,
    "Hough circles": _hough_circles,
    "Fourier transform": _fourier,
    "normalize": _normalize,
    "histogram equalization": lambda image: cv2.equalizeHist(_bytes(image)),
    "log": lambda image: np.log1p(np.abs(_floats(image))),
    "Laplacian edge": lambda image, size: cv2.Laplacian(_floats(image), -1, ksize=_odd(size), scale=4.0 ** -(size % 3)),
    "median blur": lambda image, size: cv2.medianBlur(image, _odd(size, 2)),
    "distance transform": _distance,
    "integral image": lambda image, squared: cv2.integral2(_bytes(image))[squared % 2][1:, 1:].astype(np.float32),
    "dilate": lambda image, size: cv2.dilate(image, _square(size)),
    "Canny edge": lambda image, low, high, size, euclidean: cv2.Canny(
        _bytes(image), 10 * low, 10 * low + 20 * high, apertureSize=_odd(size), L2gradient=bool(euclidean % 2)
    ),
    "Harris corner strength": lambda image, block, size, k: cv2.cornerHarris(
        _bytes(image), _odd(block), _odd(size), 0.02 + k / 200
    ),
    "rank transform": lambda image: np.add.reduce(_brighter_neighbours(image), dtype=np.uint8),
    "census transform": lambda image: np.packbits(_brighter_neighbours(image), axis=0)[0],
    "resize": _resize,
    "pixel statistics": _statistics,
}


def parameter_count(name: str) -> int:
    return len(inspect.signature(TRANSFORMS[name]).parameters) - 1


def transformed(image: Image, chain: Genome) -> Image:
    for name, genes in chain:
        image = TRANSFORMS[name](image, *genes)
    return image


class Chains:
    """A genome is a series of (transform, parameters)."""

    def random(self, rng: np.random.Generator) -> Genome:
        names = rng.choice(list(TRANSFORMS), rng.integers(FIRST_CHAIN) + 1).tolist()
        return tuple((name, self._genes(name, rng)) for name in names)

    def child(self, father: Genome, mother: Genome, rng: np.random.Generator) -> Genome:
        """The start of one is spliced to the end of the other."""
        spliced = father[: rng.integers(len(father)) + 1] + mother[rng.integers(len(mother) + 1) :]
        return tuple((name, mutated(genes, self._genes(name, rng), rng)) for name, genes in spliced[:LONGEST_CHAIN])

    def outputs(self, genome: Genome, frames: Frames) -> NDArray[Any]:
        return np.nan_to_num(np.stack([transformed(frame, genome) for frame in frames.astype(np.uint8)]))

    def _genes(self, name: str, rng: np.random.Generator) -> Genome:
        return tuple(rng.integers(GENE_VALUES, size=parameter_count(name)).tolist())
