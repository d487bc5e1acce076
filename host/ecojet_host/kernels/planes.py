"""Crop, bin and split into planes. On large frames this stage sets the speed: it reads every byte."""

from collections.abc import Callable

import halide as hl

from ecojet.backends.reference import colour_planes
from ecojet.model.geometry import Geometry
from ecojet_host.kernels.vectors import lanes_for, pick, total

# A larger crop comes from main memory, and the work on one vector should hide the wait for the next.
CACHED_BYTES = 2**21

Byte = Callable[[hl.Expr, hl.Expr], hl.Expr]
"""A byte of the crop, by its place in the row and its row."""

Stages = list[tuple[hl.Func, int]]
"""Each with the length of its row."""


def build_planes(frame: hl.ImageParam, geometry: Geometry, n_planes: int, target: hl.Target) -> hl.Func:
    """planes[x, y, plane], int16. `frame` is indexed by byte and row."""
    channels, crop = geometry.frame.channels, geometry.crop
    x, y, plane, vector = hl.vars("x y plane vector")

    def byte(index: hl.Expr, row: hl.Expr) -> hl.Expr:
        return frame[crop.x * channels + index, crop.y + row]

    stages: Stages = []
    if geometry.binning == 1:
        sums = [byte(channels * x + channel, y) for channel in range(channels)]
    else:
        sums = _block_sums(byte, geometry, x, y, stages)
    values = [hl.i16(value >> geometry.bin_shift) for value in sums]
    planes = hl.Func("planes")
    planes[x, y, plane] = pick(plane, values if channels == 1 else colour_planes(*values)[:n_planes])

    lanes = lanes_for(target, geometry.width)
    planes.bound(x, 0, geometry.width).bound(y, 0, geometry.height).bound(plane, 0, n_planes)
    planes.compute_root().align_storage(x, lanes).split(x, vector, x, lanes).reorder(x, plane, vector, y)
    planes.unroll(plane).vectorize(x)
    level = vector if crop.width * crop.height * channels > CACHED_BYTES else y
    for stage, length in stages:
        stage_lanes = min(lanes_for(target, length), lanes, target.natural_vector_size(stage.types()[0]))
        stage.compute_at(planes, level).store_in(hl.MemoryType.Stack).vectorize(x, stage_lanes)
        if target.arch == hl.TargetArch.ARM and level is y and length >= 4 * stage_lanes:
            stage.unroll(x, 4)  # or addressing and counting would be a third of this loop
    return planes


def _block_sums(byte: Byte, geometry: Geometry, x: hl.Var, y: hl.Var, stages: Stages) -> list[hl.Expr]:
    """Each channel's sum: first down the rows, then within words, then across by halves."""
    size, channels = geometry.binning, geometry.frame.channels

    def stage(values: list[hl.Expr], length: int) -> Callable[[hl.Expr, int], hl.Expr]:
        row = hl.Func("binned")
        row[x, y] = tuple(values)
        stages.append((row, length))
        return lambda at, part: row[at, y][part] if len(values) > 1 else row[at, y]

    # Rows are added a word at a time, with no widening or shuffling: alternate bytes get 16-bit fields.
    word_bytes = min(size, 4)
    words = [
        hl.concat_bits([byte(word_bytes * x + at, size * y + row) for at in range(word_bytes)]) for row in range(size)
    ]
    even = total(word & (0x00FF00FF if word_bytes == 4 else 0xFF) for word in words)
    odd = total(word >> 8 for word in words)
    if word_bytes == 4:  # cheaper than masking every row: take the third bytes out afterwards
        odd -= (even >> 16) << 8
    length = geometry.width * size // word_bytes
    strip = stage([even, odd], channels * length) if channels > 1 else lambda _, parity: (even, odd)[parity]

    def channel_sum(channel: int) -> hl.Expr:
        """Of the `word_bytes` pixels that fill `channels` words."""
        places = range(channel, channels * word_bytes, channels)
        fields = [
            total(strip(channels * x + at // word_bytes, at % 2) for at in places if at % word_bytes // 2 == field)
            for field in range(word_bytes // 2)
        ]
        return fields[0] if word_bytes == 2 else (fields[0] + (fields[1] >> 16)) & 0xFFFF

    sums = [channel_sum(channel) for channel in range(channels)]
    while length > geometry.width:
        wider, length = stage(sums, length), length // 2
        sums = [wider(2 * x, channel) + wider(2 * x + 1, channel) for channel in range(channels)]
    return sums
