"""Taps, trees, votes and envelopes, all read from the tables of `kernel_abi`."""

import halide as hl

from ecojet.backends import kernel_abi as abi
from ecojet.model.taps import POOL_KINDS
from ecojet_host.kernels.vectors import total


class TableInput:
    def __init__(self, name: str) -> None:
        self._columns = abi.TABLES[name].names or ()
        self.buffer = hl.ImageParam(hl.Int(32), 2, name)
        self.buffer.dim(0).set_bounds(0, len(self._columns))
        self.buffer.dim(1).set_min(0).set_stride(len(self._columns))
        self.count = self.buffer.dim(1).extent()

    def __getitem__(self, key: tuple[hl.Expr, str]) -> hl.Expr:
        row, column = key
        return self.buffer[self._columns.index(column), _index(row, self.count)]


def _index(value: hl.Expr, count: hl.Expr | int) -> hl.Expr:
    """A model's own checks keep every index in range, so the kernel spends nothing on them."""
    return hl.unsafe_promise_clamped(value, 0, count - 1)


def _shifted(value: hl.Expr, shift: hl.Expr) -> hl.Expr:
    return value >> hl.u32(shift)  # a signed count would be tested for its sign


def _on_stack(*funcs: hl.Func) -> None:
    for func in funcs:
        func.compute_root().store_in(hl.MemoryType.Stack)


def build_outputs(
    spec: abi.KernelSpec, planes: hl.Func, pools: hl.Func, tables: dict[str, TableInput], settings: dict[str, hl.Param]
) -> hl.Func:
    """classify[index]: the scores, then the familiarity excess."""
    index, listed = hl.Var("index"), tables["pools"]
    pooled = hl.Func("pooled")
    value = pools[
        _index(listed[index, "jet"], len(spec.pooled_jets)),
        _index(listed[index, "kind"], len(POOL_KINDS)),
        _index(listed[index, "cell"], abi.level_starts(spec.geometry)[-1]),
    ]
    pooled[index] = _shifted(value, listed[index, "shift"])
    _on_stack(pooled)

    classify = hl.Func("classify")
    leaves = _walk_trees(spec, planes, pooled, tables, settings)
    classify[index] = tables["starts"][index, "score"]
    classify.output_buffer().dim(0).set_min(0)
    _add_votes(classify, leaves, tables, settings)

    bounds = tables["bounds"]
    each = hl.RDom([hl.Range(0, bounds.count)])
    value = pooled[_index(bounds[each.x, "tap"], listed.count)]
    outside = hl.max(bounds[each.x, "low"] - value, value - bounds[each.x, "high"], 0)
    output = _index(bounds[each.x, "output"], tables["starts"].count)
    classify[output] += hl.min(_shifted(outside, bounds[each.x, "shift"]), bounds[each.x, "cap"])
    return classify


def _walk_trees(
    spec: abi.KernelSpec, planes: hl.Func, pooled: hl.Func, tables: dict[str, TableInput], settings: dict[str, hl.Param]
) -> hl.Func:
    """Each tree's leaf. All trees take a step before any takes the next, so their loads overlap."""
    tree, nodes, n_pools = hl.Var("tree"), tables["nodes"], tables["pools"].count

    def child(node: hl.Expr, value: hl.Expr) -> hl.Expr:
        return nodes[node, "left"] + hl.i32(value >= nodes[node, "threshold"])

    at = hl.Func("at")
    at[tree] = tree
    if not spec.points:
        step = hl.RDom([hl.Range(0, settings["depth"])])
        at[tree] = child(at[tree], pooled[_index(nodes[at[tree], "tap"], n_pools)]) + 0 * step.x
        at.update().reorder(tree, step.x)
        _on_stack(at)
        return at
    # A reduction cannot feed the loop that it reads from, so here each step is a stage of its own.
    for _ in range(spec.points.depth):
        tap = nodes[at[tree], "tap"]
        point = hl.max(tap - n_pools, 0)
        dot = _jet_at_point(spec, spec.points, planes, tables, tree, point)
        value = hl.select(
            tap < n_pools, pooled[hl.clamp(tap, 0, n_pools - 1)], _shifted(dot[tree], tables["points"][point, "shift"])
        )
        before, at = at, hl.Func("at")
        at[tree] = child(before[tree], value)
        _on_stack(at)
        dot.compute_at(at, tree)
    return at


def _jet_at_point(
    spec: abi.KernelSpec,
    window: abi.PointWalk,
    planes: hl.Func,
    tables: dict[str, TableInput],
    tree: hl.Var,
    point: hl.Expr,
) -> hl.Func:
    """One jet at one pixel, unshifted, computed only when a tree asks for it."""
    points, weights = tables["points"], tables["weights"]
    lane = hl.RDom([hl.Range(0, window.width)])
    x = _index(points[point, "x"], spec.geometry.width - window.width + 1) + lane.x
    y = _index(points[point, "y"], spec.geometry.height - window.height + 1)
    plane = _index(points[point, "plane"], spec.planes)
    word = hl.i16 if window.height <= 8 else hl.i32  # seven steps along y multiply 255 by at most 128

    def weight(column: str, offset: hl.Expr | int) -> hl.Expr:
        return weights.buffer[
            0, _index(points[point, column], weights.count - max(window.width, window.height) + 1) + offset
        ]

    column = total(word(planes[x, y + row, plane]) * word(weight("y_weights", row)) for row in range(window.height))
    dot = hl.Func("dot")
    dot[tree] = 0
    dot[tree] += hl.i32(column) * weight("x_weights", lane.x)
    dot.update().atomic().vectorize(lane.x)
    return dot


def _add_votes(
    classify: hl.Func, leaves: hl.Func, tables: dict[str, TableInput], settings: dict[str, hl.Param]
) -> None:
    label, group = hl.vars("label group")
    groups, n_classes = tables["groups"], tables["starts"].count - 1
    member = hl.RDom([hl.Range(0, settings["group_size"])])
    vote = tables["nodes"][leaves[group * settings["group_size"] + member.x], "vote"]
    tally = hl.Func("tally")
    tally[label, group] = 0
    tally[_index(vote & 0xFFFF, n_classes), group] += vote >> 16
    _on_stack(tally)

    direct = hl.RDom([hl.Range(0, n_classes * (1 - settings["grouped"]))])
    classify[direct.x] += tally[direct.x, 0]
    rival = hl.RDom([hl.Range(0, n_classes)])
    voter = hl.RDom([hl.Range(0, groups.count * settings["grouped"])])
    winner = hl.Func("winner")
    winner[group] = hl.argmax(rival, tally[rival.x, group])[0]
    classify[_index(winner[voter.x], n_classes)] += groups[voter.x, "weight"]
