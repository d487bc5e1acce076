"""Files of named arrays: .npy, .npz and HDF5. Events are one table, or four columns in one group."""

import math
import posixpath
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ecojet.errors import FrameError
from ecojet.events import Events, Size
from ecojet.events.columns import Reader, named_layout
from ecojet.events.formats import PIECE_EVENTS, decoder

MAX_ARRAYS, MAX_ROW_BYTES = 1000, 256
MAX_UNSLICED_BYTES = 2**29
COLUMNS = {"t": np.int64, "x": np.uint16, "y": np.uint16, "p": np.bool_}


def read_npy(path: Path) -> Iterator[Events]:
    return _events_among({"events": np.load(path, "r")}, {})


def read_npz(path: Path) -> Iterator[Events]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist()[:MAX_ARRAYS] if name.endswith(".npy")]
        yield from _events_among({name.removesuffix(".npy"): _Member(archive.open(name)) for name in names}, {})


def read_hdf5(path: Path) -> Iterator[Events]:
    h5py, arrays = decoder("h5py"), {}
    decoder("hdf5plugin")  # DSEC and others are compressed with Blosc

    def visit(name: str, entry: Any) -> bool | None:
        if isinstance(entry, h5py.Dataset) and not (entry.external or entry.is_virtual or entry.shape is None):
            arrays[name] = entry
        return len(arrays) >= MAX_ARRAYS or None

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(visit)
        if "CD/events" in arrays and arrays["CD/events"].compression == "unknown":
            raise FrameError("is compressed with Prophesee's ECF, which is not read; export it as .raw or .dat")
        yield from _events_among(arrays, file.attrs)


def write_npz(file: IO[bytes], pieces: Iterable[Events], count: int) -> None:
    """One table of `count` events, written piece by piece, with the sensor's size if that is known."""
    record, sensor = np.dtype(list(COLUMNS.items())), None
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("events.npy", "w", force_zip64=True) as member:
            npy.write_array_header_1_0(member, {"descr": record.descr, "fortran_order": False, "shape": (count,)})
            for piece in pieces:
                member.write(np.rec.fromarrays((piece.t, piece.x, piece.y, piece.on), dtype=record).tobytes())
                sensor = piece.sensor
        for name, side in sensor._asdict().items() if sensor else ():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.int32(side))


class _Member:
    """An array in a zip, which can be sliced only from front to back. numpy would unpack all of it."""

    def __init__(self, stream: IO[bytes]) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(stream)
        self._stream, self._whole = stream, None

    def __getitem__(self, rows: Any) -> Any:
        if self.shape and not self._by_column:
            return self._read((len(range(self.shape[0])[rows]), *self.shape[1:]))
        self._whole = self._read(self.shape[::-1]).T if self._whole is None else self._whole
        return self._whole[rows]

    def _read(self, shape: tuple[int, ...]) -> Any:
        size = math.prod(shape) * self.dtype.itemsize
        if size > MAX_UNSLICED_BYTES:
            raise FrameError(f"holds over {MAX_UNSLICED_BYTES >> 20} MiB in Fortran order; save it in C order")
        return np.frombuffer(self._stream.read(size), self.dtype).reshape(shape)


def _events_among(arrays: Mapping[str, Any], attributes: Mapping[str, Any]) -> Iterator[Events]:
    facts = {name: array[()] for name, array in arrays.items() if not array.shape and array.dtype.kind in "iuf"}
    facts = {**{name: attributes[name] for name in (*Size._fields, "geometry") if name in attributes}, **facts}
    if isinstance(geometry := facts.get("geometry"), (str, bytes)):
        facts["width"], facts["height"] = geometry.split("x") if isinstance(geometry, str) else geometry.split(b"x")
    reader = Reader(Size(int(facts["width"]), int(facts["height"])) if facts.keys() >= set(Size._fields) else None)
    found = _tables(arrays)
    if len(found) != 1:
        problem = "several sets of events" if found else "no events: no table, and no columns, of t, x, y and p"
        raise FrameError(f"holds {problem} (it has {', '.join(arrays) or 'nothing':.200})")
    table = found[0]
    lengths = {each.shape[0] for each in table.values()} if isinstance(table, dict) else {table.shape[0]}
    if len(lengths) > 1:
        raise FrameError("has columns of different lengths")
    for start in range(0, lengths.pop() or 1, PIECE_EVENTS):
        rows = slice(start, start + PIECE_EVENTS)
        piece = {name: each[rows] for name, each in table.items()} if isinstance(table, dict) else table[rows]
        events = reader.read(piece)
        yield Events(events.t + int(facts.get("t_offset", 0)), events.x, events.y, events.on, events.sensor)


def _tables(arrays: Mapping[str, Any]) -> list[Any]:
    found, groups = [], dict[str, dict[str, Any]]()
    for name, array in arrays.items():
        if array.dtype.itemsize > MAX_ROW_BYTES:
            continue
        if len(array.shape) == 1 and not array.dtype.names:
            groups.setdefault(posixpath.dirname(name), {})[posixpath.basename(name)] = array
        elif array.shape[1:] == (4,) or (len(array.shape) == 1 and _names_events(array.dtype.names)):
            found.append(array)
    for group in groups.values():
        if _names_events(tuple(group)):
            found.append({key: group[key] for key in named_layout(tuple(group)).keys})
    return found


def _names_events(names: tuple[str, ...]) -> bool:
    with suppress(FrameError):
        return bool(named_layout(names))
    return False
