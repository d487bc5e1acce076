"""The handshake, served over Modbus TCP."""

import socket
import socketserver
import threading
from typing import Any

from pyModbusTCP.server import DataBank, ModbusServer

from ecojet.plc.handshake import Coil, Handshake, Result
from ecojet.station.helper import StationLink


class _Bank(DataBank):
    """One lock covers each request, so a block that is read at once belongs to one result. None is a bad address."""

    def __init__(self, handshake: Handshake) -> None:
        super().__init__(virtual_mode=True)
        self.handshake, self.lock = handshake, threading.Lock()

    def _read(self, values: Any, address: int, number: int) -> Any:
        with self.lock:
            part = values()[address : address + number]
        return part if len(part) == number else None

    def get_coils(self, address: int, number: int = 1, srv_info: object = None) -> Any:
        return self._read(lambda: self.handshake.coils, address, number)

    def get_discrete_inputs(self, address: int, number: int = 1, srv_info: object = None) -> Any:
        return self._read(self.handshake.bits, address, number)

    def get_input_registers(self, address: int, number: int = 1, srv_info: object = None) -> Any:
        return self._read(self.handshake.registers, address, number)

    def get_holding_registers(self, address: int, number: int = 1, srv_info: object = None) -> Any:
        return self._read(lambda: [self.handshake.job_wanted], address, number)

    def set_coils(self, address: int, bit_list: list[bool], srv_info: object = None) -> bool | None:
        if address + len(bit_list) > len(Coil):
            return None
        # In one write, the last result is acknowledged before the next part is triggered.
        writes = sorted(enumerate(bit_list, address), key=lambda write: write[0] == Coil.TRIGGER)
        with self.lock:
            for coil, on in writes:
                self.handshake.write_coil(coil, bool(on))
        return True

    def set_holding_registers(self, address: int, word_list: list[int], srv_info: object = None) -> bool | None:
        if address or len(word_list) != 1:
            return None
        self.handshake.job_wanted = word_list[0]
        return True


def main(station: StationLink) -> None:
    host, port, triggers, shadow = station.settings()
    handshake = Handshake(triggers, shadow, station.tell)
    bank = _Bank(handshake)
    # At the default of 5, a burst of other clients would keep the PLC's own connection waiting for a second.
    socketserver.ThreadingTCPServer.request_queue_size = socket.SOMAXCONN
    try:
        ModbusServer(host, port, no_block=True, ipv6=":" in host, data_bank=bank).start()
    except (ModbusServer.Error, OSError) as error:
        station.tell("failed", f"{host}:{port}: {error}")
        return
    for name, *arguments in station.messages():
        with bank.lock:
            if name == "result":
                handshake.on_result(Result(*arguments))
            elif name == "status":
                handshake.on_status(*arguments)
            else:
                handshake.on_job(*arguments)
