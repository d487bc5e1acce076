"""The controller as the loop's trigger. A thread keeps the port open and a session alive."""

import queue
import termios
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import serial

from ecojet.controller.clock import WRAP
from ecojet.controller.protocol import (
    BAUD,
    FATES_REMEMBERED,
    VERSION,
    Decoder,
    Fault,
    Kind,
    Outcome,
    Output,
    Route,
    encode,
)
from ecojet.controller.session import Fate, Session
from ecojet.controller.setup import settings_of, sort_gates
from ecojet.errors import StationError
from ecojet.station.causes import Cause, Part
from ecojet.station.config import ControllerConfig
from ecojet.station.health import Health
from ecojet.station.triggers import Trigger

HEARTBEAT_S = 0.02  # it also keeps the clock's bounds within 0.2 ms
OFFER_S, REOPEN_S, VOUCHED_S = 0.25, 0.5, 0.5
SILENT_S, BOOT_S = 1.0, 4.0  # opening the port resets an Arduino, whose bootloader then waits a second or two
MAX_EVENTS = 10_000

FAULT_WORDS = {
    Fault.INPUT: "The controller's fault input is open. Check the air and the reject bin.",
    Fault.OVERFLOW: "There were too many parts between the sensor and the gates. Space them out, then clear the fault.",
    Fault.UNCONFIRMED: "A reject did not reach its bin. Look among the good parts, then clear the fault.",
    Fault.REJECT_RUN: "A long run of parts was rejected. Find the cause, then clear the fault.",
    Fault.ENCODER: "Parts are moving, but the encoder is not. Repair it, check the good parts, then clear the fault.",
}
CAUSES = {Outcome.CROWDED: Cause.CROWDED, Outcome.PURGED: Cause.PURGED}


def open_port(path: str | Path) -> serial.Serial:
    try:
        return serial.Serial(str(path), BAUD, timeout=HEARTBEAT_S / 2, write_timeout=0, exclusive=True)
    except (serial.SerialException, OSError, ValueError, termios.error) as error:
        reason = (
            "another program is using it"
            if "exclusively" in str(error)
            else getattr(error.__context__, "strerror", None)
        )
        raise StationError(f"{path}: cannot be opened: {reason or 'it is not a serial port'}") from error


class Controller:
    def __init__(self, config: ControllerConfig, shadow: bool, health: Health) -> None:
        self._config, self._health, self._settings = config, health, settings_of(config, shadow)
        self._routes = {label: Route.FIRST_SORT_GATE + gate for label, gate in sort_gates(config).items()}
        self.gates = {"reject": int(Output.REJECT), "accept": int(Output.ACCEPT)}
        self.gates |= {f"sort {label}": Output.FIRST_SORT_GATE << gate for label, gate in sort_gates(config).items()}
        self._events: queue.SimpleQueue[Trigger | Fate] = queue.SimpleQueue()
        self._on_their_way: deque[tuple[int, int, Part]] = deque()
        """Parts that were told to pass and are not yet at the gate, with their session and tag."""
        self._corrections: deque[Part] = deque()
        self._port: serial.Serial | None = None
        self._session: Session | None = None
        self._vouched_until = 0.0
        self._writing, self._closing = threading.Lock(), threading.Event()
        health.fault("controller", "Connecting to the reject controller.")
        self._thread = threading.Thread(target=self._keep_connected, name="controller", daemon=True)
        self._thread.start()

    def wait(self, timeout_s: float) -> Trigger | Part | None:
        if not self._corrections:
            try:
                event = self._events.get(timeout=timeout_s)
            except queue.Empty:
                event = None
            if isinstance(event, Trigger):
                return event
            self._follow(event)
        return self._corrections.popleft() if self._corrections else None

    def answer(self, trigger: Trigger, part: Part) -> None:
        if trigger.tag:
            session, tag = trigger.tag
            route = self._routes.get(part.label or "", Route.PASS) if part.cause is Cause.PASSED else Route.REJECT
            self._write(encode(Kind.VERDICT, session, tag=tag, route=route))
            if part.cause is Cause.PASSED:
                self._on_their_way.append((session, tag, part))

    def settled(self) -> bool:
        return not (self._on_their_way or self._corrections)

    def vouch(self, healthy: bool) -> None:
        """READY drops unless this is said again and again."""
        self._vouched_until = time.monotonic() + VOUCHED_S if healthy else 0

    @property
    def line_stopped(self) -> bool:
        session = self._session
        return bool(session and session.status and session.status["stopped"])

    def test_fire(self, gate: str) -> None:
        self._command(Kind.TEST_FIRE, outputs=self.gates.get(gate, 0))

    def clear_faults(self) -> None:
        self._command(Kind.CLEAR)

    def close(self) -> None:
        self._command(Kind.HEARTBEAT, stamp=0, healthy=False)
        self._closing.set()
        self._thread.join()

    def _follow(self, fate: Fate | None) -> None:
        """A part counts as passed only if the controller says that it let it through."""
        current = self._session
        while self._on_their_way:
            session, tag, part = self._on_their_way[0]
            if fate and fate.session == session:
                if (age := (fate.tag - tag) % WRAP) >= WRAP // 2:
                    return
                passed = age < FATES_REMEMBERED and fate.passes >> age & 1
                cause = None if passed else Cause.LINK if age else CAUSES.get(fate.outcome, Cause.LINK)  # type: ignore[call-overload]
            elif (current and current.number == session) or not (fate or self._events.empty()):
                return
            else:
                cause = Cause.LINK
            self._on_their_way.popleft()
            if cause:
                self._corrections.append(part._replace(cause=cause))

    def _command(self, kind: Kind, **fields: int) -> None:
        if session := self._session:
            self._write(encode(kind, session.number, **fields))

    def _write(self, frame: bytes) -> None:
        """A frame that does not get through whole rejects its part, which is the safe side."""
        with self._writing, suppress(serial.SerialException, OSError):
            if self._port:
                self._port.write(frame)

    def _keep_connected(self) -> None:
        while not self._closing.is_set():
            try:
                self._port = open_port(self._config.port)
                self._converse(self._port)
            except (StationError, serial.SerialException, OSError) as error:
                reason = error if isinstance(error, StationError) else f"{self._config.port} has gone"
                self._health.fault("controller", f"The reject controller is not connected: {reason}.")
            finally:
                with self._writing, suppress(serial.SerialException, OSError):
                    port, self._port, self._session = self._port, None, None
                    if port:
                        port.close()
            self._closing.wait(REOPEN_S)

    def _converse(self, port: serial.Serial) -> None:
        decoder, silent_at, due = Decoder(), time.monotonic() + BOOT_S, 0.0
        while not self._closing.is_set():
            session = self._session
            if (now := time.monotonic()) >= due:
                if not (session and session.status):
                    session = self._session = Session(self._settings["gap_ticks"])
                    self._command(Kind.CONFIGURE, **self._settings)
                self._command(Kind.HEARTBEAT, stamp=session.stamp(time.monotonic()), healthy=now < self._vouched_until)
                due = now + (HEARTBEAT_S if session.status else OFFER_S)
            received = port.read(port.in_waiting or 1)
            received += port.read(port.in_waiting)
            now = time.monotonic()
            for message in decoder.feed(received):
                if session and message.session == session.number:
                    due, silent_at = min(due, now + HEARTBEAT_S), now + SILENT_S
                    if self._events.qsize() < MAX_EVENTS:  # the parts that are left out count later, as lost
                        for event in session.events(message, now):
                            self._events.put(event)
                    if message.kind == Kind.STATUS:
                        self._show(message.fields["faults"])
                elif session and session.status:
                    self._health.fault("controller", "The reject controller has restarted.")
                    session, self._session, due = None, None, 0
            if decoder.other_version is not None:
                raise StationError(
                    f"it speaks protocol {decoder.other_version}, not {VERSION}; run `ecojet firmware flash`"
                )
            if now > silent_at:
                raise StationError("it does not answer; check the cable, and that `ecojet firmware flash` was run")

    def _show(self, faults: int) -> None:
        self._health.fault("controller", None)
        for fault, words in FAULT_WORDS.items():
            self._health.fault(f"controller {fault.value}", words if faults & fault.value else None)
