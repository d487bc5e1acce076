"""Finding the photos, or the recordings, in a folder that has one subfolder a class."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ecojet.errors import DatasetError, FrameError
from ecojet.files import PathLike

MAX_PHOTOS = 200_000
MAX_NESTING = 32
ERRORS_SHOWN = 20
GOOD_NAMES = ("good", "ok", "pass")
SPLITS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".gif", ".webp"}
    # Listed so that they are refused by name, rather than passed over like notes.
    | {".heic", ".heif", ".avif", ".jp2", ".jxl", ".dng"}
)
SYSTEM_FOLDERS = frozenset({"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"})


class Kind(NamedTuple):
    noun: str
    accepts: Callable[[str], bool]


PHOTOS = Kind("photos", lambda path: os.path.splitext(path)[1].lower() in PHOTO_SUFFIXES)


@dataclass(frozen=True)
class LabelledFiles:
    folder: Path
    paths: list[Path]
    labels: list[str]
    in_subfolders: bool
    """Otherwise the folder is itself the one class."""


def name_key(name: str) -> str:
    """Names that differ only in case, or in how an accent is encoded, mean the same class."""
    return unicodedata.normalize("NFC", name).casefold()


def find_labelled(folder: PathLike, split: str, kind: Kind = PHOTOS) -> LabelledFiles:
    """Every file with its class. Where the folder holds train/ and test/, `split` says which is meant."""
    root = _choose_split(Path(folder), split)
    subfolders, loose = _entries(root, kind)
    if loose and subfolders:
        raise DatasetError(f"{loose[0]}: lies beside the class folders, so it has no class; move it into one or away")
    paths: list[Path] = []
    labels: list[str] = []
    for subfolder in subfolders or [root]:
        photos = find_files(subfolder, kind, MAX_PHOTOS - len(paths))
        if not photos:
            problem = f"this class has no {kind.noun}; add some or remove it" if subfolders else f"holds no {kind.noun}"
            raise DatasetError(f"{subfolder}: {problem}")
        paths += photos
        labels += [unicodedata.normalize("NFC", Path(os.path.abspath(subfolder)).name)] * len(photos)
    return LabelledFiles(root, paths, labels, bool(subfolders))


def find_files(folder: Path, kind: Kind = PHOTOS, limit: int = MAX_PHOTOS) -> list[Path]:
    """Those in a folder and below it, in name order."""
    photos = []
    for photo in _walk(folder, kind, set(), 0):
        photos.append(photo)
        if len(photos) > limit:
            raise DatasetError(f"{folder}: brings the {kind.noun} past the limit of {MAX_PHOTOS:,}")
    return photos


def raise_for_bad_files(errors: Sequence[FrameError], kind: Kind = PHOTOS) -> None:
    """Names them together. Leaving a photo out instead would bias the model or its figures unseen."""
    if len(errors) == 1:
        raise DatasetError(str(errors[0]))
    if errors:
        lines = [f"{len(errors)} {kind.noun} cannot be used; replace or remove them:", *map(str, errors[:ERRORS_SHOWN])]
        raise DatasetError("\n  ".join(lines + ["..."] * (len(errors) > ERRORS_SHOWN)))


def _choose_split(root: Path, split: str) -> Path:
    subfolders = {name_key(path.name): path for path in _entries(root)[0]}
    present = {kind: [subfolders[name] for name in names if name in subfolders] for kind, names in SPLITS.items()}
    splits = [path for paths in present.values() for path in paths]
    # One folder called "test" or "valid" among others is a class, unless it holds classes itself.
    if not (all(present.values()) or any(_entries(path)[0] for path in splits)):
        return root
    if not present[split]:
        raise DatasetError(f"{root}: holds {splits[0].name}/ but no {split}/; name the folder that holds the classes")
    return present[split][0]


def _walk(folder: Path, kind: Kind, seen: set[Path], depth: int) -> Iterator[Path]:
    if depth > MAX_NESTING:
        raise DatasetError(f"{folder}: is nested deeper than the limit of {MAX_NESTING} folders")
    real = folder.resolve()
    if real in seen:  # a link back into the tree
        return
    seen.add(real)
    subfolders, photos = _entries(folder, kind)
    yield from photos
    for subfolder in subfolders:
        yield from _walk(subfolder, kind, seen, depth + 1)


def _entries(folder: Path, kind: Kind = PHOTOS) -> tuple[list[Path], list[Path]]:
    """Subfolders and photos, less what operating systems and people leave among them."""
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError as error:
        raise DatasetError(f"{folder}: cannot be read as a folder: {error.strerror}") from error
    subfolders, photos = [], []
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.is_dir():
            if entry.name.lower() not in SYSTEM_FOLDERS:
                subfolders.append(Path(entry.path))
        elif kind.accepts(entry.path):
            photos.append(Path(entry.path))
    return subfolders, photos
