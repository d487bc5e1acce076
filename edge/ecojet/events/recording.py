"""Any recording, as pieces of bounded size or as a whole."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecojet.errors import FrameError
from ecojet.events import MAX_TIME_US, MAX_WINDOW_EVENTS, Events, Size, joined, least_and_most
from ecojet.events.formats import PIECE_EVENTS, arrays, nmnist, prophesee, streams, text
from ecojet.files import PathLike, unreadable_reason, writing_atomically

TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
READERS: dict[str, Callable[[Path], Iterator[Events]]] = {
    ".bin": nmnist.read_bin,
    ".raw": prophesee.read_raw,
    ".dat": prophesee.read_dat,
    ".aedat4": streams.read_aedat,
    ".aedat": streams.read_aedat,
    ".es": streams.read_event_stream,
    ".h5": arrays.read_hdf5,
    ".hdf5": arrays.read_hdf5,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    **dict.fromkeys(TEXT_SUFFIXES, text.read_text),
}
# N-MNIST, DVS128, DAVIS240, ATIS, DVXplorer Lite, GenX320, DAVIS346, Gen3 and DVXplorer, Gen4 and IMX636
SENSORS = ((34, 34), (128, 128), (240, 180), (304, 240), (320, 240), (320, 320), (346, 260), (640, 480), (1280, 720))
LEAST_FILL = 0.75


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(path)[1].lower()


def read_pieces(path: PathLike) -> Iterator[Events]:
    """Each is in order of time, and all but the last hold `PIECE_EVENTS` or more. Errors name the file."""
    gathered, count = list[Events](), 0
    for piece in _decoded(Path(path)):
        if count >= PIECE_EVENTS and len(piece):
            yield joined(gathered).in_order()
            gathered, count = [], 0
        if len(piece) or not gathered:
            gathered.append(piece)
            count += len(piece)
    yield joined(gathered).in_order()


def _decoded(path: Path) -> Iterator[Events]:
    try:
        if reason := unreadable_reason(path):
            raise FrameError(reason)
        if suffix_of(path) not in READERS:
            raise FrameError(f"is not an event recording; those end in {', '.join(READERS)}")
        for piece in READERS[suffix_of(path)](path):
            if max(map(abs, least_and_most(piece.t))) > MAX_TIME_US:
                raise FrameError("has a time that is too large to be one")
            yield piece
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error
    except (GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # decoders raise many types on a damaged file, and Rust's panic is no Exception
        raise FrameError(f"{path}: is damaged or cut short ({error!s:.200})") from error


def read_events(path: PathLike) -> Events:
    """A whole recording, in order of time."""
    pieces, count = [], 0
    for piece in read_pieces(path):
        pieces.append(piece)
        if (count := count + len(piece)) > MAX_WINDOW_EVENTS:
            raise FrameError(f"{path}: has more than the limit of {MAX_WINDOW_EVENTS:,} events for one clip")
    return joined(pieces).in_order()


def likely_sensor(extent: Size) -> Size:
    """For events that do not state theirs: the smallest common sensor that they fill most of."""
    for width, height in SENSORS:
        if LEAST_FILL * width <= extent.width <= width and LEAST_FILL * height <= extent.height <= height:
            return Size(width, height)
    return extent


@dataclass(frozen=True)
class Summary:
    width: int
    height: int
    size_stated: bool
    events: int
    on_events: int
    t_first_us: int | None
    t_last_us: int | None


def summarise(path: PathLike) -> Summary:
    events = on_events = 0
    extent, sensor, times = Size(1, 1), None, list[int]()
    for piece in read_pieces(path):
        events, on_events = events + len(piece), on_events + int(np.count_nonzero(piece.on))
        extent, sensor = Size(*map(max, extent, piece.extent)), piece.sensor
        times += piece.t[:1].tolist() + piece.t[-1:].tolist()
    size = sensor or likely_sensor(extent)
    return Summary(*size, bool(sensor), events, on_events, min(times, default=None), max(times, default=None))


def convert(source: PathLike, target: PathLike) -> int:
    """To an .npz, which every machine reads. Gives the number of events."""
    count = summarise(source).events
    with writing_atomically(target) as file:
        arrays.write_npz(file, read_pieces(source), count)
    return count


def save_events(events: Events, path: PathLike) -> None:
    with writing_atomically(path) as file:
        arrays.write_npz(file, [events], len(events))
