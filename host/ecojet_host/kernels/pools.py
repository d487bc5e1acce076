"""Every pool of some jets. No jet is ever stored: it goes from the plane to its pools in registers.

A vector of columns walks down a band of cells. Each row is filtered along x; the steps along y need only
the row before, so they are carried in registers. Jets with the same filter along x walk together and
share it, and the steps along y that they have in common. Columns are then folded into cells.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby

import halide as hl

from ecojet.backends.kernel_abi import level_side, level_starts
from ecojet.backends.reference import POOLS
from ecojet.model.checks import INT16_MAX
from ecojet.model.geometry import CELL_ALIGNMENT, Geometry
from ecojet.model.jet import Jet, weights
from ecojet.model.taps import POOL_KINDS, TapKind
from ecojet_host.kernels.vectors import lanes_for, pick, total

COMBINE = {TapKind.SUM: operator.add, TapKind.MAX: hl.max, TapKind.MIN: hl.min}
JET_LANES = 4

Pixel = Callable[[hl.Expr, hl.Expr, int], hl.Expr]
"""x, y, plane -> int16"""

Steps = tuple[int, ...]
"""The sign that each step along y gives the earlier row."""


def build_pools(pixel: Pixel, geometry: Geometry, jets: Sequence[Jet], target: hl.Target) -> hl.Func:
    """pools[jet, kind, cell], int32 and unshifted, with cells numbered as in `kernel_abi`."""
    columns = _column_pools(pixel, geometry, jets, target)
    jet, kind, cell = hl.vars("jet kind cell")
    pools = hl.Func("pools")
    pools[jet, kind, cell] = hl.mux(kind, [POOLS[each][1] for each in POOL_KINDS])
    pools.compute_root().bound(jet, 0, -(-len(jets) // JET_LANES) * JET_LANES).bound(kind, 0, len(POOL_KINDS))
    pools.vectorize(jet, JET_LANES).unroll(kind)

    across, down = geometry.grid(0)
    base = hl.RDom([hl.Range(0, across), hl.Range(0, len(jets)), hl.Range(0, down)])
    folded = [_fold_columns(columns, each, geometry.cell_width) for each in POOL_KINDS]
    pools[base.y, kind, base.z * level_side(geometry, 0) + base.x] = hl.mux(
        kind, [hl.i32(func[base.x, base.y, base.z]) for func in folded]
    )
    pools.update(0).reorder(kind, base.x, base.y, base.z).unroll(kind)
    columns.compute_at(pools, base.z).store_in(hl.MemoryType.Stack)
    for func in folded:
        func.compute_at(pools, kind)

    starts = level_starts(geometry)
    for level in range(1, geometry.levels):
        side = level_side(geometry, level)
        at = hl.RDom([hl.Range(0, side), hl.Range(0, side)])
        first = starts[level - 1] + 4 * side * at.y + 2 * at.x
        children = [pools[jet, kind, first + offset] for offset in (0, 1, 2 * side, 2 * side + 1)]
        merged = hl.mux(kind, [reduce(COMBINE[each], children) for each in POOL_KINDS])
        pools[jet, kind, starts[level] + at.y * side + at.x] = merged
        pools.update(level).reorder(jet, kind, at.x, at.y).vectorize(jet, JET_LANES).unroll(kind)
    return pools


def _fold_columns(columns: hl.Func, kind: TapKind, cell_width: int) -> hl.Func:
    """One kind of pool of a cell, from its columns'."""
    # Reading a column twice does not change a maximum, so those can always use whole vectors.
    wide = cell_width % 8 == 0 or (kind != TapKind.SUM and cell_width > 8)
    lanes = 8 if wide else CELL_ALIGNMENT
    cell, jet, band = hl.vars("cell jet band")
    lane = hl.RDom([hl.Range(0, lanes)])
    offsets = [min(offset, cell_width - lanes) for offset in range(0, cell_width, lanes)]
    parts = [columns[cell * cell_width + offset + lane.x, jet, band][int(kind)] for offset in offsets]
    folded = hl.Func(f"cell_{kind.name.lower()}")
    folded[cell, jet, band] = _neutral(kind)
    folded[cell, jet, band] = COMBINE[kind](folded[cell, jet, band], reduce(COMBINE[kind], parts))
    folded.update().atomic().vectorize(lane.x)
    return folded


def _neutral(kind: TapKind) -> hl.Expr:
    return (hl.i32 if kind == TapKind.SUM else hl.i16)(POOLS[kind][1])


def _column_pools(pixel: Pixel, geometry: Geometry, jets: Sequence[Jet], target: hl.Target) -> hl.Func:
    """columns[x, jet, band]: the sum, maximum and minimum of one column of a band of cells."""
    x, jet, band = hl.vars("x jet band")
    columns = hl.Func("columns")
    columns[x, jet, band] = tuple(_neutral(kind) for kind in POOL_KINDS)
    lanes = lanes_for(target, geometry.width)
    padded_width = -(-geometry.grid(0)[0] * geometry.cell_width // lanes) * lanes
    columns.bound(x, 0, padded_width).bound(jet, 0, len(jets)).vectorize(x, lanes)

    # With two, the carried values swap registers and need no moves. x86 renames those for nothing.
    rows_a_turn = 2 if target.arch == hl.TargetArch.ARM else 1
    walks: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, each in enumerate(jets):
        walks[each.plane, each.delta_x, each.sigma_x, each.reach_y, _word(each).bits()].append(index)
    for stage, indices in enumerate(walks.values()):
        together = [jets[index] for index in indices]
        left = together[0].reach_x
        lanes = lanes_for(target, geometry.width - left)
        at = hl.RDom([hl.Range(0, lanes), hl.Range(0, len(indices)), hl.Range(0, -(-(geometry.width - left) // lanes))])
        # The last vector overlaps the one before, which only stores some columns twice.
        column = hl.min(left + at.z * lanes, geometry.width - lanes) + at.x
        walk, results = _walk(pixel, geometry, together, column, band, lanes, rows_a_turn)
        columns[column, pick(at.y, indices), band] = tuple(
            pick(at.y, [result[kind] for result in results]) for kind in POOL_KINDS
        )
        columns.update(stage).allow_race_conditions().vectorize(at.x).unroll(at.y)
        walk.compute_at(columns, at.z)
    return columns


def _word(jet: Jet) -> hl.Type:
    """16-bit steps may wrap on the way; the result is still exact if it fits."""
    return hl.Int(16 if jet.unshifted_peak <= INT16_MAX else 32)


def _walk(
    pixel: Pixel, geometry: Geometry, jets: Sequence[Jet], column: hl.Expr, band: hl.Var, lanes: int, rows_a_turn: int
) -> tuple[hl.Func, list[list[hl.Expr]]]:
    """The state after walking down one band, and each jet's three pools in terms of it."""
    x, lead, height = hl.Var("x"), jets[0], geometry.cell_height
    chains = [(1,) * jet.sigma_y + (-1,) * jet.delta_y for jet in jets]
    carried = sorted({chain[:length] for chain in chains for length in range(len(chain))})

    def advance(before: dict[Steps, hl.Expr], filtered: hl.Expr) -> dict[Steps, hl.Expr]:
        now: dict[Steps, hl.Expr] = {(): filtered}
        for steps in sorted({*carried, *chains} - {()}):
            if steps[:-1] in before:
                value, earlier = now[steps[:-1]], before[steps[:-1]]
                now[steps] = value + earlier if steps[-1] > 0 else value - earlier
        return now

    # Stages of their own, or Halide would regroup the filter's terms into each carried sum, and compute them for each.
    above, here, row_number = hl.Func("above"), hl.Func("here"), hl.Var("row")
    above[x, row_number] = _filter_along_x(pixel, lead, x, row_number)
    here[x, row_number] = _filter_along_x(pixel, lead, x, hl.clamp(row_number, 0, geometry.height - 1))
    top = hl.clamp(band * height, lead.reach_y, geometry.height - 1)
    primed: dict[Steps, hl.Expr] = {}
    for rows_above in range(lead.reach_y, 0, -1):
        primed = advance(primed, above[x, top - rows_above])
    walk = hl.Func("walk")
    empty = (hl.u16(0), hl.u16(0), _neutral(TapKind.MAX), _neutral(TapKind.MIN))
    walk[x, band] = (*empty * len(jets), *(primed[steps] for steps in carried))

    row = hl.RDom([hl.Range(0, height)])
    y = band * height + row.x
    row.where(y >= lead.reach_y)
    row.where(y < geometry.height)
    state = [walk[x, band][index] for index in range(walk.outputs())]
    before = dict(zip(carried, state[len(empty) * len(jets) :], strict=True))
    now = advance(before, here[x, y])
    updated: list[hl.Expr] = []
    results = []
    for jet, chain in zip(jets, chains, strict=True):
        slots = range(len(updated), len(updated) + len(empty))
        wrapped, high, maximum, minimum = (state[slot] for slot in slots)
        # No abs() or >> here: Halide 21 does not see that a call's arguments read other parts of the
        # tuple, and would update those first. These forms compile to the same instructions.
        value = hl.i16(now[chain] / (1 << jet.shift))
        magnitude = hl.u16(hl.select(value < 0, -value, value))
        # A sum that outgrows 16 bits wraps, and the sum of the high bytes says how often.
        can_wrap = jet.peak * height >= 2**16
        updated += [wrapped + magnitude, high + magnitude / 256 if can_wrap else high]
        updated += [hl.max(maximum, value), hl.min(minimum, value)]
        wrapped, high, maximum, minimum = (walk[column, band][slot] for slot in slots)
        whole = (hl.i32(high) << 8) + hl.i32(wrapped - (high << 8)) if can_wrap else hl.i32(wrapped)
        results.append([whole, maximum, minimum])
    walk[x, band] = (*updated, *(now[steps] for steps in carried))
    walk.bound_extent(x, lanes).vectorize(x)
    turn, of_turn = hl.RVar("turn"), hl.RVar("of_turn")
    walk.update().split(row.x, turn, of_turn, rows_a_turn).reorder(x, of_turn, turn).vectorize(x).unroll(of_turn)
    here.compute_at(walk, of_turn).store_in(hl.MemoryType.Register).bound_extent(x, lanes).bound_extent(
        row_number, 1
    ).vectorize(x)
    if lead.reach_y:
        above.compute_at(walk, band).store_in(hl.MemoryType.Register).bound_extent(x, lanes).vectorize(x).unroll(
            row_number
        )
    return walk, results


def _filter_along_x(pixel: Pixel, jet: Jet, x: hl.Var, y: hl.Expr) -> hl.Expr:
    """Pixels whose weights have one magnitude are added or subtracted first, to multiply once."""
    inputs = [
        (weight, hl.cast(_word(jet), pixel(x - jet.reach_x + index, y, jet.plane)))
        for index, weight in enumerate(weights(jet.delta_x, jet.sigma_x))
        if weight
    ]
    inputs.sort(key=lambda item: abs(item[0]))
    return total(
        total(value if weight > 0 else -value for weight, value in alike) * magnitude
        for magnitude, alike in groupby(inputs, key=lambda item: abs(item[0]))
    )
