"""Pools: a pooler reduces a jet to the finest cells, and the folder makes coarser cells and taps of those."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ecojet.model.checks import INT16_MAX, INT16_MIN, INT32_MAX
from ecojet.model.geometry import MAX_CELL_HEIGHT
from ecojet.model.jet import MAX_REACH
from ecojet.overlay.design import FOLD_STEPS, POOL_BANKS, Design
from ecojet.overlay.tables import NO_POOL, Fold
from ecojet_overlays.gateware.logic import (
    count,
    credits,
    delayed,
    plus_if,
    registered,
    select,
    select_in_stages,
    strobe,
)
from ecojet_overlays.gateware.memories import Playlist, Ram, Tables, deal, tap_write
from ecojet_overlays.gateware.raster import FRAMES_IN_FLIGHT, scan

Pool = data.StructLayout({"sum": range(INT32_MAX + 1), "max": signed(16), "min": signed(16)})


def placing(design: Design) -> Any:
    """Where one group's lanes lie. x and y stop counting once they are past every jet's reach."""
    cell = range(design.capacity.cells_a_side)
    near = range(2 * (MAX_REACH + 1))
    fields = {"valid": 1, "opens": 1, "lanes": design.group_lanes, "x": near, "y": near}
    return data.StructLayout(fields | {"column": cell, "band": cell, "half": 1})


class CellStore(wiring.Component):
    """Folds a pool a clock into one of the open cells, and keeps each cell's latest value for the folder to read."""

    LATENCY = 2
    """From a fold to the first read that sees it."""

    def __init__(self, open_cells: int, kept_cells: int) -> None:
        self._open_cells, self._kept_cells = open_cells, kept_cells
        super().__init__(
            {
                "i_folds": In(1),
                "i_opens": In(1),
                "i_pool": In(Pool),
                "i_open_cell": In(range(open_cells)),
                "i_kept_cell": In(range(kept_cells)),
                "i_reads": In(1),
                "i_read_cell": In(range(kept_cells)),
                "o_pool": Out(Pool),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, pool, opens, folded = Module(), self.i_pool, self.i_opens, Signal(Pool)
        open_cells = Ram(m, Pool, self._open_cells, clocked_read=False)
        so_far = open_cells.read(self.i_open_cell)
        m.d.comb += [
            folded.sum.eq(plus_if(pool.sum, ~opens, so_far.sum)),
            folded.max.eq(Mux(opens | (pool.max > so_far.max), pool.max, so_far.max)),
            folded.min.eq(Mux(opens | (pool.min < so_far.min), pool.min, so_far.min)),
        ]
        open_cells.write(self.i_open_cell, folded, self.i_folds)

        kept = Ram(m, Pool, self._kept_cells, clocked_read=True)
        kept.write(registered(m, self.i_kept_cell), registered(m, folded, self.i_folds), strobe(m, self.i_folds))
        m.d.comb += self.o_pool.eq(kept.read(self.i_read_cell, self.i_reads))
        return m


class Placer(wiring.Component):
    """Follows the commits, and says a clock later where each lies. `o_placings[n]` is n clocks older still."""

    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        placings = Out(placing(design)).array(design.lane_groups, pooler_latency(design) + 1)
        super().__init__({"i_commits": In(1), "o_placings": placings, "o_band_done": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, design, commits = Module(), self._design, self.i_commits
        column, y, ends_row, in_last_row = scan(m, design, self._settings, commits)
        row_in_cell, band, half = Signal(range(MAX_CELL_HEIGHT)), Signal(range(design.capacity.cells_a_side)), Signal()
        ends_band = commits & ends_row & (in_last_row | (row_in_cell == self._settings.last_cell_row))
        with m.If(commits & ends_row):
            count(m, row_in_cell, ends_band)
        with m.If(ends_band):
            count(m, band, in_last_row)
            m.d.sync += half.eq(half ^ in_last_row)
        m.d.comb += self.o_band_done.eq(strobe(m, ends_band, 1 + pooler_latency(design) + CellStore.LATENCY))

        row = self._tables.in_memory(m, "placings", clocked_read=False).read(column)
        for group, placings in enumerate(self.o_placings):
            now = Signal(placing(design))
            m.d.comb += [
                now.valid.eq(commits),
                now.opens.eq(row[f"opens_{group}"] & (row_in_cell == 0)),
                now.lanes.eq(row[f"lanes_{group}"]),
                now.x.eq(_near(column.shift_left(design.lanes.bit_length() - 1) | group * design.group_lanes)),
                now.y.eq(_near(y)),
                now.column.eq(row[f"cell_{group}"]),
                now.band.eq(band),
                now.half.eq(half),
            ]
            for later in placings:
                now = strobe(m, now)
                m.d.comb += later.eq(now)
        return m


def _near(position: Any) -> Any:
    return Mux(position > MAX_REACH, MAX_REACH + 1, position)


def pooler_latency(design: Design) -> int:
    """From a placing to its fold: the mask, the magnitudes, and a tree over the lanes."""
    return 2 + design.group_lanes.bit_length() - 1


class Pooler(wiring.Component):
    """Its values come a clock after their placing."""

    def __init__(self, design: Design, tables: Tables) -> None:
        self._design = design
        super().__init__(
            {
                "i_jet": In(tables.row("jets")),
                "i_placings": In(placing(design)).array(pooler_latency(design) + 1),
                "i_values": In(signed(16)).array(design.group_lanes),
                "i_reads": In(1),
                "i_read_cell": In(range(FRAMES_IN_FLIGHT * design.capacity.cells_a_side**2)),
                "o_pool": Out(Pool),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, cells, (early, *placings, late) = Module(), self._design.capacity.cells_a_side, self.i_placings
        row_counts = early.y >= self.i_jet.reach_y
        counts = [
            registered(m, early.lanes[lane] & row_counts & ((early.x | lane) >= self.i_jet.reach_x), early.valid)
            for lane in range(len(self.i_values))
        ]

        def reduced(values: list[Any], shape: Any, neutral: int, combine: Callable[[Any, Any], Any]) -> Any:
            masked = (Mux(counted, value, neutral) for counted, value in zip(counts, values, strict=True))
            values = [registered(m, value, placings[0].valid, shape) for value in masked]
            for now in placings[1:]:
                values = [registered(m, combine(*values[at : at + 2]), now.valid) for at in range(0, len(values), 2)]
            return values[0]

        values = list(self.i_values)
        magnitudes = [(value[:15] ^ value[15].replicate(15)) + value[15] for value in values]
        m.submodules.store = store = CellStore(cells, FRAMES_IN_FLIGHT * cells**2)
        m.d.comb += [
            store.i_pool.sum.eq(reduced(magnitudes, 15, 0, lambda a, b: a + b)),
            store.i_pool.max.eq(reduced(values, signed(16), INT16_MIN, lambda a, b: Mux(a > b, a, b))),
            store.i_pool.min.eq(reduced(values, signed(16), INT16_MAX, lambda a, b: Mux(a < b, a, b))),
            store.i_folds.eq(late.valid),
            store.i_opens.eq(late.opens),
            store.i_open_cell.eq(late.column),
            store.i_kept_cell.eq(Cat(late.half, late.column, late.band)),
            store.i_reads.eq(self.i_reads),
            store.i_read_cell.eq(self.i_read_cell),
            self.o_pool.eq(store.o_pool),
        ]
        return m


class Folder(wiring.Component):
    """Runs the pool plan, a step a clock, as far as the bands that the poolers have finished."""

    SELECT_CLOCKS = FOLD_STEPS - CellStore.LATENCY - 1

    def __init__(self, design: Design, tables: Tables) -> None:
        self._design, self._tables = design, tables
        super().__init__(
            {
                "i_band_done": In(1),
                "o_reads": Out(1),
                "o_read_cell": Out(range(FRAMES_IN_FLIGHT * design.capacity.cells_a_side**2)),
                "i_pools": In(Pool).array(design.poolers),
                "o_writes": Out(tap_write(design)).array(POOL_BANKS),
                "o_frame_done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        m.submodules.steps = playlist = Playlist(self._tables, "pool_steps")
        steps, half = playlist.o_rows, Signal()
        starts = steps.valid & steps.ready
        most_bands = FRAMES_IN_FLIGHT * design.capacity.cells_a_side
        has_band = credits(m, most_bands, self.i_band_done, starts & steps.payload.awaits_band)
        m.d.comb += steps.ready.eq(has_band | ~steps.payload.awaits_band)
        with m.If(starts & steps.payload.last):
            m.d.sync += half.eq(~half)

        valid, step = strobe(m, starts), registered(m, steps.payload)
        m.submodules.store = store = CellStore(design.open_cells, design.open_cells)
        m.d.comb += [self.o_reads.eq(valid), self.o_read_cell.eq(Cat(registered(m, half), step.cell))]
        m.d.comb += [store.i_reads.eq(valid), store.i_read_cell.eq(step.cell)]
        sources = [each.as_value() for each in (*self.i_pools, store.o_pool)]
        pool = Pool(select_in_stages(m, sources, registered(m, step.store), self.SELECT_CLOCKS))

        valid, step = strobe(m, valid, 1 + self.SELECT_CLOCKS), delayed(m, step, 1 + self.SELECT_CLOCKS)
        m.d.comb += [
            store.i_folds.eq(valid & (step.fold != Fold.NOTHING)),
            store.i_opens.eq(step.fold == Fold.START),
            store.i_pool.eq(pool),
            store.i_open_cell.eq(step.parent),
            store.i_kept_cell.eq(step.parent),
        ]

        by_kind = [registered(m, value, valid, 16) for value in (pool.sum >> step.shift, pool.max, pool.min)]
        valid, step = strobe(m, valid), registered(m, step)
        for bank, write in enumerate(self.o_writes):
            kind = step[f"kind_{bank}"]
            deal(m, write, select(by_kind, kind), valid & (kind != NO_POOL), valid & step.last)
        m.d.sync += self.o_frame_done.eq(valid & step.last)
        return m
