"""A window's events on a grid of cells: the step that both kinds of model start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ecojet.events import Events, Size, least_and_most
from ecojet.frames import Frame

FIELD = Size(240, 192)
"""The paper's frame. No model sees more detail than fits in it."""
TIME_BITS, POINT = 10, 48
HOT_FACTOR = 3
BLOCK = 2**14  # events whose working arrays stay in the cache
_LATER = np.arange(2**TIME_BITS) / 2**TIME_BITS
SHARES = np.outer(1 - _LATER + 1j * _LATER, [-1, 1]).astype(np.complex64).ravel()
"""What an event adds to the channels before and after it, by how far between them it lies and by its polarity."""


@dataclass(frozen=True)
class Cells:
    size: Size
    t: NDArray[np.int64]
    index: NDArray[np.int32]
    on: NDArray[np.bool_]

    @classmethod
    def of(cls, events: Events, sensor: Size, binning: int | None = None) -> "Cells":
        """A large sensor's pixels are merged first, since a bilinear resize would skip most of them."""
        binning = binning or max(1, sensor.width // FIELD.width, sensor.height // FIELD.height)
        size = Size(-(-sensor.width // binning), -(-sensor.height // binning))
        x, y = (events.x, events.y) if binning == 1 else (events.x // binning, events.y // binning)
        index = y.astype(np.int32)
        index *= size.width
        index += x
        return cls(size, events.t, index, events.on)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return self._counted(self.index)

    def _counted(self, index: NDArray[np.int32]) -> NDArray[np.intp]:
        return np.bincount(index, minlength=self.size.width * self.size.height).reshape(self.size[::-1])

    def without_hot(self, most_events: int) -> "Cells":
        """A hot cell also stands alone. A whole busy region may be the flaw, and must not be wiped out."""
        if self.counts.max() <= most_events:
            return self
        padded = np.pad(self.counts, 1)
        beside = np.maximum.reduce([padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]])
        kept = (self.counts <= np.maximum(HOT_FACTOR * beside, most_events)).ravel()[self.index]
        return Cells(self.size, self.t[kept], self.index[kept], self.on[kept])

    def traits(self) -> tuple[float, float, float, float]:
        """The number of events, their span, the share that are ON, and how much neighbours fire together.

        Noise has none of the last. The sums are of whole numbers, so every machine gets the same.
        """
        count, counts = len(self.t), self.counts.ravel().astype(np.float64)
        if not count:
            return 0, 0, 0, 0
        chance = count * count / counts.size
        spread = float(counts @ counts) - chance
        together = (float(counts[1:] @ counts[:-1]) - chance) / spread if spread else 0
        first, last = least_and_most(self.t)
        return count, last - first, np.count_nonzero(self.on) / count, together

    def count_image(self, gain: int) -> Frame:
        """ON events in red and OFF in green, at `gain` levels each."""
        on = self._counted(np.compress(self.on, self.index))
        image = np.zeros((*on.shape, 3), np.uint8)
        image[..., 0], image[..., 1] = np.minimum(on * gain, 255), np.minimum((self.counts - on) * gain, 255)
        return image

    def voxel_grid(self, channels: int) -> NDArray[np.float32]:
        """H x W x channels. Each event's polarity is shared between the two channels nearest to it in time.

        Shares are multiples of 1/1024, so their sums are exact and the order of the events changes nothing.
        """
        grid = np.zeros(self.size.width * self.size.height * channels + 1, np.float32)
        # Each channel with the next as one complex number, so that one scatter adds both shares.
        pairs: NDArray[np.complex64] = np.ndarray(len(grid) - 1, np.complex64, grid, strides=(4,))
        first, last = least_and_most(self.t)
        # (t - first) x scale, rounded, in fixed point. The two terms may wrap, but their sum is in range.
        scale = (channels - 1 << TIME_BITS + POINT) // max(last - first, 1)
        offset = (2 ** (POINT - 1) - first * scale + 2**63) % 2**64 - 2**63
        for start in range(0, len(self.t), BLOCK):
            block = slice(start, start + BLOCK)
            fixed = self.t[block] * np.int64(scale)
            fixed += np.int64(offset)
            fixed >>= POINT - 1  # one bit to spare, for the polarity
            place = fixed.astype(np.int32)
            share = place & 2 ** (TIME_BITS + 1) - 2
            share += self.on[block]
            place >>= TIME_BITS + 1
            place += self.index[block] * channels
            np.add.at(pairs, place, SHARES.take(share))
        return grid[:-1].reshape(self.size.height, self.size.width, channels)
