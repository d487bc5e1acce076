"""The wheels that a board needs, fetched once by the host's own pip."""

import hashlib
import logging
import sys
import tempfile
from collections.abc import Collection
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement

from ecojet.backends.library_cache import cache_folder
from ecojet.tools import run_tool
from ecojet_host.deploy.installer.manifest import FROM_THE_IMAGE

log = logging.getLogger(__name__)

# PYNQ 3 is Ubuntu 22.04. The others are held to Debian 11's C library, which any machine with Python 3.10 has.
NEWEST_GLIBC = {"armv7l": 35, "aarch64": 31, "x86_64": 31}
VIT_RUNTIMES = ("onnxruntime", "tflite-runtime")
NEEDS_ONLY_NUMPY = ("tflite-runtime",)


def wheels_for(machine: str, python: str, vit: bool, libraries: Collection[str]) -> list[Path]:
    """`libraries` are those that the image may lack. armv7 has no wheels of them."""
    markers = {"platform_machine": machine, "python_version": python, "extra": "event-runtime"}
    wanted = [
        each
        for each in map(Requirement, requires("ecojet") or ())
        if not each.marker or (vit and each.name in VIT_RUNTIMES and each.marker.evaluate(markers))
    ]
    alone = [*NEEDS_ONLY_NUMPY, *(libraries if machine != "armv7l" else ())]
    resolved = _downloaded(machine, python, [each for each in wanted if each.name not in (*FROM_THE_IMAGE, *alone)])
    wheels = [wheel for wheel in resolved if library_of(wheel) not in FROM_THE_IMAGE]
    return wheels + _downloaded(machine, python, [each for each in wanted if each.name in alone], "--no-deps")


def library_of(wheel: Path) -> str:
    return wheel.name.split("-")[0].lower()


def _downloaded(machine: str, python: str, requirements: list[Requirement], *options: str) -> list[Path]:
    if not requirements:
        return []
    platforms = [
        f"manylinux2014_{machine}",
        *(f"manylinux_2_{n}_{machine}" for n in range(NEWEST_GLIBC[machine], 16, -1)),
    ]
    arguments = [
        *options,
        "--only-binary=:all:",
        f"--python-version={python}",
        *(f"--platform={each}" for each in platforms),
    ]
    arguments += [f"{each.name}{each.specifier}" for each in requirements]
    folder = cache_folder() / "wheels" / hashlib.sha256(" ".join(arguments).encode()).hexdigest()[:16]
    if not folder.exists():
        log.info("fetching wheels for %s and Python %s; they are kept for next time", machine, python)
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            run_tool("pip", [sys.executable, "-m", "pip", "download", "--dest=wheels", *arguments], Path(scratch))
            if not folder.exists():
                Path(scratch, "wheels").rename(folder)
    return sorted(folder.glob("*.whl"))
