"""Compiled libraries on disk."""

import ctypes
import hashlib
import logging
import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

from ecojet.errors import BackendError, EcojetError
from ecojet.files import write_atomically

log = logging.getLogger(__name__)

DIGEST_BYTES = hashlib.sha256().digest_size


def library_path(kind: str, key: str) -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("ECOJET_CACHE") or Path(user_cache, "ecojet"))
    return folder.absolute() / f"{kind}s" / f"{platform.machine()}-{key}.so"


def cached_library(kind: str, path: Path, build: Callable[[], bytes]) -> ctypes.CDLL:
    if _is_whole(path):
        return _open(kind, path)
    library = build()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The loader ignores what follows the library, so its digest can ride along.
        write_atomically(path, library + hashlib.sha256(library).digest())
    except (OSError, EcojetError) as error:
        log.warning("the %s cannot be kept (%s); set ECOJET_CACHE to a writable folder", kind, error)
        return load_library(kind, library)
    return _open(kind, path)


def load_library(kind: str, library: bytes) -> ctypes.CDLL:
    with tempfile.NamedTemporaryFile(prefix=kind, suffix=".so") as file:
        file.write(library)
        file.flush()
        return _open(kind, Path(file.name))


def _is_whole(path: Path) -> bool:
    """Loading a damaged library would crash the process rather than raise."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-DIGEST_BYTES]).digest() == content[-DIGEST_BYTES:]


def _open(kind: str, path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BackendError(f"the {kind} cannot be loaded: {error}") from error
