"""The stages, joined."""

from typing import Any

from amaranth import Module, ResetInserter, Shape
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out, connect, flipped

from ecojet.overlay.design import Design
from ecojet_overlays.gateware.binning import Binner, octet
from ecojet_overlays.gateware.intake import Beat, Intake, Ticket
from ecojet_overlays.gateware.jets import Slot, slot_latency
from ecojet_overlays.gateware.judge import SEND_CLOCKS, Judge, Word
from ecojet_overlays.gateware.logic import strobe, wire_up
from ecojet_overlays.gateware.memories import Tables
from ecojet_overlays.gateware.points import Samplers
from ecojet_overlays.gateware.pools import Folder, Placer, Pooler
from ecojet_overlays.gateware.raster import Raster

# Neither is deeper than the shallowest memory that LUTs make.
OCTETS_QUEUED, QUEUE_DEPTH = 32, 8
OCTETS_BEFORE_STALL = OCTETS_QUEUED - Binner.LATENCY - 2


class Queue(wiring.Component):
    def __init__(self, shape: Any, depth: int = QUEUE_DEPTH) -> None:
        self._fifo = SyncFIFOBuffered(width=Shape.cast(shape).width, depth=depth + 1)
        self.level = self._fifo.level
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = self._fifo
        m.d.comb += [fifo.w_data.eq(self.i.payload), fifo.w_en.eq(self.i.valid), self.i.ready.eq(fifo.w_rdy)]
        m.d.comb += [self.o.payload.eq(fifo.r_data), self.o.valid.eq(fifo.r_rdy), fifo.r_en.eq(self.o.ready)]
        return m


class Pipeline(wiring.Component):
    """From cropped beats to results. It is held in reset while its tables are written."""

    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        self.binner, self.judge = Binner(design, settings), Judge(design, tables, settings)
        super().__init__({"o_room": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, design, tables, judge = Module(), self._design, self._tables, self.judge
        m.submodules.binner, m.submodules.judge = self.binner, judge
        m.submodules.octets = octets = Queue(octet(design), OCTETS_QUEUED)
        m.d.comb += [octets.i.valid.eq(self.binner.o_valid), octets.i.payload.eq(self.binner.o_octet)]
        m.d.sync += self.o_room.eq(octets.level < OCTETS_BEFORE_STALL)

        m.submodules.raster = raster = Raster(design, tables, self._settings)
        connect(m, octets.o, raster.i_octets)
        m.d.comb += raster.i_freed.eq(judge.o_freed)
        ticks = [raster.o_tick]
        for _ in range(slot_latency(design) - 1):
            ticks.append(strobe(m, ticks[-1]))
        slots = [Slot(design, tables, number) for number in range(design.capacity.jets)]
        for number, slot in enumerate(slots):
            m.submodules[f"slot_{number}"] = slot
            wire_up(m, slot.i_ticks, ticks)
            wire_up(m, slot.i_planes, raster.o_planes)

        # A placing takes a clock, and is needed a clock before its values.
        folder = self._pools(m, slots, ticks[-2].commits)
        writes = list(folder.o_writes)
        if design.samplers:
            m.submodules.samplers = samplers = Samplers(design, tables)
            m.d.comb += [samplers.i_stops.eq(raster.o_stops), samplers.i_stop.eq(raster.o_stop)]
            wire_up(m, samplers.i_values, [value for slot in slots for value in slot.o_values])
            writes += samplers.o_writes
        wire_up(m, judge.i_writes, writes)
        m.d.comb += judge.i_taps_done.eq(folder.o_frame_done)
        return m

    def _pools(self, m: Module, slots: list[Slot], commits: Any) -> Folder:
        design = self._design
        m.submodules.placer = placer = Placer(design, self._tables, self._settings)
        m.submodules.folder = folder = Folder(design, self._tables)
        m.d.comb += [placer.i_commits.eq(commits), folder.i_band_done.eq(placer.o_band_done)]
        for number, pool in enumerate(folder.i_pools):
            slot, group = slots[number // design.lane_groups], number % design.lane_groups
            m.submodules[f"pooler_{number}"] = pooler = Pooler(design, self._tables)
            wire_up(m, pooler.i_placings, placer.o_placings[group])
            wire_up(m, pooler.i_values, slot.o_values[group * design.group_lanes :][: design.group_lanes])
            m.d.comb += [pooler.i_jet.eq(slot.o_jet), pool.eq(pooler.o_pool)]
            m.d.comb += [pooler.i_reads.eq(folder.o_reads), pooler.i_read_cell.eq(folder.o_read_cell)]
        return folder


class Core(wiring.Component):
    i_beats: In(stream.Signature(Beat))
    o_words: Out(stream.Signature(Word))
    o_loaded: Out(1)
    o_busy: Out(1)
    o_refused: Out(1)
    o_checksum: Out(32)
    o_frames: Out(32)
    o_clocks: Out(32)

    def __init__(self, design: Design) -> None:
        self._design = design
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m, tables = Module(), Tables(self._design)
        settings = tables.in_registers(m, "settings")
        m.submodules.beats = beats = Queue(Beat)
        m.submodules.tickets = tickets = Queue(Ticket)
        m.submodules.words = words = Queue(Word)
        m.submodules.intake = intake = Intake(tables, settings)
        pipeline = Pipeline(self._design, tables, settings)
        m.submodules.pipeline = ResetInserter(~intake.o_loaded)(pipeline)

        connect(m, flipped(self.i_beats), beats.i)
        connect(m, beats.o, intake.i_beats)
        connect(m, intake.o_cropped, pipeline.binner.i_cropped)
        connect(m, intake.o_tickets, tickets.i)
        connect(m, tickets.o, pipeline.judge.i_tickets)
        connect(m, words.o, flipped(self.o_words))
        m.d.comb += [
            words.i.valid.eq(pipeline.judge.o_sends),
            words.i.payload.eq(pipeline.judge.o_word),
            pipeline.judge.i_room.eq(words.level < QUEUE_DEPTH - SEND_CLOCKS),
            intake.i_room.eq(pipeline.o_room),
            intake.i_drained.eq(tickets.level == 0),
            pipeline.judge.i_checksum.eq(intake.o_checksum),
            self.o_loaded.eq(intake.o_loaded),
            self.o_refused.eq(intake.o_refused),
            self.o_checksum.eq(intake.o_checksum),
        ]
        m.d.sync += [
            self.o_busy.eq(intake.o_busy | beats.level.any() | tickets.level.any() | words.level.any()),
            self.o_frames.eq(self.o_frames + (tickets.o.valid & tickets.o.ready)),
            self.o_clocks.eq(self.o_clocks + 1),
        ]
        return m
