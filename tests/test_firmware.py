"""The real binary in simavr, in simulated time, with the test playing the station."""

import os
import subprocess
import threading
import tty

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avr_chip import ENCODER_A, ENCODER_B, AvrChip, built
from ecojet.controller import protocol
from ecojet.controller.protocol import FIELDS, Decoder, Fault, Input, Kind, Mode, Outcome, Output, Route, encode
from helpers import ecojet

SAMPLE_US = 10
MS = 1000 // protocol.TICK_US
SETTINGS = {**dict.fromkeys(FIELDS[Kind.CONFIGURE], 0), "gate": 20 * MS, "pulse": 2 * MS, "longest_part": 3 * MS}
SETTINGS |= {"gap_ticks": 2 * MS, "debounce_ticks": 2, "camera_ticks": 4}
DEBOUNCE_US = SETTINGS["debounce_ticks"] * protocol.TICK_US


class Rig:
    def __init__(self, settle=True, **settings):
        self.chip, self.decoder, self.session = AvrChip(SAMPLE_US), Decoder(), 7
        self.outputs, self.messages, self.now_us = [], [], 0
        self.routes = lambda tag: Route.PASS
        self.healthy, self.beating, self.encoder = Input.HEALTHY, True, lambda us: 0
        self.to_send = b""
        self.run(2)
        if settle is not None:
            self.send(Kind.CONFIGURE, **SETTINGS | settings)
            self.run(30 + settings.get("gate", 0) // MS if settle else 5)

    def send(self, kind, **fields):
        self.to_send += encode(kind, self.session, **fields)

    def run(self, ms, parts_us=(), length_us=1000, pin=Input.SENSOR):
        """Parts' times are from now. Each PART is answered within half a millisecond."""
        times = np.arange(0, int(ms * 1000), SAMPLE_US)
        inputs = np.zeros(len(times), np.uint8) | np.uint8(self.healthy) | np.uint8(self.encoder(self.now_us + times))
        for at in parts_us:
            inputs[at // SAMPLE_US : (at + length_us) // SAMPLE_US] |= int(pin)
        for piece in np.array_split(inputs, max(1, len(inputs) // 50)):
            if self.beating and self.now_us // 20_000 != (self.now_us + len(piece) * SAMPLE_US) // 20_000:
                self.send(Kind.HEARTBEAT, stamp=1, healthy=True)
            outputs, sent = self.chip.run(piece, self.to_send)
            self.outputs.append(outputs)
            self.to_send, self.now_us = b"", self.now_us + len(piece) * SAMPLE_US
            for message in self.decoder.feed(sent):
                self.messages.append(message)
                if message.kind == Kind.PART and (route := self.routes(message.fields["tag"])):
                    self.send(Kind.VERDICT, tag=message.fields["tag"], route=route)

    def level(self, output, since_us=0):
        return (np.concatenate(self.outputs)[since_us // SAMPLE_US :] & int(output)) > 0

    def rises_us(self, output, since_us):
        return (np.flatnonzero(np.diff(self.level(output, since_us).astype(int)) > 0) + 1) * SAMPLE_US

    def heard(self, kind, field):
        return [message.fields[field] for message in self.messages if message.kind == kind]

    def state(self):
        """Its faults, after checking that READY says the same."""
        self.run(25)
        faults = self.heard(Kind.STATUS, "faults")[-1]
        assert self.level(Output.READY)[-1] == (faults == 0)
        return faults


def test_400_parts_a_second_with_100_on_their_way_are_gated_within_100_us(rng):
    rig, count = Rig(gate=250 * MS), 400
    passes, start = rng.random(count) < 0.5, rig.now_us
    rig.routes = lambda tag: Route.PASS if passes[tag] else Route.REJECT
    parts_us = 1000 + 2500 * np.arange(count) + SAMPLE_US * rng.integers(0, 20, count)
    rig.run(1300, parts_us)
    due_us = parts_us + DEBOUNCE_US + 250_000
    errors_us = np.concatenate(
        [rig.rises_us(Output.ACCEPT, start) - due_us[passes], rig.rises_us(Output.REJECT, start) - due_us[~passes]]
    )
    print(f"gate error: {errors_us.min()} to {errors_us.max()} us")
    assert np.abs(errors_us).max() <= 100
    assert np.abs(rig.rises_us(Output.CAMERA, start) - parts_us - DEBOUNCE_US).max() <= 150
    assert np.array_equal(rig.level(Output.CAMERA), rig.level(Output.STROBE))
    assert (rig.heard(Kind.PART, "tag"), rig.decoder.damaged, rig.state()) == (list(range(count)), 0, 0)


@pytest.mark.parametrize("quadrature", [False, True])
def test_an_encoder_gates_within_a_count_as_the_belt_changes_speed(quadrature):
    def lines(us):  # from 2,000 to 10,000 counts a second
        return (0.006 * us + 80 * np.sin(us / 20_000)) / (1 + quadrature)

    def counts(us):
        return np.floor(lines(us) * 2) if quadrature else np.floor(lines(us) - 0.5)

    rig = Rig(False, mode=Mode.ENCODER | Mode.QUADRATURE * quadrature, gate=300, pulse=6, longest_part=40)
    rig.encoder = lambda us: ENCODER_A * (lines(us) % 1 < 0.5) + ENCODER_B * ((lines(us) - 0.25) % 1 < 0.5)
    rig.routes = lambda tag: Route.REJECT
    rig.run(100)
    start, parts_us = rig.now_us, 1000 + 5000 * np.arange(60)
    rig.run(450, parts_us)
    travelled = counts(start + rig.rises_us(Output.REJECT, start)) - counts(start + parts_us + DEBOUNCE_US)
    print(f"counts to the gate: {travelled.min()} to {travelled.max()}")
    assert np.abs(travelled - 300).max() <= 1


def test_a_verdict_that_is_missing_late_damaged_repeated_or_anothers_rejects():
    rig = Rig()
    rig.routes, start = lambda tag: None, rig.now_us

    def passing(tag, session=rig.session):
        return encode(Kind.VERDICT, session, tag=tag, route=Route.PASS)

    rig.to_send = passing(0)  # before its part
    rig.run(2)
    rig.run(19, [0, 3000, 6000, 9000, 12_000, 15_000])
    rig.to_send = passing(1)[:-3] + b"\0\0\xc0" + passing(2, session=8) + passing(3 + 256)
    rig.to_send += encode(Kind.VERDICT, rig.session, tag=4, route=Route.REJECT) + passing(4) + passing(5)
    rig.run(2.5)
    rig.to_send += passing(0)  # after its gate
    rig.run(25)
    assert rig.heard(Kind.FATE, "outcome") == [Outcome.UNANSWERED] * 4 + [Outcome.REJECTED, Outcome.PASSED]
    assert (len(rig.rises_us(Output.REJECT, start)), len(rig.rises_us(Output.ACCEPT, start))) == (5, 1)


def test_until_it_is_configured_and_the_belt_is_cleared_everything_is_rejected():
    rig = Rig(settle=None)
    rig.run(120, [1000])
    assert rig.state() & Fault.UNCONFIGURED
    rig.send(Kind.CONFIGURE, **SETTINGS)
    rig.run(22)
    assert rig.level(Output.REJECT).all()
    assert (rig.state(), rig.level(Output.REJECT)[-1]) == (0, False)


def test_a_new_session_forgets_the_old_ones_verdicts():
    rig = Rig()
    rig.run(5, [0])
    start, rig.session = rig.now_us, 8
    rig.send(Kind.CONFIGURE, **SETTINGS)
    rig.routes = lambda tag: None
    rig.run(15, [10_000])
    rig.to_send += encode(Kind.VERDICT, 7, tag=0, route=Route.PASS)
    rig.run(30)
    assert not rig.level(Output.ACCEPT, start).any()


def test_bounces_are_no_parts_and_parts_that_touch_are_rejected():
    rig = Rig()
    rig.run(5, range(0, 4000, 200), length_us=60)
    assert rig.heard(Kind.PART, "tag") == []
    rig.run(40, [0, 1500, 6000])
    rig.run(40, [0], length_us=4000)
    assert rig.heard(Kind.FATE, "outcome") == [Outcome.CROWDED, Outcome.CROWDED, Outcome.PASSED, Outcome.CROWDED]
    assert len(rig.rises_us(Output.ACCEPT, 0)) == 1


def test_sort_gates_fire_for_their_own_passing_parts():
    rig = Rig(sort_0=25 * MS, sort_1=30 * MS, sort_2=35 * MS)
    routes = [Route.FIRST_SORT_GATE + 2, Route.PASS, Route.FIRST_SORT_GATE, Route.REJECT, Route.FIRST_SORT_GATE + 1]
    rig.routes, start = routes.__getitem__, rig.now_us
    rig.run(60, 4000 * np.arange(5))
    fired = [(rig.rises_us(Output.FIRST_SORT_GATE << gate, start) // 1000).tolist() for gate in range(3)]
    assert fired == [[8 + 25], [16 + 30], [0 + 35]]


def test_an_overflow_rejects_the_untracked_parts_and_latches():
    rig = Rig(gate=400 * MS)
    start, parts_us = rig.now_us, 2500 * np.arange(protocol.RING_PARTS + 3)
    rig.run(760, parts_us)
    assert rig.level(Output.REJECT, start)[(parts_us[-3:] + 401_000) // SAMPLE_US].all()
    assert (rig.state(), rig.heard(Kind.STATUS, "untracked")[-1]) == (Fault.OVERFLOW, 3)
    rig.send(Kind.CLEAR)
    assert rig.state() == 0


def test_ready_drops_on_a_run_of_rejects_the_fault_input_and_a_silent_station():
    rig = Rig(reject_run=3)
    rig.routes = lambda tag: Route.PASS if tag == 2 else Route.REJECT
    rig.run(40, 3000 * np.arange(5))
    assert rig.state() == 0
    rig.run(25, [0])
    assert rig.state() == Fault.REJECT_RUN
    rig.send(Kind.CLEAR)
    rig.healthy = 0
    assert rig.state() == Fault.INPUT
    rig.healthy, rig.beating = Input.HEALTHY, False
    rig.run(protocol.HEARTBEAT_LOST_MS + protocol.IDLE_STATUS_MS)
    assert rig.state() == Fault.STATION


def test_each_reject_must_be_confirmed():
    rig = Rig(confirm=30 * MS)
    rig.routes = lambda tag: Route.REJECT
    rig.run(23, [0])
    rig.run(10, [0, 3000], pin=Input.CONFIRM)  # the second has no reject to stand for
    assert rig.state() == 0
    rig.run(35, [0])
    assert rig.state() == Fault.UNCONFIRMED


def test_parts_that_move_while_the_encoder_stands_are_rejected():
    rig = Rig(False, mode=Mode.ENCODER)
    rig.run(protocol.STOPPED_AFTER_MS + 100, [0, 5000])
    assert (rig.state(), rig.level(Output.REJECT)[-1]) == (Fault.ENCODER, True)


def test_in_shadow_nothing_is_ejected():
    rig = Rig(False, mode=Mode.SHADOW, reject_run=1)
    rig.routes, start = lambda tag: [None, Route.REJECT, Route.REJECT][tag], rig.now_us
    rig.run(40, [0, 4000, 5500])
    assert (rig.level(Output.REJECT, start).any(), rig.level(Output.ACCEPT, start).all(), rig.state()) == (
        False,
        True,
        0,
    )


def test_a_gate_is_test_fired_only_while_the_line_is_stopped():
    rig = Rig()
    start = rig.now_us
    for wait_ms in (0, protocol.STOPPED_AFTER_MS):
        rig.run(wait_ms + 1)
        assert not rig.level(Output.FIRST_SORT_GATE, start).any()
        rig.send(Kind.TEST_FIRE, outputs=Output.FIRST_SORT_GATE)
    rig.run(150)
    assert rig.level(Output.FIRST_SORT_GATE, start).sum() * SAMPLE_US == pytest.approx(95_000, abs=5100)


def test_the_watchdog_restarts_a_controller_whose_tick_has_died():
    rig = Rig()
    rig.chip.memory[0x6F] = 0  # TIMSK1
    rig.run(250)
    assert (rig.messages[-1].session, rig.level(Output.REJECT)[-1]) == (0, True)


def test_noise_on_the_wire_passes_nothing_and_leaves_it_working(rng):
    rig = Rig()
    rig.routes, start = lambda tag: None, rig.now_us
    for tag in range(60):
        damaged = bytearray(encode(Kind.VERDICT, rig.session, tag=tag, route=Route.PASS))
        damaged[rng.integers(1, len(damaged) - 1)] ^= 1 << rng.integers(8)
        rig.run(2, [0])
        rig.to_send += rng.choice([0xC0, 0xDB, 0xDC, *range(9)], rng.integers(30)).astype(np.uint8).tobytes() + damaged
        rig.to_send += rng.bytes(300 * (tag % 20 == 0))
        rig.run(3)
    rig.run(25)
    assert not rig.level(Output.ACCEPT, start).any()
    rig.routes = lambda tag: Route.PASS
    rig.run(25, [0])
    assert rig.heard(Kind.FATE, "outcome") == [Outcome.UNANSWERED] * 60 + [Outcome.PASSED]


@given(st.data())
def test_the_decoder_finds_each_whole_frame_among_noise_however_it_is_cut(data):
    wire, sent = b"", []
    for kind in data.draw(st.lists(st.sampled_from(Kind), max_size=4)):
        values = st.sampled_from([0, 1, 0xC0, 0xDB, 0xDC, 0xDD])
        sent.append((kind, 0xC0DBDCDD, {name: data.draw(values) for name in FIELDS[kind]}))
        wire += data.draw(st.binary(max_size=200)) + encode(kind, sent[-1][1], **sent[-1][2])
    cut, decoder = data.draw(st.integers(0, len(wire))), Decoder()
    assert decoder.feed(wire[:cut]) + decoder.feed(wire[cut:]) == sent


def test_build_writes_intel_hex_that_fits_the_chip(tmp_path):
    assert ecojet("firmware", "build", cwd=tmp_path).returncode == 0
    size = subprocess.run(["avr-size", "ecojet-controller.hex"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert 2000 < int(size.split()[-3]) < 30_720
    assert "apt install gcc-avr" in ecojet("firmware", "build", cwd=tmp_path, env={"PATH": ""}).stderr


def play_bootloader(port, flash):
    """As much of STK500 as avrdude asks of an Arduino."""
    argument_bytes = {0x41: 1, 0x42: 20, 0x45: 5, 0x55: 2, 0x56: 4, 0x64: 3, 0x74: 3}
    address = command = 0
    while command != 0x51:
        command = port.read(1)[0]
        arguments, reply = port.read(argument_bytes.get(command, 0)), b""
        size = int.from_bytes(arguments[:2], "big")
        if command == 0x55:
            address = 2 * int.from_bytes(arguments, "little")
        elif command == 0x64:
            flash[address : address + size] = port.read(size)
        else:
            reply = {0x41: b"\4", 0x56: b"\0", 0x74: flash[address : address + size], 0x75: b"\x1e\x95\x0f"}.get(
                command, b""
            )
        port.read(1)
        os.write(port.fileno(), b"\x14" + reply + b"\x10")


def test_flash_writes_the_firmware_through_avrdude(tmp_path):
    (master, slave), flash = os.openpty(), bytearray(2**15)
    tty.setraw(slave)
    with open(master, "rb") as port:
        bootloader = threading.Thread(target=play_bootloader, args=[port, flash], daemon=True)
        bootloader.start()
        done = ecojet("firmware", "flash", os.ttyname(slave), timeout=60)
        os.close(slave)
    assert done.returncode == 0, done.stderr
    (tmp_path / "elf").write_bytes(built()[1])
    subprocess.run(["avr-objcopy", "-O", "binary", "-R", ".eeprom", "elf", "bin"], cwd=tmp_path, check=True)
    assert flash.startswith((tmp_path / "bin").read_bytes())


def test_flash_refuses_what_is_no_serial_port(tmp_path):
    (tmp_path / "file").touch()
    for name, words in (("file", "not a serial port"), ("missing", "No such file")):
        done = ecojet("firmware", "flash", tmp_path / name)
        assert (done.returncode, words in done.stderr) == (1, True), done.stderr
