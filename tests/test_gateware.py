"""The compiled gateware against the reference, and under everything that its streams can do to it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from ecojet import BackendError, Model
from ecojet.backends.reference import NumpyBackend
from ecojet.model.capacity import STOCK
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.model.taps import POOL_KINDS, TAP, TapKind, is_point, pooled_jet_limit
from ecojet.overlay.design import Design
from ecojet.overlay.driver import Accelerator
from ecojet.overlay.exercise import exercise, made_up_model
from ecojet.overlay.packing import header
from ecojet.overlay.program import Program
from ecojet.overlay.protocol import REGISTERS, RESULT_HEAD, Fault, Packet, Status
from ecojet_overlays.sim.machine import Machine
from ecojet_overlays.sim.stopwatch import simulate_timing
from ecojet_overlays.timing import estimate_timing
from random_models import model_within, random_model
from small_designs import EIGHT_LANES, ONE_LANE, TWO_LANES

DESIGNS = {"stock": Design(), "1 lane": ONE_LANE, "2 lanes": TWO_LANES, "8 lanes": EIGHT_LANES}
every_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


def whole_frame(width, height, channels=1, binning=1, cells=8):
    cell_width = -(-width // binning // cells // 4) * 4
    frame = FrameFormat(width, height, channels)
    return Geometry(frame, Box(0, 0, width, height), binning, cell_width, -(-height // binning // cells))


@every_design
def test_random_models_one_after_another_under_random_stalls(design):
    machine = Machine(design)
    accelerator = Accelerator(machine)
    assert accelerator.design == design
    ragged = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        model, frames = model_within(rng, design.capacity)
        frames = [frames[index] for index in rng.permutation(len(frames))[: max(2, 100_000 // frames[0].nbytes)]]
        machine.stall(*rng.choice([0, 0, 0.3, 0.8], 2), seed)
        assert accelerator.run(Program(model, design), frames) == NumpyBackend(model).run_many(frames), seed
        ragged += model.geometry.width % design.lanes > 0
    assert ragged >= 10 or design.lanes == 1


@every_design
def test_every_table_filled_to_its_capacity(design):
    assert exercise(Accelerator(Machine(design))) == (12 if design.capacity.rebuilding_units else 8)


@pytest.mark.parametrize("steps", [(0, 0, 5, 5), (1, 1, 5, 5), (1, 0, 0, 5), (0, 1, 5, 0), (0, 0, 0, 0)])
def test_the_extremes_of_the_widest_jets_do_not_overflow(steps, rng):
    geometry = whole_frame(256, 512 if steps == (0, 0, 5, 5) else 24, 3)
    jets = tuple(Jet.fitted(plane, *steps, pooled_jet_limit(geometry)) for plane in range(3))
    model, frames = random_model(rng, geometry, jets=jets, depth=5)
    frames = [np.full(geometry.frame.shape, colour, np.uint8) for colour in ((255, 0, 255), (0, 255, 0), (0, 0, 255))]
    frames += [np.where(np.indices(geometry.frame.shape).sum(axis=0) // 3 % 2, 255, 0).astype(np.uint8)]
    assert Model(model, "sim").classify_many(frames) == Model(model, "numpy").classify_many(frames)


def test_every_point_tap_in_the_last_column(rng):
    """The lanes wait for the samplers, and the verdict waits for both."""
    model, frames = model_within(rng, STOCK, points=True, anomaly=False)
    taps, points = model.taps.copy(), is_point(model.taps)
    assert points.sum() > 20
    taps["x"][points], taps["y"][points] = model.geometry.width - 1, model.geometry.height - 1
    model = replace(model, taps=taps)
    assert Model(model, "sim").classify_many(frames[:4]) == Model(model, "numpy").classify_many(frames[:4])


class Bench:
    """Raw packets, which the driver would never send."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.model, self.frames = random_model(
            self.rng, whole_frame(37, 14, 3, 2, 4), points=True, jets=(Jet(0, 1, 0, 1, 2), Jet(2, 0, 1, 2, 0)), depth=3
        )
        self.program, self.machine = Program(self.model, EIGHT_LANES), Machine(EIGHT_LANES)
        self.rows = NumpyBackend(self.model).run_many(self.frames)
        self.machine.stall(0.2, 0.5, seed)
        self.load()

    def load(self):
        self.exchange(self.program.packet.view(np.uint8))
        assert self.status() == Status.LOADED

    def packet(self, count, serial=7):
        packet = self.rng.integers(0, 256, 8 + count * self.program.frame_bytes, np.uint8)
        self.program.write_frames(packet, header(Packet.FRAMES, count, serial), self.frames[:count])
        return packet

    def exchange(self, packet, results=0):
        """Each result as its serial number, its faults and its row."""
        answer = np.zeros((results + 1) * self.program.result_bytes, np.uint8)
        self.machine.start(packet, answer if results else None)
        received = self.machine.finish(100_000)
        words = answer[:received].view(np.int32).reshape(-1, self.program.result_bytes // 4)
        return [(row[0], row[2], row[len(RESULT_HEAD) :]) for row in words.tolist()]

    def status(self):
        return [self.machine.read(REGISTERS["status"].offset) for _ in range(20)][-1]

    def assert_working(self):
        assert self.exchange(self.packet(3), 3) == [(7 + index, 0, self.rows[index]) for index in range(3)]
        assert self.status() == Status.LOADED


def test_a_transfer_cut_at_any_beat_is_flagged_short():
    bench = Bench()
    beats = bench.program.frame_bytes // 8
    for kept in (1, 2, beats - 1, beats, beats + 1, 2 * beats, 3 * beats - 1):
        *whole, cut = bench.exchange(bench.packet(3)[: 8 + 8 * kept], 3)
        assert whole == [(7 + index, 0, bench.rows[index]) for index in range((kept - 1) // beats)]
        assert cut[:2] == (7 + len(whole), Fault.SHORT)
        bench.assert_working()


@pytest.mark.parametrize("extra_beats", [1, 2, 1000])
def test_a_long_transfer_is_flagged_and_its_tail_is_never_a_packet(extra_beats):
    bench = Bench()
    tail = np.resize(bench.packet(1), 8 * extra_beats)
    assert bench.exchange(np.concatenate([bench.packet(2), tail]), 2) == [
        (7, 0, bench.rows[0]),
        (8, Fault.LONG, bench.rows[1]),
    ]
    bench.assert_working()


@pytest.mark.parametrize("by_pin", [True, False], ids=["aresetn", "control register"])
def test_a_reset_at_any_moment_leaves_nothing_behind(by_pin):
    bench = Bench()
    for packet in (bench.packet(4), bench.program.packet.view(np.uint8)):
        for beats in bench.rng.integers(1, len(packet) // 8, 12):
            bench.machine.start(np.zeros(0, np.uint8), np.zeros(4096, np.uint8) if beats % 2 else None)
            bench.machine.send(packet[: 8 * beats], ends_packet=False)
            bench.machine.run(int(bench.rng.integers(1, 2 * beats + 100)))
            if by_pin:
                bench.machine.power_up()
            else:
                bench.machine.abort()
                bench.machine.write(REGISTERS["control"].offset, 1)
            assert bench.status() == 0
            bench.load()
            bench.assert_working()


def test_a_model_waits_for_the_frames_before_it():
    old, new = Bench(0), Bench(1)
    answer = np.zeros(4 * old.program.result_bytes, np.uint8)
    old.machine.send(old.packet(3))
    old.machine.run(100_000)
    old.machine.start(new.program.packet.view(np.uint8), answer)
    received = old.machine.finish(100_000)
    assert answer[:received].view(np.int32).reshape(3, -1)[:, len(RESULT_HEAD) :].tolist() == old.rows[:3]
    new.machine = old.machine
    new.assert_working()


def test_a_damaged_model_is_refused_and_so_are_frames_until_a_whole_one():
    bench = Bench()
    packet = bench.program.packet.view(np.uint8)
    damaged = [packet[:-8], packet[:16], np.concatenate([packet, packet[8:16]])]
    for place in bench.rng.integers(4, len(packet), 30):
        damaged.append(packet.copy())
        damaged[-1][place] ^= 1 << int(bench.rng.integers(8))
    for each in damaged:
        bench.exchange(each)
        assert bench.status() == Status.REFUSED
    bench.exchange(bench.packet(1))
    assert bench.status() == Status.REFUSED
    bench.load()
    bench.assert_working()


def test_noise_on_the_stream_is_refused():
    bench = Bench()
    noise = [bench.rng.integers(0, 256, 8 * beats, np.uint8) for beats in bench.rng.integers(1, 200, 50)]
    for packet in (*noise, bench.packet(1)[:8], np.concatenate([bench.packet(0), noise[0]])):
        bench.exchange(packet)
        assert bench.status() == Status.LOADED | Status.REFUSED
    bench.assert_working()


def test_serial_numbers_wrap():
    bench = Bench()
    accelerator = Accelerator(bench.machine)
    accelerator._serial = 2**32 - 2
    assert accelerator.run(bench.program, bench.frames[:4]) == bench.rows[:4]
    assert accelerator.run(bench.program, []) == []
    assert bench.machine.read(REGISTERS["frames"].offset) == 4


@every_design
def test_the_estimate_of_clocks_follows_the_gateware(design):
    for seed in range(12):
        model = model_within(np.random.default_rng(seed), replace(design.capacity, binning=2))[0]
        estimated, simulated = estimate_timing(model, design)[0], simulate_timing(model, design)
        assert estimated.clocks_per_frame == pytest.approx(simulated.clocks_per_frame, rel=0.05), seed
        assert estimated.latency_clocks == pytest.approx(simulated.latency_clocks, abs=20 + 64 // design.lanes), seed
        assert estimated.swap_clocks == pytest.approx(simulated.swap_clocks, abs=4), seed


def test_the_fullest_model_swaps_in_time():
    assert simulate_timing(made_up_model(STOCK, 1, 1, 0), Design()).swap_clocks <= 100_000


def test_512_trees_answer_in_time_when_every_late_pool_is_tapped():
    """At the paper's frame size, with as many taps as there can be on the cells that the last row completes."""
    model, geometry = made_up_model(replace(STOCK, point_taps=0, bounds=64), 1, 1, 0), whole_frame(161, 46)
    late = [
        (jet, kind, level, x, geometry.grid(level)[1] - 1, 16 * (kind == TapKind.SUM))
        for level in range(geometry.levels)
        for jet, kind, x in product(range(STOCK.jets), POOL_KINDS, range(geometry.grid(level)[0]))
    ]
    taps = np.array(late, TAP)
    nodes, bounds = model.forest.nodes.copy(), model.familiarity.bounds.copy()
    nodes["tap"], bounds["tap"] = np.minimum(nodes["tap"], 0), 0
    forest, familiarity = replace(model.forest, nodes=nodes), replace(model.familiarity, bounds=bounds)
    parts = {"forest": forest, "familiarity": familiarity}
    network = replace(model.network, weights=model.network.weights[:, : len(taps)])
    timing = simulate_timing(replace(model, geometry=geometry, taps=taps, network=network, **parts), Design())
    assert timing.clocks_per_frame <= 2000
    assert timing.latency_clocks <= 1000, timing


def test_a_model_too_large_for_the_stock_overlay_is_simulated_on_its_own(rng, caplog):
    caplog.set_level("INFO")
    geometry = whole_frame(21, 9, cells=2)
    model, frames = random_model(rng, geometry, jets=(Jet(0, 2, 0, 0, 1),), depth=2)
    assert Model(model, "sim").classify_many(frames) == Model(model, "numpy").classify_many(frames)
    assert "sized for this model" in caplog.text


def test_without_verilator_sim_says_what_to_install(rng, monkeypatch):
    monkeypatch.setenv("PATH", "")
    model = random_model(rng, whole_frame(9, 9, cells=1), jets=(Jet(0, 3, 0, 0, 0),))[0]
    with pytest.raises(BackendError, match="apt install verilator"):
        Model(model, "sim")
