"""Compiled libraries on disk."""

import ctypes
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from ecojet.errors import BackendError, EcojetError
from ecojet.files import write_atomically
from ecojet.machine import MACHINE

log = logging.getLogger(__name__)

DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("ECOJET_CACHE") or Path(user_cache, "ecojet")).absolute()


def library_path(kind: str, key: str, machine: str = MACHINE) -> Path:
    return cache_folder() / f"{kind}s" / f"{machine}-{key}.so"


def sealed_library(kind: str, path: Path, build: Callable[[], bytes]) -> bytes:
    """From the cache, or built and kept there. The loader ignores what follows a library, so its digest rides along."""
    if content := _whole(path):
        return content
    content = (library := build()) + hashlib.sha256(library).digest()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, content)
    except (OSError, EcojetError) as error:
        log.warning("the %s cannot be kept (%s); set ECOJET_CACHE to a writable folder", kind, error)
    return content


def cached_library(kind: str, path: Path, build: Callable[[], bytes]) -> ctypes.CDLL:
    if not _whole(path):
        content = sealed_library(kind, path, build)
        if not _whole(path):
            return load_library(kind, content)
    return _open(kind, path)


def load_library(kind: str, library: bytes) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(prefix=kind, suffix=".so") as file:
        file.write(library)
        file.flush()
        return _open(kind, Path(file.name))


def _whole(path: Path) -> bytes | None:
    """Loading a damaged library would crash the process rather than raise."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    return content if hashlib.sha256(content[:-DIGEST_BYTES]).digest() == content[-DIGEST_BYTES:] else None


def _open(kind: str, path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BackendError(f"the {kind} cannot be loaded: {error}") from error
