"""Crop, bin and split into planes. On large frames this stage sets the speed: it reads every byte."""

import halide as hl

from ecojet.backends.kernel_abi import KernelSpec
from ecojet.backends.reference import colour_planes
from ecojet_host.kernels.vectors import lanes_for, total


def build_planes(frame: hl.ImageParam, spec: KernelSpec, target: hl.Target) -> hl.Func:
    """planes[x, y, plane], int16. `frame` is indexed by byte and row."""
    geometry, channels = spec.geometry, spec.geometry.frame.channels
    x, y, plane = hl.vars("x y plane")
    planes = hl.Func("planes")

    def byte(index: hl.Expr, row: hl.Expr) -> hl.Expr:
        return frame[geometry.crop.x * channels + index, geometry.crop.y + row]

    if geometry.binning == 1:
        values = [hl.i16(byte(channels * x + channel, y)) for channel in range(channels)]
    else:
        sums = _block_sums(byte, spec, target, planes, x, y)
        values = [hl.i16(value >> geometry.bin_shift) for value in sums]
    planes[x, y, plane] = hl.mux(plane, (values if channels == 1 else colour_planes(*values))[: spec.planes] * 1 + [values[0]])

    planes.bound(x, 0, geometry.width).bound(y, 0, geometry.height).bound(plane, 0, spec.planes)
    lanes = lanes_for(target, geometry.width)
    planes.compute_root().align_storage(x, lanes).reorder(plane, x, y).unroll(plane).vectorize(x, lanes)
    return planes


def _block_sums(byte, spec: KernelSpec, target: hl.Target, planes: hl.Func, x: hl.Var, y: hl.Var) -> list[hl.Expr]:
    geometry, channels = spec.geometry, spec.geometry.frame.channels
    size, pairs = geometry.binning, geometry.binning // 2
    word = hl.Var("word")

    def by_row(func: hl.Func, extent: int) -> None:
        func.compute_at(planes, y).store_in(hl.MemoryType.Stack).vectorize(func.args()[0], lanes_for(target, extent))

    # Rows are summed as 16-bit words, which needs no widening: the low bytes' sum is what the high bytes' leaves.
    words = [hl.concat_bits([byte(2 * word, size * y + row), byte(2 * word + 1, size * y + row)]) for row in range(size)]
    high = total(value >> 8 for value in words)
    low = total(words) - (high << 8)
    strips = hl.Func("strips")
    n_words = geometry.width * pairs * channels
    if channels == 1:
        strips[word, y] = low + high
        by_row(strips, n_words)
        sums = strips
        while n_words > geometry.width:
            halved = hl.Func("halved")
            halved[word, y] = sums[2 * word, y] + sums[2 * word + 1, y]
            sums, n_words = halved, n_words // 2
            by_row(sums, n_words)
        return [sums[x, y]]
    strips[word, y] = (low, high)
    by_row(strips, n_words)
    import os
    if os.environ.get("V") == "0":
        pair = hl.Func("pair")
        s = lambda o, h: strips[3 * word + o, y][h]
        pair[word, y] = (s(0, 0) + s(1, 1), s(0, 1) + s(2, 0), s(1, 0) + s(2, 1))
        n_words //= 3
        by_row(pair, n_words)
        sums = pair
        while n_words > geometry.width:
            halved = hl.Func("halved")
            halved[word, y] = tuple(sums[2 * word, y][c] + sums[2 * word + 1, y][c] for c in range(3))
            sums, n_words = halved, n_words // 2
            by_row(sums, n_words)
        return [sums[x, y][c] for c in range(3)]
    across = hl.Func("across")
    across[word, y] = tuple(total(strips[word + 3 * pair, y][half] for pair in range(pairs)) for half in (0, 1))
    if pairs > 1:
        by_row(across, n_words - 3 * (pairs - 1))
    s = lambda o, h: across[3 * pairs * x + o, y][h]
    return [s(0, 0) + s(1, 1), s(0, 1) + s(2, 0), s(1, 0) + s(2, 1)]
