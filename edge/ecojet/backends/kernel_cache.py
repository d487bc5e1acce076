"""Compiled kernels on disk. A miss goes to the host's compiler, if that is installed."""

import ctypes
import hashlib
import logging
import os
import platform
import tempfile
from pathlib import Path

from ecojet.backends.kernel_abi import KernelSpec
from ecojet.errors import BackendError, EcojetError
from ecojet.files import write_atomically
from ecojet.plugins import MissingExtraError, host_service

log = logging.getLogger(__name__)

DIGEST_BYTES = hashlib.sha256().digest_size


def kernel_path(spec: KernelSpec) -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("ECOJET_CACHE") or Path(user_cache, "ecojet"))
    return folder.absolute() / "kernels" / f"{platform.machine()}-{spec.key}.so"


def load_kernel(spec: KernelSpec) -> ctypes.CDLL:
    path = kernel_path(spec)
    if _is_whole(path):
        return _open(path)
    try:
        compile_kernel = host_service("kernel_compiler", "compiling one")
    except MissingExtraError as error:
        raise BackendError(f"there is no kernel for this model in {path.parent}, and {error}") from error
    log.info("compiling a kernel for this model; it is kept for next time")
    library = compile_kernel(spec)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The loader ignores what follows the library, so its digest can ride along.
        write_atomically(path, library + hashlib.sha256(library).digest())
    except (OSError, EcojetError) as error:
        log.warning("the kernel cannot be kept (%s); set ECOJET_CACHE to a writable folder", error)
        with tempfile.NamedTemporaryFile(prefix=spec.key, suffix=".so") as file:
            file.write(library)
            file.flush()
            return _open(Path(file.name))
    return _open(path)


def _is_whole(path: Path) -> bool:
    """Loading a damaged library would crash the process rather than raise."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-DIGEST_BYTES]).digest() == content[-DIGEST_BYTES:]


def _open(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BackendError(f"the kernel cannot be loaded: {error}") from error
