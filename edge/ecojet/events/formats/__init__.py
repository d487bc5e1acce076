"""A reader for each kind of recording. Each yields pieces of bounded size, in the file's order."""

from importlib import import_module
from typing import Any

from ecojet.errors import FrameError

PIECE_EVENTS = 2**18


def decoder(library: str) -> Any:
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        raise FrameError(
            f'needs {error.name} to be read: pip install ".[event-runtime]" in the ecojet folder. '
            "32-bit ARM has none, so there use a copy made on a PC with `ecojet convert FILE -o FILE.npz`"
        ) from error
