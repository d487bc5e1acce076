"""Taps, trees, votes and envelopes, all read from the tables of `kernel_abi`."""

import halide as hl

from ecojet.backends import kernel_abi as abi
from ecojet.model.taps import POOL_KINDS
from ecojet_host.kernels.network import NetworkStages
from ecojet_host.kernels.tables import TableInput, on_stack, promised, shifted
from ecojet_host.kernels.vectors import total


def build_outputs(
    spec: abi.KernelSpec, planes: hl.Func, pools: hl.Func, tables: dict[str, TableInput], settings: dict[str, hl.Param]
) -> hl.Func:
    """classify[index]: the scores, then the familiarity excess."""
    index, listed = hl.Var("index"), tables["pools"]
    pooled = hl.Func("pooled")
    value = pools[
        promised(listed[index, "jet"], len(spec.pooled_jets)),
        promised(listed[index, "kind"], len(POOL_KINDS)),
        promised(listed[index, "cell"], abi.level_starts(spec.geometry)[-1]),
    ]
    pooled[index] = shifted(value, listed[index, "shift"])
    on_stack(pooled)

    classify = hl.Func("classify")
    leaves = _walk_trees(spec, planes, pooled, tables, settings)
    classify[index] = tables["starts"][index, "score"]
    classify.output_buffer().dim(0).set_min(0)
    _add_votes(classify, leaves, tables, settings)
    if spec.has_network and not spec.rebuilds:
        NetworkStages(pooled, tables).add_votes(classify)

    bounds = tables["bounds"]
    each = hl.RDom([hl.Range(0, bounds.count)])
    tap, n_outputs = promised(bounds[each.x, "tap"], listed.count), tables["starts"].count
    value, output = pooled[tap], promised(bounds[each.x, "output"], n_outputs)
    if spec.rebuilds:
        value = hl.select(output == n_outputs - 1, hl.i32(value), NetworkStages(pooled, tables).residuals()[tap])
    outside = hl.max(bounds[each.x, "low"] - value, value - bounds[each.x, "high"], 0)
    classify[output] += hl.min(shifted(outside, bounds[each.x, "shift"]), bounds[each.x, "cap"])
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
        at[tree] = child(at[tree], pooled[promised(nodes[at[tree], "tap"], n_pools)]) + 0 * step.x
        at.update().reorder(tree, step.x)
        on_stack(at)
        return at
    # A reduction cannot feed the loop that it reads from, so here each step is a stage of its own.
    for _ in range(spec.points.depth):
        tap = nodes[at[tree], "tap"]
        point = hl.max(tap - n_pools, 0)
        dot = _jet_at_point(spec, spec.points, planes, tables, tree, point)
        value = hl.select(
            tap < n_pools, pooled[hl.clamp(tap, 0, n_pools - 1)], shifted(dot[tree], tables["points"][point, "shift"])
        )
        before, at = at, hl.Func("at")
        at[tree] = child(before[tree], value)
        on_stack(at)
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
    x = promised(points[point, "x"], spec.geometry.width - window.width + 1) + lane.x
    y = promised(points[point, "y"], spec.geometry.height - window.height + 1)
    plane = promised(points[point, "plane"], spec.planes)
    word = hl.i16 if window.height <= 8 else hl.i32  # seven steps along y multiply 255 by at most 128

    def weight(column: str, offset: hl.Expr | int) -> hl.Expr:
        return weights.buffer[
            0, promised(points[point, column], weights.count - max(window.width, window.height) + 1) + offset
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
    tally[promised(vote & 0xFFFF, n_classes), group] += vote >> 16
    on_stack(tally)

    direct = hl.RDom([hl.Range(0, n_classes * (1 - settings["grouped"]))])
    classify[direct.x] += tally[direct.x, 0]
    rival = hl.RDom([hl.Range(0, n_classes)])
    voter = hl.RDom([hl.Range(0, groups.count * settings["grouped"])])
    winner = hl.Func("winner")
    winner[group] = hl.argmax(rival, tally[rival.x, group])[0]
    classify[promised(winner[voter.x], n_classes)] += groups[voter.x, "weight"]
