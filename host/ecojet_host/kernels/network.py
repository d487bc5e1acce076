"""The network: levels of the pools, the units' activations, and their votes or what they fail to rebuild."""

import halide as hl

from ecojet.backends import kernel_abi as abi
from ecojet.backends.reference import level_from_float_bits
from ecojet.model.network import MAX_ACTIVATION, REBUILD_SHIFT, VOTE_SHIFT
from ecojet_host.kernels.tables import TableInput, on_stack, promised, shifted

PAIRS = 8  # of products in one vector


class NetworkStages:
    def __init__(self, pooled: hl.Func, tables: dict[str, TableInput]) -> None:
        self._tables, n_pools = tables, tables["pools"].count
        self._blocks = (n_pools + abi.WEIGHTS_A_BLOCK - 1) / abi.WEIGHTS_A_BLOCK
        self._levels = _levels(pooled, n_pools)
        self._active = self._activations()

    def add_votes(self, classify: hl.Func) -> None:
        label, votes = hl.Var("label"), hl.Func("votes")
        n_units, n_classes = self._tables["units"].count, self._tables["starts"].count - 1
        voter, each = hl.RDom([hl.Range(0, n_units)]), hl.RDom([hl.Range(0, n_classes)])
        votes[label] = 0
        votes[label] += self._active[voter.x] * self._tables["unit_votes"][label * n_units + voter.x, "vote"]
        on_stack(votes)
        classify[promised(each.x, n_classes)] += votes[each.x] >> VOTE_SHIFT

    def residuals(self) -> hl.Func:
        index, block, unit = hl.Var("index"), hl.Var("block"), hl.RDom([hl.Range(0, self._tables["units"].count)])
        rebuilt, residuals = hl.Func("rebuilt"), hl.Func("residuals")
        rebuilt[index] = 0
        rebuilt[index] += hl.i32(self._weight(unit.x, index)) * hl.i32(hl.i16(self._active[unit.x]))
        residuals[index] = self._levels[index] - (rebuilt[index] >> REBUILD_SHIFT)
        on_stack(residuals)
        residuals.split(index, block, index, 4 * PAIRS, hl.TailStrategy.RoundUp).vectorize(index)
        rebuilt.compute_at(residuals, block).vectorize(index).update().reorder(index, unit.x).vectorize(index)
        return residuals

    def _weight(self, unit: hl.Expr, pool: hl.Expr) -> hl.Expr:
        return self._tables["unit_weights"].buffer[0, unit * self._blocks * abi.WEIGHTS_A_BLOCK + pool]

    def _activations(self) -> hl.Func:
        lane, unit, units = hl.Var("lane"), hl.Var("unit"), self._tables["units"]
        # Neighbouring products are added first, which is one instruction on x86.
        step = hl.RDom([hl.Range(0, 2), hl.Range(0, abi.WEIGHTS_A_BLOCK // (2 * PAIRS)), hl.Range(0, self._blocks)])
        pool = step.z * abi.WEIGHTS_A_BLOCK + 2 * (step.y * PAIRS + lane) + step.x
        partial = hl.Func("partial")
        partial[lane, unit] = 0
        partial[lane, unit] += hl.i32(self._weight(unit, pool)) * hl.i32(self._levels[pool])

        across, total = hl.RDom([hl.Range(0, PAIRS)]), hl.Func("total")
        total[unit] = units[unit, "bias"]
        total[unit] += partial[across.x, unit]
        total.update().atomic().vectorize(across.x)
        partial.compute_at(total, unit).vectorize(lane)
        partial.update().reorder(step.x, lane, step.y, step.z).atomic().vectorize(step.x).vectorize(lane).unroll(step.y)

        active = hl.Func("active")
        active[unit] = hl.clamp(shifted(total[unit], units[unit, "shift"]), 0, MAX_ACTIVATION)
        on_stack(total, active)
        return active


def _levels(pooled: hl.Func, n_pools: hl.Expr) -> hl.Func:
    index, padded, levels = hl.Var("index"), hl.Func("padded"), hl.Func("levels")
    padded[index] = pooled[hl.min(index, n_pools - 1)]
    level = level_from_float_bits(hl.i32(hl.abs(padded[index])), lambda each: hl.reinterpret(hl.Int(32), hl.f32(each)))
    levels[index] = hl.i16(hl.select(padded[index] < 0, -level, level))
    on_stack(padded, levels)
    levels.vectorize(index, 2 * PAIRS, hl.TailStrategy.RoundUp)
    return levels
