"""Labelled recordings: in a subfolder for each class, or long ones with a table of spans beside them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ecojet.errors import DatasetError
from ecojet.events import Events
from ecojet.events.formats.text import holds_events
from ecojet.events.recording import READERS, TEXT_SUFFIXES, read_events, suffix_of
from ecojet.events.spans import read_spans
from ecojet.events.windows import Window, clips_of, named_events, windows_at
from ecojet.files import PathLike
from ecojet.frames.folders import PHOTOS, Kind, LabelledFiles, find_files, find_labelled

TABLE_ENDINGS = (".csv", ".CSV", ".labels.csv", "_labels.csv")


class Clip(NamedTuple):
    name: str
    label: str
    events: Events


def _is_recording(path: str) -> bool:
    if path.endswith(TABLE_ENDINGS[2:]):
        return False
    return holds_events(Path(path)) if suffix_of(path) in TEXT_SUFFIXES else suffix_of(path) in READERS


RECORDINGS = Kind("recordings", _is_recording)


def holds_recordings(folder: Path) -> bool:
    """Tables and arrays may lie among photos, so a folder with a photo in each class is one of photos."""
    try:
        find_labelled(folder, "train")
    except DatasetError:
        return len(find_files(folder, RECORDINGS)) > len(find_files(folder, PHOTOS))
    return False


def table_of(recording: Path) -> Path | None:
    names = (start + ending for start in (recording.stem, recording.name) for ending in TABLE_ENDINGS)
    beside = (recording.with_name(name) for name in names if name != recording.name)
    return next((path for path in beside if path.is_file() and not _is_recording(str(path))), None)


def find_recordings(folder: PathLike, split: str) -> LabelledFiles:
    """A table overrides its recording's folder. Once one has, the others' folders may well be no classes."""
    files = find_labelled(folder, split, RECORDINGS)
    has_table = {path: bool(table_of(path)) for path in files.paths}
    with_tables = {label for path, label in zip(files.paths, files.labels, strict=True) if has_table[path]}
    for path, label in zip(files.paths, files.labels, strict=True):
        if label in with_tables and not has_table[path]:
            raise DatasetError(f"{path}: has no {path.stem}.csv of start,end,label, as others beside it have")
    return files


def labelled_clips(path: Path, label: str, lengths_us: tuple[int, int] | None) -> Iterator[Clip]:
    """With no table, the recording is cut as `clips_of` would with those lengths, or else is one clip."""
    if table := table_of(path):
        spans = read_spans(table, path)
        for index, window in enumerate(windows_at(path, (span[:2] for span in spans))):
            yield _clip(path, spans[index].label, window)
    else:
        yield from (
            _clip(path, label, each) for each in (clips_of(path, *lengths_us) if lengths_us else [read_events(path)])
        )


def _clip(path: Path, label: str, part: Window | Events) -> Clip:
    name, events = named_events(path, part)
    return Clip(name, label, events)
