"""Files on disk: why one cannot be read, and writing one without risking the earlier one."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ecojet.errors import EcojetError

PathLike = str | os.PathLike[str]

LFS_POINTER = b"version https://git-lfs"


def unreadable_reason(path: Path) -> str | None:
    """The causes that are the same for a photo and for a model."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return "is a folder or a device, not a file"
        with open(path, "rb") as file:
            start = file.read(len(LFS_POINTER))
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if start == LFS_POINTER:
        return "is a Git LFS pointer, not the file itself; run `git lfs pull`"
    return None if start else "is empty (0 bytes)"


def file_signature(path: Path) -> tuple[int, ...] | None:
    """It changes when the file is written or replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_writable(path: PathLike, sparing: Iterable[PathLike] = ()) -> None:
    """Refuse now what `write_atomically` would refuse after minutes of work, and any of the inputs to be spared."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise EcojetError(f"{path}: cannot be written: it is a folder or a device, not a file")
    if target.exists() and any(os.path.exists(each) and target.samefile(each) for each in sparing):
        raise EcojetError(f"{path}: is one of this command's inputs, and would be overwritten; name another file")
    if not target.parent.is_dir():
        raise EcojetError(f"{path}: cannot be written: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise EcojetError(f"{path}: cannot be written: {target.parent} is read-only")


def require_new_folder(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise EcojetError(f"{folder}: is not empty; name a new folder")


def sync_folder(folder: Path) -> None:
    """A rename is durable only once its folder is."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: PathLike, content: bytes) -> None:
    with writing_atomically(path) as file:
        file.write(content)


@contextmanager
def writing_atomically(path: PathLike, private: bool = False) -> Iterator[BinaryIO]:
    """Ctrl-C, a full disk or a power cut leaves the earlier file whole."""
    check_writable(path)
    target = Path(path).resolve()
    partial = target.with_name(f".ecojet-{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if private or target.exists():
                partial.chmod(0o600 if private else target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        raise EcojetError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
