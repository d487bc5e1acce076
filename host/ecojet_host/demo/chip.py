"""The controller's own C, compiled for this machine."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from ecojet.backends.library_cache import load_library
from ecojet_firmware.build import build_for_belt

Pins = NDArray[np.uint8]
"""The protocol's Input or Output bits, for each tick."""
SENT_BYTES = 2**16


class HostChip:
    def __init__(self) -> None:
        self._code, self._sent = build_for_belt(), ctypes.create_string_buffer(SENT_BYTES)
        self.reset()

    def reset(self) -> None:
        """A fresh copy of the library has its variables as at power-on."""
        self._library = load_library("firmware", self._code)

    def run(self, inputs: Pins, received: bytes) -> tuple[Pins, bytes]:
        """The ticks, and then the station's bytes. Gives the outputs, and the bytes for the station."""
        outputs = np.empty_like(inputs)
        count = self._library.run(
            len(inputs), inputs.ctypes, outputs.ctypes, received, len(received), self._sent, SENT_BYTES
        )
        return outputs, ctypes.string_at(self._sent, count)
