"""What names one build of the gateware."""

import hashlib
from pathlib import Path

import ecojet
from ecojet.overlay.design import Design

_OWN_SOURCES = ("gateware/*.py", "export.py")
_EDGE_SOURCES = ("model/*.py", "overlay/design.py", "overlay/tables.py", "overlay/protocol.py", "backends/reference.py")


def fingerprint(design: Design, *more: object) -> str:
    """Of the sources, which takes a thousandth of the time that elaborating them does."""
    folders = {Path(__file__).parent: _OWN_SOURCES, Path(ecojet.__file__).parent: _EDGE_SOURCES}
    paths = [path for folder, patterns in folders.items() for each in patterns for path in sorted(folder.glob(each))]
    return hashlib.sha256(repr((design, more, [path.read_bytes() for path in paths])).encode()).hexdigest()[:16]


def identity_of(design: Design, *more: object) -> int:
    return int(fingerprint(design, *more)[:8], 16)
