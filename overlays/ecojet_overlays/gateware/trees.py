"""The trees, a pipeline stage for each level: one tree enters and one leaf leaves every clock."""

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet_overlays.gateware.logic import delayed, registered, strobe, wire_up
from ecojet_overlays.gateware.memories import Tables, TapMemory, tap_write

FETCH_CLOCKS = 2
LEVEL_CLOCKS = FETCH_CLOCKS + TapMemory.LATENCY + 1


def walk_latency(design: Design) -> int:
    return design.capacity.depth * LEVEL_CLOCKS + FETCH_CLOCKS


class TreeWalker(wiring.Component):
    def __init__(self, design: Design, tables: Tables) -> None:
        self._design, self._tables = design, tables
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(len(design.bank_depths)),
                "i_half": In(1),
                "i_walks": In(1),
                "i_tree": In(range(design.capacity.trees)),
                "o_leaf": Out(tables.row("leaves")),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, walks, path = Module(), self.i_walks, self.i_tree
        for level in range(self._design.capacity.depth):
            branch = registered(m, self._tables.in_memory(m, f"branches_{level}").read(path, walks))
            m.submodules[f"taps_{level}"] = taps = TapMemory(self._design, len(self.i_writes))
            wire_up(m, taps.i_writes, self.i_writes)
            walks = strobe(m, walks, FETCH_CLOCKS)
            m.d.comb += [taps.i_half.eq(self.i_half), taps.i_read.eq(walks), taps.i_address.eq(branch.tap)]
            goes_right = registered(m, taps.o_value >= delayed(m, branch.threshold, TapMemory.LATENCY))
            walks, path = strobe(m, walks, TapMemory.LATENCY + 1), Cat(goes_right, delayed(m, path, LEVEL_CLOCKS))
        m.d.comb += self.o_leaf.eq(registered(m, self._tables.in_memory(m, "leaves").read(path, walks)))
        return m
