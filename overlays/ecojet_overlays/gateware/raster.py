"""Sends the working frame down the pixel path, a column of lanes each clock. Past here nothing can stall."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ecojet.backends.reference import colour_planes
from ecojet.overlay.design import Design
from ecojet.overlay.tables import WORKING_ROW
from ecojet_overlays.gateware.binning import OCTET, octet
from ecojet_overlays.gateware.logic import count, credits, delayed, registered, select, strobe
from ecojet_overlays.gateware.memories import Playlist, Tables

FRAMES_IN_FLIGHT = 2  # cells and taps have two halves


def tick(design: Design) -> Any:
    """A column with more point taps than samplers `shows` for several clocks, and `commits` on the last."""
    return data.StructLayout({"shows": 1, "commits": 1, "column": range(design.columns)})


def plane_shape(design: Design) -> Any:
    return signed(9) if design.capacity.channels == 3 else range(256)


def scan(m: Module, design: Design, settings: Any, advances: Any) -> tuple[Any, Any, Any, Any]:
    """The column and the row of the working frame, and whether each is the last."""
    column, y = Signal(range(design.columns)), Signal(WORKING_ROW)
    ends_row, in_last_row = column == settings.last_column, y == settings.last_y
    with m.If(advances):
        count(m, column, ends_row)
        with m.If(ends_row):
            count(m, y, in_last_row)
    return column, y, ends_row, in_last_row


class Raster(wiring.Component):
    """`o_stop` comes with the planes of the place where it is due."""

    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        super().__init__(
            {
                "i_octets": In(stream.Signature(octet(design))),
                "i_freed": In(1),
                "o_tick": Out(tick(design)),
                "o_planes": Out(plane_shape(design)).array(design.lanes, design.capacity.channels),
                "o_stops": Out(1),
                "o_stop": Out(tables.row("stops")),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design, octets = Module(), self._design, self.i_octets
        now = Signal(tick(design))
        column, y, ends_row, in_last_row = scan(m, design, self._settings, now.commits)
        has_half = credits(m, FRAMES_IN_FLIGHT, self.i_freed, now.commits & ends_row & in_last_row, FRAMES_IN_FLIGHT)

        m.submodules.stops = playlist = Playlist(self._tables, "stops")
        stops, stop = playlist.o_rows, playlist.o_rows.payload
        due = (stop.column == column) & (stop.y == y)
        parts = OCTET // design.lanes
        part = column[: parts.bit_length() - 1]
        m.d.comb += [
            now.shows.eq(octets.valid & stops.valid & has_half),
            now.commits.eq(now.shows & ~(due & stop.again)),
            now.column.eq(column),
            stops.ready.eq(now.shows & due),
            octets.ready.eq(now.commits & (ends_row | (part == parts - 1))),
        ]

        shown = strobe(m, now)
        for lane, planes in enumerate(self.o_planes):
            options = [octets.payload[index].as_value() for index in range(lane, OCTET, design.lanes)]
            values = list(registered(m, select(options, part), now.shows, octets.payload[0].shape()))
            if len(values) == 3:
                grey, *opponents = colour_planes(*values)
                values = [Mux(self._settings.colour, grey, values[0]), *opponents]
            for plane, value in zip(planes, values, strict=True):
                m.d.comb += plane.eq(registered(m, value, shown.shows, plane.shape()))
        m.d.comb += [
            self.o_tick.eq(strobe(m, shown)),
            self.o_stops.eq(strobe(m, stops.ready, 2)),
            self.o_stop.eq(delayed(m, stop, 2)),
        ]
        return m
