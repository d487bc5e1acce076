"""The gateware as text, and the identity that names one build of it."""

import hashlib
from pathlib import Path

import ecojet
from ecojet.overlay.design import Design

PACKAGE = Path(__file__).parent
MODULE_NAME = "ecojet_core"
_GENERATED_FROM = (
    "model/*.py",
    "overlay/design.py",
    "overlay/tables.py",
    "overlay/protocol.py",
    "backends/reference.py",
)


def fingerprint(design: Design, *more: object) -> str:
    """Of the sources, which takes a thousandth of the time that elaborating them does."""
    sources = sorted(PACKAGE.glob("gateware/*.py"))
    sources += [path for pattern in _GENERATED_FROM for path in sorted(Path(ecojet.__file__).parent.glob(pattern))]
    return hashlib.sha256(repr((design, more, [path.read_bytes() for path in sources])).encode()).hexdigest()[:16]


def identity_of(design: Design, *more: object) -> int:
    return int(fingerprint(design, *more)[:8], 16)


def verilog(design: Design, identity: int) -> str:
    from amaranth.back.verilog import convert  # only a miss of the simulator's cache needs Amaranth

    from ecojet_overlays.gateware.top import Top

    top = Top(design, identity)
    return convert(top, name=MODULE_NAME, ports=list(top.ports.values()), emit_src=False)
