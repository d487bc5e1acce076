"""Leaves into scores."""

from enum import Enum
from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet_overlays.gateware.logic import plus_if, registered, strobe
from ecojet_overlays.gateware.memories import Ram, Tables


class Action(Enum):
    NONE = 0
    CLEAR = 1
    """A class's tally to 0, and its score to its bias."""
    VOTE = 2
    """The leaf into its class's tally."""
    COUNT = 3
    """After a group, for each class in turn: its tally is its score's, or competes for the group's weight."""


def order(design: Design) -> Any:
    return data.StructLayout({"action": Action, "label": range(design.capacity.classes), "is_last_class": 1})


class Votes(wiring.Component):
    """Scores are read without a clock, while no order is under way."""

    LATENCY = 4

    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        super().__init__(
            {
                "i_order": In(order(design)),
                "i_leaf": In(tables.row("leaves")),
                "i_label": In(range(design.capacity.classes)),
                "o_score": Out(signed(32)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, capacity, grouped = Module(), self._design.capacity, self._settings.grouped
        tally_shape = signed(min(16 + capacity.trees.bit_length() - 1, 32))
        votes = self.i_order.action == Action.VOTE
        now, value = strobe(m, self.i_order), registered(m, self.i_leaf.value)
        label = registered(m, Mux(votes, self.i_leaf.label, self.i_order.label))
        tallies = Ram(m, tally_shape, capacity.classes, clocked_read=False)
        so_far = tallies.read(label)
        tallies.write(label, Mux(now.action == Action.VOTE, so_far + value, 0), now.action != Action.NONE)

        now, tally = strobe(m, now), registered(m, so_far)
        best, winner = Signal(tally_shape, reset_less=True), Signal.like(label)
        with m.If((now.label == 0) | (tally > best)):
            m.d.sync += [best.eq(tally), winner.eq(now.label)]

        now, tally, group = strobe(m, now), registered(m, tally), Signal(range(capacity.trees))
        clears, counts = now.action == Action.CLEAR, now.action == Action.COUNT
        with m.If(clears):
            m.d.sync += group.eq(0)
        with m.Elif(counts & now.is_last_class):
            m.d.sync += group.eq(group + 1)
        weight = self._tables.in_memory(m, "weights").read(group).weight
        bias = self._tables.in_memory(m, "biases", clocked_read=False).read(now.label).bias
        amount = registered(m, Mux(clears, bias, Mux(grouped, weight, tally)))
        adds = clears | (counts & (~grouped | now.is_last_class))
        label = registered(m, Mux(adds, Mux(counts & grouped, winner, now.label), self.i_label))

        scores = Ram(m, signed(32), capacity.classes, clocked_read=False)
        m.d.comb += self.o_score.eq(scores.read(label))
        scores.write(label, plus_if(amount, registered(m, ~clears), self.o_score), strobe(m, adds))
        return m
