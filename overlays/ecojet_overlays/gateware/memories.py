"""Memories, and the tables that a model packet fills."""

from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, signed, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet.overlay.tables import BEAT_BITS, bits_of, table_layouts
from ecojet_overlays.gateware.logic import count, registered, select, strobe

# A block RAM holds 18 kbit. Much less than that is cheaper in LUTs.
BLOCK_RAM_FROM_BITS = 4096


def layout_of(fields: dict[str, range]) -> Any:
    return data.StructLayout(
        {name: (signed if each[0] < 0 else unsigned)(bits_of(each)) for name, each in fields.items()}
    )


class Ram:
    """One write port and one read port. Nothing relies on a clocked read of the word being written."""

    def __init__(self, m: Module, shape: Any, depth: int, *, clocked_read: bool) -> None:
        large = clocked_read and depth * Shape.cast(shape).width >= BLOCK_RAM_FROM_BITS
        memory = Memory(
            shape=shape, depth=max(depth, 2), init=[], attrs={"ram_style": "block" if large else "distributed"}
        )
        m.submodules += memory
        self._m = m
        self._writer = memory.write_port()
        self._reader = memory.read_port(domain="sync" if clocked_read else "comb")

    def write(self, address: Any, value: Any, enable: Any) -> None:
        self._m.d.comb += [self._writer.addr.eq(address), self._writer.data.eq(value), self._writer.en.eq(enable)]

    def read(self, address: Any, enable: Any = None) -> Any:
        self._m.d.comb += self._reader.addr.eq(address)
        if enable is not None:
            self._m.d.comb += self._reader.en.eq(enable)
        return self._reader.data


class Tables:
    """The bus that the loader writes rows on. Each stage hangs its own tables from it."""

    def __init__(self, design: Design) -> None:
        self._layouts = table_layouts(design)
        self.writes = {name: Signal(name=f"writes_{name}") for name in self._layouts}
        self.address = Signal(range(max(each.depth for each in self._layouts.values())), reset_less=True)
        self.beats = Signal(
            data.ArrayLayout(BEAT_BITS, max(each.beats for each in self._layouts.values())), reset_less=True
        )

    def row(self, name: str) -> Any:
        return layout_of(self._layouts[name].fields)

    def depth(self, name: str) -> int:
        return self._layouts[name].depth

    def in_registers(self, m: Module, name: str, row: int = 0) -> Any:
        written = self.writes[name] & (self.address[: Shape.cast(range(self.depth(name))).width] == row)
        return registered(m, self.beats.as_value(), written, self.row(name))

    def in_memory(self, m: Module, name: str, *, clocked_read: bool = True) -> Ram:
        ram = Ram(m, self.row(name), self.depth(name), clocked_read=clocked_read)
        ram.write(self.address, self.beats.as_value(), self.writes[name])
        return ram


class Playlist(wiring.Component):
    """A table's rows in order, round and round, up to the last that was written."""

    def __init__(self, tables: Tables, name: str) -> None:
        self._tables, self._name = tables, name
        super().__init__({"o_rows": Out(stream.Signature(tables.row(name)))})

    def elaborate(self, platform: object) -> Module:
        m, rows = Module(), self.o_rows
        address, fetched = Signal(range(self._tables.depth(self._name))), Signal()
        last_row = registered(m, self._tables.address, self._tables.writes[self._name], address.shape())
        advances = rows.ready | ~rows.valid
        row = self._tables.in_memory(m, self._name).read(address, advances)
        m.d.comb += rows.payload.eq(registered(m, row, advances))
        with m.If(advances):
            count(m, address, address == last_row)
            m.d.sync += [fetched.eq(1), rows.valid.eq(fetched)]
        return m


def tap_write(design: Design) -> Any:
    return data.StructLayout({"valid": 1, "place": range(design.bank_span), "half": 1, "value": signed(16)})


def deal(m: Module, write: Any, value: Any, takes: Any, ends_frame: Any) -> None:
    """A bank is filled in order. The model's tables were numbered in that same order."""
    place, half = Signal.like(write.place), Signal()
    m.d.sync += [write.valid.eq(takes), write.place.eq(place), write.half.eq(half), write.value.eq(value)]
    m.d.sync += [place.eq(Mux(ends_frame, 0, place + takes)), half.eq(half ^ ends_frame)]


class TapMemory(wiring.Component):
    """One reader's copy of the taps. One half fills from a frame while the other is read for the frame before."""

    LATENCY = 2

    def __init__(self, design: Design, banks: int) -> None:
        self._design = design
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(banks),
                "i_half": In(1),
                "i_read": In(1),
                "i_address": In(range(banks * design.bank_span)),
                "o_value": Out(signed(16)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, values = Module(), []
        for write, depth in zip(self.i_writes, self._design.bank_depths, strict=False):
            bank = Ram(m, signed(16), 2 * depth, clocked_read=True)
            bits = Shape.cast(range(depth)).width
            bank.write(Cat(write.half, write.place[:bits]), write.value, write.valid)
            values.append(bank.read(Cat(self.i_half, self.i_address[:bits]), self.i_read))
        number = registered(m, self.i_address[len(self.i_writes[0].place) :])
        m.d.comb += self.o_value.eq(registered(m, select(values, number), strobe(m, self.i_read)))
        return m
