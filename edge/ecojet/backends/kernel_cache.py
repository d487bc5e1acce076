"""A model's kernel, from the cache. A miss goes to the host's compiler, if that is installed."""

import ctypes
import logging
from pathlib import Path

from ecojet.backends.kernel_abi import KernelSpec
from ecojet.backends.library_cache import cached_library, library_path
from ecojet.errors import BackendError
from ecojet.plugins import MissingExtraError, host_service

log = logging.getLogger(__name__)


def kernel_path(spec: KernelSpec) -> Path:
    return library_path("kernel", spec.key)


def load_kernel(spec: KernelSpec) -> ctypes.CDLL:
    path = kernel_path(spec)

    def compiled() -> bytes:
        try:
            compile_kernel = host_service("kernel_compiler", "compiling one")
        except MissingExtraError as error:
            raise BackendError(f"there is no kernel for this model in {path.parent}, and {error}") from error
        log.info("compiling a kernel for this model; it is kept for next time")
        return compile_kernel(spec)

    return cached_library("kernel", path, compiled)
