"""Crop, bin and split into planes. On large frames this stage sets the speed: it reads every byte."""

from collections.abc import Callable

import halide as hl

from ecojet.backends.reference import colour_planes
from ecojet.model.geometry import Geometry
from ecojet_host.kernels.vectors import lanes_for, pick, total

Byte = Callable[[hl.Expr, hl.Expr], hl.Expr]
"""A byte of the crop, by its place in the row and its row."""


def build_planes(frame: hl.ImageParam, geometry: Geometry, n_planes: int, target: hl.Target) -> hl.Func:
    """planes[x, y, plane], int16. `frame` is indexed by byte and row."""
    channels = geometry.frame.channels
    x, y, plane = hl.vars("x y plane")
    planes = hl.Func("planes")

    def byte(index: hl.Expr, row: hl.Expr) -> hl.Expr:
        return frame[geometry.crop.x * channels + index, geometry.crop.y + row]

    rows: list[tuple[hl.Func, int]] = []
    if geometry.binning == 1:
        sums = [byte(channels * x + channel, y) for channel in range(channels)]
    else:
        sums, rows = _block_sums(byte, geometry, x, y)
    values = [hl.i16(value >> geometry.bin_shift) for value in sums]
    planes[x, y, plane] = pick(plane, values if channels == 1 else colour_planes(*values)[:n_planes])

    lanes = lanes_for(target, geometry.width)
    planes.bound(x, 0, geometry.width).bound(y, 0, geometry.height).bound(plane, 0, n_planes)
    planes.compute_root().align_storage(x, lanes).reorder(plane, x, y).unroll(plane).vectorize(x, lanes)
    for row, extent in rows:
        row.compute_at(planes, y).store_in(hl.MemoryType.Stack).vectorize(x, lanes_for(target, extent))
    return planes


def _block_sums(byte: Byte, geometry: Geometry, x: hl.Var, y: hl.Var) -> tuple[list[hl.Expr], list[tuple[hl.Func, int]]]:
    """Each channel's sum, and the stages that lead to it with their lengths: first down, then across by halves."""
    size, channels = geometry.binning, geometry.frame.channels
    rows: list[tuple[hl.Func, int]] = []

    def stage(values: list[hl.Expr], extent: int) -> Callable[[hl.Expr, int], hl.Expr]:
        row = hl.Func("binned")
        row[x, y] = tuple(values)
        rows.append((row, extent))
        return lambda at, part: row[at, y][part] if len(values) > 1 else row[at, y]

    # Rows are added as 16-bit words, with no widening: the low bytes' sum is what the high bytes' leaves.
    words = [hl.concat_bits([byte(2 * x, size * y + row), byte(2 * x + 1, size * y + row)]) for row in range(size)]
    high = total(word >> 8 for word in words)
    low = total(words) - (high << 8)
    extent = geometry.width * size // 2
    if channels == 1:
        sums = [low + high]
    else:  # two pixels are three words: red green, blue red, green blue
        strip = stage([low, high], 3 * extent)
        sums = [total(strip(3 * x + at // 2, at % 2) for at in (channel, channel + 3)) for channel in range(3)]
    while extent > geometry.width:
        wider, extent = stage(sums, extent), extent // 2
        sums = [wider(2 * x, channel) + wider(2 * x + 1, channel) for channel in range(channels)]
    return sums, rows
