"""The `fpga` back end: the driver's port on a PYNQ board."""

import fcntl
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ecojet.errors import BackendError
from ecojet.model.jet_model import JetModel
from ecojet.overlay.bitstream import Bitstream, installed_bitstream, overlay_folder
from ecojet.overlay.design import PLL_MHZ
from ecojet.overlay.driver import Accelerator, Bytes, OverlayBackend
from ecojet.overlay.protocol import CORE_CELL, DMA_CELL, MAX_TRANSFER_BYTES, REGISTERS

GRACE_S = 0.02
"""What a transfer may take beyond its own clocks, for a DMA that waits for memory."""
SPIN_S, NAP_S = 0.0005, 0.0001
DMA_CONTROL, DMA_RESET = 0x00, 0x04

_opening = threading.Lock()
_accelerators: "weakref.WeakValueDictionary[int, Accelerator]" = weakref.WeakValueDictionary()


class BusyError(BackendError):
    """Another process has the FPGA."""


def fpga_backend(model: JetModel) -> OverlayBackend:
    """A process has one accelerator, for as long as any of its models uses it."""
    with _opening:
        accelerator = _accelerators.get(os.getpid())
        if accelerator is None:
            installed_bitstream()  # the likeliest cause, found before the seconds that importing pynq takes
            accelerator = _accelerators[os.getpid()] = Accelerator(Board(installed_bitstream))
    return OverlayBackend(accelerator, model)


@contextmanager
def _through_pynq(failure: str) -> Iterator[None]:
    """pynq and the layers under it raise errors of every type."""
    try:
        yield
    except BackendError:
        raise
    except Exception as error:
        raise BackendError(f"{failure} ({' '.join(str(error).split()) or type(error).__name__})") from error


class Board:
    def __init__(self, find_bitstream: Callable[[], Bitstream]) -> None:
        if os.geteuid():
            raise BackendError("the FPGA needs root; run with sudo")
        os.environ.setdefault("XILINX_XRT", "/usr")  # pynq finds no board without it, and sudo drops it
        with _through_pynq("pynq cannot be imported"):
            import pynq
        with _through_pynq("pynq finds no board"):
            self._device = pynq.Device.active_device
        self._pynq, self._find_bitstream = pynq, find_bitstream
        self._dma: Any = None
        self.clock_mhz = 0.0
        self._claim()

    def _claim(self) -> None:
        """Flashing the FPGA under another process would take it from a running line."""
        with _through_pynq(f"{overlay_folder()} cannot be used"):
            overlay_folder().mkdir(parents=True, exist_ok=True)
            folder = os.open(overlay_folder(), os.O_RDONLY)
        weakref.finalize(self, os.close, folder)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError("another process is using the FPGA") from None

    def power_up(self) -> None:
        bitstream, pynq = self._find_bitstream(), self._pynq
        self._dma = None
        with _through_pynq(f"{bitstream.path} cannot be flashed"):
            pynq.PL.reset()  # or it may use its notes on an earlier file of this name
            self._overlay = pynq.Overlay(str(bitstream.path), device=self._device)
            # A load copies the clock's divisors, which Vivado may have worked out for another PLL.
            wanted_mhz = PLL_MHZ / math.ceil(PLL_MHZ / bitstream.timed_mhz - 0.001)
            if not math.isclose(pynq.Clocks.fclk0_mhz, wanted_mhz, rel_tol=0.001):
                pynq.Clocks.fclk0_mhz = wanted_mhz
            self.clock_mhz = float(pynq.Clocks.fclk0_mhz)
            if self.clock_mhz > 1.001 * bitstream.timed_mhz:
                raise BackendError(f"the FPGA runs at {self.clock_mhz:g} MHz, above its {bitstream.timed_mhz:g}")
            self._core, self._dma = getattr(self._overlay, CORE_CELL), getattr(self._overlay, DMA_CELL)
        if self.read(REGISTERS["identity"].offset) != bitstream.identity:
            raise BackendError(f"what is in the FPGA is not {bitstream.path}")
        if self._dma.buffer_max_size < MAX_TRANSFER_BYTES:
            raise BackendError(f"the overlay's DMA moves only {self._dma.buffer_max_size} bytes; build it again")

    def read(self, offset: int) -> int:
        with _through_pynq("a register cannot be read"):
            return int(self._core.read(offset))

    def write(self, offset: int, value: int) -> None:
        with _through_pynq("a register cannot be written"):
            self._core.write(offset, value)

    def allocate(self, size: int) -> Bytes:
        """Uncached: pynq flushes all of a cached buffer for each transfer, however small the frame."""
        with _through_pynq(f"there are not {size:,} bytes of contiguous memory for the DMA"):
            return self._pynq.allocate((size,), np.uint8, target=self._device)

    def start(self, packet: Bytes, answer: Bytes | None) -> None:
        with _through_pynq("the DMA did not start"):
            self._channels = [self._dma.sendchannel]
            if answer is not None:
                self._channels.insert(0, self._dma.recvchannel)
                self._dma.recvchannel.transfer(answer)
            self._dma.sendchannel.transfer(packet)

    def finish(self, clocks: int) -> int:
        """pynq's own wait has no time limit, so it is called only once there is nothing to wait for."""
        started, limit_s = time.monotonic(), GRACE_S + clocks / self.clock_mhz / 1e6
        with _through_pynq("the DMA failed"):
            for channel in self._channels:
                while True:
                    waited_s = time.monotonic() - started  # before the look, so that being descheduled is no hang
                    if channel.idle:
                        break
                    if any(each.error for each in self._channels):
                        raise BackendError("the DMA reported an error")
                    if waited_s > limit_s:
                        raise BackendError(f"the DMA did not finish within {1000 * limit_s:.0f} ms")
                    if waited_s > SPIN_S:
                        time.sleep(NAP_S)
                channel.wait()
            return int(self._channels[0].transferred)

    def abort(self) -> None:
        with suppress(BackendError), _through_pynq("the DMA cannot be reset"):
            self._dma.write(DMA_CONTROL, DMA_RESET)
