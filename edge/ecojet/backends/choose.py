"""Picking a back end, and proving it against the reference before it gives a verdict."""

import logging
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from ecojet.backends import Backend
from ecojet.backends.fallback import FallbackBackend
from ecojet.backends.native import NativeBackend
from ecojet.backends.reference import NumpyBackend
from ecojet.backends.self_test import prove
from ecojet.errors import BackendError, EcojetError
from ecojet.model.jet_model import JetModel
from ecojet.model.vit_model import RUNTIMES
from ecojet.plugins import host_service

log = logging.getLogger(__name__)


def _fpga(model: JetModel) -> Backend:
    if not find_spec("pynq"):
        raise BackendError("pynq is not installed")
    from ecojet.overlay.board import fpga_backend  # most machines never need the driver

    return fpga_backend(model)


def _sim(model: JetModel) -> Backend:
    return host_service("simulator", "the simulator")(model)


BACKENDS: dict[str, Callable[[JetModel], Backend]] = {"fpga": _fpga, "sim": _sim, "native": NativeBackend}
JET_NAMES = ("auto", *BACKENDS, NumpyBackend.name)
NAMES = (*JET_NAMES, *RUNTIMES)


def choose_backend(model: JetModel, name: str) -> tuple[Backend, str]:
    """The back end, and why it is that one. One that was asked for by name never turns into another."""
    if name not in JET_NAMES:
        raise BackendError(f"there is no back end {name!r} for a jet model; choose from {', '.join(JET_NAMES)}")
    if name == "auto":
        return _fastest(model)
    return NumpyBackend(model) if name == NumpyBackend.name else _proven(model, name), "asked for by name"


def _fastest(model: JetModel) -> tuple[Backend, str]:
    """The CPU is made ready even beside a working FPGA, so that no frame has to wait for that."""
    proven, failures = {}, []
    for name in ("fpga", "native"):
        try:
            proven[name] = _proven(model, name)
        except BackendError as error:
            failures.append(str(error))
    backend = proven.get("native") or NumpyBackend(model)
    if fpga := proven.get("fpga"):
        backend = FallbackBackend(fpga, backend, partial(prove, fpga, model))
    reason = "; ".join(["the fastest that passed its self-test", *failures])
    if backend.name == NumpyBackend.name:
        log.warning("using numpy, which gives the same verdicts far more slowly: %s", "; ".join(failures))
    else:
        fpga_expected = not fpga and find_spec("pynq")
        log.log(logging.WARNING if fpga_expected else logging.INFO, "using %s, %s", backend.name, reason)
    return backend, reason


def _proven(model: JetModel, name: str) -> Backend:
    try:
        backend = BACKENDS[name](model)
        prove(backend, model)
    except EcojetError as error:
        raise BackendError(f"the {name} back end cannot run: {error}") from error
    return backend
