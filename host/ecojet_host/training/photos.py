"""A training set in memory: one frame format, and each photo reduced to what training reads."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ecojet.backends.reference import block_sums, cropped
from ecojet.errors import DatasetError, FrameError
from ecojet.frames import Pixels
from ecojet.frames.folders import raise_for_bad_files
from ecojet.frames.prepare import prepare
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.parallel import thread_map
from ecojet_host.progress import progress
from ecojet_host.training.framing import finest_geometry, frame_size

log = logging.getLogger(__name__)

SAMPLE_DEPTHS = (8, 10, 12, 14, 16)
MAX_STORED_BYTES = 8 * 2**30

Indices = NDArray[np.intp]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Source:
    """Photos that are read when needed, since full-size ones would not fit in memory."""

    names: Sequence[str]
    read: Callable[[int], Pixels]
    """Raises a FrameError that names the photo."""
    groups: Indices | None = None
    """For each, the first of those that must be held out with it."""
    is_familiar: Callable[[int], bool] = lambda _: True
    """Whatever else than the model itself has a say in that."""


@dataclass(frozen=True)
class PhotoSet:
    source: Source
    labels: Indices
    n_classes: int
    geometry: Geometry
    """At the finest binning that the stock overlay holds."""
    sums: Sequence[NDArray[Any]]
    """Each crop's bins before their shift, so that any coarser binning is still exact."""


class _Facts(NamedTuple):
    size: tuple[int, int]
    stored_as_grey: bool
    has_colour: bool
    deep_peak: int | None


def load_photos(source: Source, labels: Indices, n_classes: int, crop: Box | None) -> PhotoSet:
    facts = _survey(source)
    sizes = Counter(fact.size for fact in facts)
    width, height = frame_size(sizes, cropped=crop is not None)
    frame = FrameFormat(width, height, _channels(source, facts), _sample_bits(source, facts))
    if set(sizes) != {(width, height)}:
        log.info("%d photos are scaled to %dx%d", len(facts) - sizes[width, height], width, height)
    geometry = finest_geometry(frame, crop)
    dtype = np.dtype(np.uint8 if geometry.binning == 1 else np.uint16)
    stored_bytes = len(facts) * geometry.width * geometry.height * frame.channels * dtype.itemsize
    if stored_bytes > MAX_STORED_BYTES:
        raise DatasetError(
            f"these photos need {stored_bytes / 2**30:.1f} GiB in memory, past the limit of "
            f"{MAX_STORED_BYTES >> 30} GiB; train on fewer, or crop them"
        )

    def reduce(index: int) -> NDArray[Any]:
        pixels = cropped(geometry, prepare(source.read(index), frame))
        return np.ascontiguousarray(pixels if geometry.binning == 1 else block_sums(pixels, geometry.binning))

    return PhotoSet(source, labels, n_classes, geometry, list(_each(source, reduce, "reading photos")))


def _each(source: Source, function: Callable[[int], Result], task: str) -> Iterator[Result]:
    yield from progress(thread_map(function, range(len(source.names))), task, len(source.names))


def _survey(source: Source) -> list[_Facts]:
    def look(index: int) -> _Facts | FrameError:
        try:
            pixels = source.read(index)
        except FrameError as error:
            return error
        has_colour = pixels.ndim == 3 and any((pixels[..., 0] != pixels[..., channel]).any() for channel in (1, 2))
        deep_peak = int(pixels.max()) if pixels.dtype.itemsize == 2 else None
        return _Facts((pixels.shape[1], pixels.shape[0]), pixels.ndim == 2, has_colour, deep_peak)

    found = list(_each(source, look, "checking photos"))
    raise_for_bad_files([error for error in found if isinstance(error, FrameError)])
    return [facts for facts in found if isinstance(facts, _Facts)]


def _channels(source: Source, facts: list[_Facts]) -> int:
    if not any(fact.has_colour for fact in facts):
        return 1
    greys = [name for name, fact in zip(source.names, facts, strict=True) if fact.stored_as_grey]
    if greys:
        log.warning(
            "the model is grey, because %d of the %d photos are (%s is one); without them it would use colour",
            *(len(greys), len(facts), greys[0]),
        )
    return 1 if greys else 3


def _sample_bits(source: Source, facts: list[_Facts]) -> int:
    """The least depth that holds every 16-bit photo. With none to go by, 16-bit files are full range."""
    peaks = {name: fact.deep_peak for name, fact in zip(source.names, facts, strict=True) if fact.deep_peak is not None}
    if not peaks:
        return 16
    brightest = max(peaks, key=peaks.__getitem__)
    bits = next(bits for bits in SAMPLE_DEPTHS if peaks[brightest] < 2**bits)
    # Mixed depths would leave the shallower photos almost black, and the class might follow the camera.
    dark = [name for name, peak in peaks.items() if peak < 2 ** (bits - 4)]
    if len(dark) > max(1, len(peaks) // 5):
        raise DatasetError(
            f"the bit depth is ambiguous: {brightest} has values up to {peaks[brightest]}, but {len(dark)} photos "
            f"stay below {2 ** (bits - 4)} ({dark[0]} is one); save them all at one depth, or as 8 bits"
        )
    log.info("the 16-bit photos hold %d bits, as their largest value is %d", bits, peaks[brightest])
    return bits
