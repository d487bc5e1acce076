"""Takes a frame from its taps to its result, while the next frame's pixels go by."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ecojet.overlay.design import Design
from ecojet.overlay.protocol import RESULT_HEAD, Fault
from ecojet_overlays.gateware.envelopes import Envelopes
from ecojet_overlays.gateware.intake import Ticket
from ecojet_overlays.gateware.logic import count, credits, registered, select, strobe, wire_up
from ecojet_overlays.gateware.memories import Tables, tap_write
from ecojet_overlays.gateware.network import Network
from ecojet_overlays.gateware.raster import FRAMES_IN_FLIGHT
from ecojet_overlays.gateware.trees import TreeWalker, walk_latency
from ecojet_overlays.gateware.votes import Action, Votes, order

Word = data.StructLayout({"data": 32, "last": 1})
ANOMALY_CLASS = 1
SEND_CLOCKS = 2
"""So many words may still come after `i_room` falls."""


class Judge(wiring.Component):
    def __init__(self, design: Design, tables: Tables, settings: Any) -> None:
        self._design, self._tables, self._settings = design, tables, settings
        super().__init__(
            {
                "i_writes": In(tap_write(design)).array(len(design.bank_depths)),
                "i_taps_done": In(1),
                "i_tickets": In(stream.Signature(Ticket)),
                "i_checksum": In(32),
                "o_freed": Out(1),
                "i_room": In(1),
                "o_sends": Out(1),
                "o_word": Out(Word),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, design, settings = Module(), self._design, self._settings
        m.submodules.walker = walker = TreeWalker(design, self._tables)
        m.submodules.votes = votes = Votes(design, self._tables, settings)
        m.submodules.envelopes = envelopes = Envelopes(design, self._tables)
        half, now, ends = Signal(), Signal(order(design)), Signal()
        network = Network(design, self._tables, settings) if design.capacity.units else None
        readers: list[Any] = [walker, envelopes, network]
        for reader in filter(None, readers):
            wire_up(m, reader.i_writes, self.i_writes)
            m.d.comb += reader.i_half.eq(half)

        label, tree, in_group = Signal.like(now.label), Signal.like(walker.i_tree), Signal.like(walker.i_tree)
        is_last_class, ends_group = label == settings.last_class, in_group == settings.last_in_group
        m.d.comb += [
            now.label.eq(label),
            now.is_last_class.eq(is_last_class),
            walker.i_walks.eq(now.action == Action.VOTE),
            walker.i_tree.eq(tree),
            votes.i_order.eq(strobe(m, now, walk_latency(design))),
            votes.i_leaf.eq(walker.o_leaf),
            votes.i_label.eq(label),
        ]
        has_taps = credits(m, FRAMES_IN_FLIGHT, self.i_taps_done, envelopes.i_start)
        has_scores = credits(m, 1, strobe(m, ends, walk_latency(design) + Votes.LATENCY), self.o_freed)

        all_done, added = has_scores & envelopes.o_done, 0
        if network:
            m.submodules.network = network
            m.d.comb += [network.i_start.eq(envelopes.i_start), network.i_label.eq(label)]
            wiring.connect(m, network.rebuilding, envelopes.rebuilding)
            all_done, added = all_done & network.o_done, network.o_score

        ticket, head_word = self.i_tickets.payload, Signal(range(len(RESULT_HEAD)))
        faults = Mux(ticket.short, int(Fault.SHORT), 0) | Mux(ticket.long, int(Fault.LONG), 0)
        head = {"serial": ticket.serial, "model": self.i_checksum, "faults": faults}
        word = Signal(data.StructLayout({"valid": 1, "is_score": 1, "ends": 1, "data": 32}))

        with m.FSM():
            with m.State("clear"):
                m.d.comb += now.action.eq(Action.CLEAR)
                count(m, label, is_last_class)
                with m.If(is_last_class):
                    m.next = "await taps"
            with m.State("await taps"), m.If(has_taps):
                m.d.comb += envelopes.i_start.eq(1)
                m.next = "vote"
            with m.State("vote"):
                m.d.comb += now.action.eq(Action.VOTE)
                count(m, tree, tree == settings.last_tree)
                count(m, in_group, ends_group)
                with m.If(ends_group):
                    m.next = "count"
            with m.State("count"):
                m.d.comb += now.action.eq(Action.COUNT)
                count(m, label, is_last_class)
                with m.If(is_last_class & tree.any()):
                    m.next = "vote"
                with m.Elif(is_last_class):
                    m.d.comb += ends.eq(1)
                    m.next = "await scores"
            with m.State("await scores"), m.If(all_done):
                m.d.comb += self.o_freed.eq(1)
                m.d.sync += half.eq(~half)
                m.next = "send head"
            with m.State("send head"), m.If(self.i_room & self.i_tickets.valid):
                m.d.comb += [word.valid.eq(1), word.data.eq(select([head[name] for name in RESULT_HEAD], head_word))]
                count(m, head_word, head_word == len(RESULT_HEAD) - 1)
                with m.If(head_word == len(RESULT_HEAD) - 1):
                    m.next = "send scores"
            with m.State("send scores"), m.If(self.i_room):
                m.d.comb += [word.valid.eq(1), word.is_score.eq(1)]
                count(m, label, is_last_class)
                with m.If(is_last_class):
                    m.next = "send excess"
            with m.State("send excess"), m.If(self.i_room):
                m.d.comb += [word.valid.eq(1), word.ends.eq(1), word.data.eq(envelopes.o_familiarity)]
                m.next = "clear"

        # A model with an anomaly envelope has no votes.
        excess = Mux(registered(m, label == ANOMALY_CLASS), envelopes.o_anomaly, 0)
        score = registered(m, votes.o_score + (excess | added))
        word = strobe(m, word, SEND_CLOCKS)
        m.d.comb += [
            self.o_sends.eq(word.valid),
            self.o_word.data.eq(Mux(word.is_score, score, word.data)),
            self.o_word.last.eq(word.ends & ticket.last),
            self.i_tickets.ready.eq(word.ends),
        ]
        return m
