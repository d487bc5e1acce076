"""Packets off the input stream: models to the loader, frames to the pixel path."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.protocol import HEADER, SECTION, Packet
from ecojet.overlay.tables import BEAT_BITS, FRAME_BEAT, FRAME_ROW
from ecojet_overlays.gateware.logic import count, registered, strobe
from ecojet_overlays.gateware.memories import Tables, layout_of

Beat = data.StructLayout({"data": BEAT_BITS, "last": 1})

Ticket = data.StructLayout({"serial": 32, "short": 1, "long": 1, "last": 1})
"""What a frame's result needs to know of how the frame arrived."""


def burst(shape: Any) -> Any:
    """Pieces of a row, which cannot be held up."""
    return wiring.Signature({"valid": Out(1), "ends_row": Out(1), "data": Out(shape)})


class Loader(wiring.Component):
    """Writes a model packet's sections to their tables, and sums the packet as it goes."""

    i_start: In(1)
    i_valid: In(1)
    i_beat: In(BEAT_BITS)
    o_checksum: Out(32)

    LATENCY = 3

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m, tables = Module(), self._tables
        valid, beat = strobe(m, self.i_valid), registered(m, self.i_beat, self.i_valid)
        running, summed = Signal(32), Signal(32)
        with m.If(valid):
            m.d.sync += running.eq(running + (beat[:32] ^ beat[32:]))
        with m.If(strobe(m, valid)):
            m.d.sync += summed.eq(summed + running)
        m.d.sync += self.o_checksum.eq(running + (summed << 1))

        in_section, section = Signal(), Signal(layout_of(SECTION), reset_less=True)
        row, word = Signal.like(tables.address), Signal(range(len(tables.beats)))
        m.d.sync += [write.eq(0) for write in tables.writes.values()]
        with m.If(valid & ~in_section):
            m.d.sync += [section.eq(beat), row.eq(0), word.eq(0), in_section.eq(1)]
        with m.Elif(valid):
            ends_row = word == section.last_beat[: len(word)]
            count(m, word, ends_row)
            for number, held in enumerate(tables.beats):
                with m.If(word == number):
                    m.d.sync += held.eq(beat)
            with m.If(ends_row):
                m.d.sync += [write.eq(section.table == number) for number, write in enumerate(tables.writes.values())]
                m.d.sync += [tables.address.eq(row), row.eq(row + 1)]
                m.d.sync += in_section.eq(row != section.last_row[: len(row)])
        with m.If(self.i_start):
            m.d.sync += [running.eq(0), summed.eq(0), in_section.eq(0)]
        return m


class Intake(wiring.Component):
    """Gives the pixel path whole frames only: a short one is padded, and a long one cut. Its ticket says so."""

    i_beats: In(stream.Signature(Beat))
    i_room: In(1)
    i_drained: In(1)
    o_cropped: Out(burst(BEAT_BITS))
    o_tickets: Out(stream.Signature(Ticket))
    o_loaded: Out(1)
    o_checksum: Out(32)
    o_refused: Out(1)
    o_busy: Out(1)

    def __init__(self, tables: Tables, settings: Any) -> None:
        self._tables, self._settings = tables, settings
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m, beats, ticket = Module(), self.i_beats, self.o_tickets.payload
        header, last = layout_of(HEADER)(beats.payload.data), beats.payload.last
        tag, frames_left, in_last_frame, padding, advances = Signal(32), Signal(16), Signal(), Signal(), Signal()
        ends_frame = self._crop(m, advances)

        m.submodules.loader = loader = Loader(self._tables)
        m.d.comb += [loader.i_beat.eq(beats.payload.data), self.o_checksum.eq(loader.o_checksum)]
        whole = registered(m, loader.o_checksum == tag)
        summed = strobe(m, loader.i_valid & last, Loader.LATENCY + 2)

        with m.FSM() as fsm:
            with m.State("header"):
                m.d.comb += beats.ready.eq(1)
                m.d.sync += [tag.eq(header.tag), frames_left.eq(header.count), in_last_frame.eq(header.count == 1)]
                m.d.sync += padding.eq(0)
                with m.If(beats.valid):
                    m.d.sync += self.o_refused.eq(0)
                    with m.If(last):
                        m.d.sync += self.o_refused.eq(1)
                    with m.Elif(header.kind == Packet.MODEL):
                        m.next = "drain"
                    with m.Elif((header.kind == Packet.FRAMES) & self.o_loaded & header.count.any()):
                        m.next = "frames"
                    with m.Else():
                        m.d.sync += self.o_refused.eq(1)
                        m.next = "discard"
            with m.State("drain"), m.If(self.i_drained):
                m.d.comb += loader.i_start.eq(1)
                m.d.sync += self.o_loaded.eq(0)
                m.next = "model"
            with m.State("model"):
                m.d.comb += [beats.ready.eq(1), loader.i_valid.eq(beats.valid)]
                with m.If(beats.valid & last):
                    m.next = "verify"
            with m.State("verify"), m.If(summed):
                m.d.sync += [self.o_loaded.eq(whole), self.o_refused.eq(~whole)]
                m.next = "header"
            with m.State("frames"):
                room, ended = self.i_room & self.o_tickets.ready, padding | last
                m.d.comb += [beats.ready.eq(room & ~padding), advances.eq(room & (padding | beats.valid))]
                with m.If(advances):
                    m.d.sync += padding.eq(ended)
                with m.If(advances & ends_frame):
                    m.d.comb += self.o_tickets.valid.eq(1)
                    m.d.sync += [tag.eq(tag + 1), frames_left.eq(frames_left - 1), in_last_frame.eq(frames_left == 2)]
                    with m.If(ended):
                        m.next = "header"
                    with m.Elif(in_last_frame):
                        m.next = "discard"
            with m.State("discard"):
                m.d.comb += beats.ready.eq(1)
                with m.If(beats.valid & last):
                    m.next = "header"
        m.d.comb += [
            ticket.serial.eq(tag),
            ticket.short.eq(padding | (last & ~in_last_frame)),
            ticket.long.eq(~ended & in_last_frame),
            ticket.last.eq(ended | in_last_frame),
            self.o_busy.eq(~fsm.ongoing("header")),
        ]
        return m

    def _crop(self, m: Module, advances: Any) -> Any:
        """Passes on the beats inside the crop, and returns whether the beat on offer is a frame's last."""
        settings, column, row = self._settings, Signal(FRAME_BEAT), Signal(FRAME_ROW)
        ends_row, in_last_row = column == settings.last_beat, row == settings.last_row
        with m.If(advances):
            count(m, column, ends_row)
            with m.If(ends_row):
                count(m, row, in_last_row)
        across = (column >= settings.crop_first_beat) & (column <= settings.crop_last_beat)
        down = (row >= settings.crop_first_row) & (row <= settings.crop_last_row)
        m.d.sync += self.o_cropped.valid.eq(advances & across & down)
        m.d.comb += [
            self.o_cropped.ends_row.eq(registered(m, column == settings.crop_last_beat)),
            self.o_cropped.data.eq(registered(m, self.i_beats.payload.data)),
        ]
        return ends_row & in_last_row
