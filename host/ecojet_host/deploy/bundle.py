"""One file with all that a board needs: the runtime, its wheels, the models and their kernels, and the installer."""

import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

import ecojet
from ecojet.backends.kernel_abi import KernelSpec
from ecojet.backends.library_cache import library_path, sealed_library
from ecojet.errors import EcojetError
from ecojet.files import unreadable_reason
from ecojet.frames.folders import PHOTOS
from ecojet.model.file import Definition, model_checksum, read_model
from ecojet.model.jet_model import JetModel
from ecojet.overlay.bitstream import CURRENT, read_bitstream
from ecojet.proof import ANSWERS, PHOTOS_FILE, answers
from ecojet_host.deploy import installer
from ecojet_host.deploy.installer.manifest import (
    FROM_THE_IMAGE,
    MODEL,
    NAME,
    OVERLAY,
    REFERENCE,
    Manifest,
    Part,
    digest_of,
)
from ecojet_host.deploy.station_parts import MODEL_FILE, Files, StationParts
from ecojet_host.deploy.wheels import library_of, wheels_for
from ecojet_host.kernels.compiler import compile_kernel

TOP = "ecojet-bundle"
FIRMWARE = "firmware"
REFERENCE_PHOTOS, REFERENCE_BYTES = 12, 8 * 2**20
SHARED_WITH_INSTALLER = ("errors.py", "files.py", "machine.py", "service.py")
INSTALLER_START = """\
import sys
if sys.version_info < (3, 10):
    sys.exit("ecojet: needs Python 3.10 or later, and this is " + sys.version.split()[0])
from ecojet_host.deploy.installer.main import main
main()
"""


@dataclass(frozen=True)
class Target:
    machine: str
    pythons: Sequence[str]
    libraries: Collection[str] = tuple(FROM_THE_IMAGE)
    """Those that its image may lack."""


@dataclass
class Bundle:
    machine: str
    contents: dict[str, Files] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)
    checksums: list[str] = field(default_factory=list)
    wants_fpga: bool = False

    def add(self, name: str, files: Files, python: str | None = None, library: str | None = None) -> None:
        digests = {
            file: digest_of(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
            for file, content in files.items()
        }
        self.contents[name], self.parts[name] = files, Part(digests, python, library)

    def write(self, file: IO[bytes], without: Collection[str] = ()) -> None:
        """As a .tar.gz, less the parts with those digests."""
        manifest = Manifest(self.machine, self.parts, self.checksums, self.wants_fpga)
        members: Files = {"install": installer_program(), NAME: manifest.as_json()}
        for name, files in self.contents.items():
            if self.parts[name].digest not in without:
                members |= {f"{name}/{path}": content for path, content in files.items()}
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
            for name, content in members.items():
                entry = tarfile.TarInfo(f"{TOP}/{name}")
                entry.mode = 0o755 if name == "install" else 0o600 if name.endswith("station.toml") else 0o644
                entry.size = content.stat().st_size if isinstance(content, Path) else len(content)
                with open(content, "rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
                    archive.addfile(entry, stream)


def make_bundle(
    target: Target, models: dict[int, Path], station: StationParts | None, overlay: Path | None, firmware: Path | None
) -> Bundle:
    definitions = {job: read_model(path) for job, path in models.items()}
    has_jets = [isinstance(each, JetModel) for each in definitions.values()]
    wants_fpga = any(has_jets) and (not station or station.config.backend in ("auto", "fpga"))
    bundle = Bundle(target.machine, checksums=list(map(model_checksum, definitions.values())), wants_fpga=wants_fpga)
    if overlay:
        bit = read_bitstream(overlay).path
        bundle.add(OVERLAY, {CURRENT: bit, Path(CURRENT).with_suffix(".hwh").name: bit.with_suffix(".hwh")})
    if firmware:
        if reason := unreadable_reason(firmware):
            raise EcojetError(f"{firmware}: {reason}")
        bundle.add(FIRMWARE, {"ecojet-controller.hex": firmware})
    for name, files in station.parts.items() if station else ():
        bundle.add(name, files)
    photos = _reference_photos(station.parts.get("source", {})) if station else []
    if photos:
        np.savez(content := io.BytesIO(), *photos)
        bundle.add(REFERENCE, {PHOTOS_FILE: content.getvalue()})
    for job, definition in definitions.items():
        expected = json.dumps(answers(definition, "numpy", photos)[0]).encode()
        bundle.add(f"{MODEL}{job}", {MODEL_FILE: models[job], ANSWERS: expected, **_kernel(definition, target.machine)})
    package = Path(ecojet.__file__).parent
    sources = (path for path in sorted(package.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    bundle.add("runtime", {f"lib/{path.relative_to(package.parent)}": path for path in sources})
    for python in target.pythons:
        wheels = wheels_for(target.machine, python, not all(has_jets), target.libraries)
        for library in (None, *target.libraries):
            files = {each.name: each for each in wheels if library == _optional(library_of(each))}
            if files:
                bundle.add(f"{library or 'wheels'}-{python}", files, python, library)
    return bundle


def _optional(library: str) -> str | None:
    return library if library in FROM_THE_IMAGE else None


def _kernel(definition: Definition, machine: str) -> Files:
    if not isinstance(definition, JetModel):
        return {}
    spec = KernelSpec.of(definition)
    path = library_path("kernel", spec.key, machine)
    return {f"kernels/{path.name}": sealed_library("kernel", path, lambda: compile_kernel(spec, machine))}


def _reference_photos(source: Files) -> list[np.ndarray]:
    """Decoded here, as JPEG decoders can differ."""
    paths = [path for path in source.values() if isinstance(path, Path) and PHOTOS.accepts(str(path))]
    photos, room = [], REFERENCE_BYTES
    for path in paths[:: max(len(paths) // REFERENCE_PHOTOS, 1)][:REFERENCE_PHOTOS]:
        try:
            photo = ecojet.read_photo(path)
        except ecojet.FrameError:
            continue  # the station will reject it, and say so
        if (room := room - photo.nbytes) >= 0:
            photos.append(photo)
    return photos


def installer_program() -> bytes:
    """A zip that Python runs. Its packages are left empty, so that nothing imports numpy."""
    own, edge = Path(installer.__file__).parent, Path(ecojet.__file__).parent
    members = {f"ecojet_host/deploy/installer/{path.name}": path.read_bytes() for path in sorted(own.glob("*.py"))}
    members |= {f"ecojet/{name}": (edge / name).read_bytes() for name in SHARED_WITH_INSTALLER}
    members |= {f"{package}/__init__.py": b"" for package in ("ecojet", "ecojet_host", "ecojet_host/deploy")}
    program = io.BytesIO()
    program.write(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(program, "w") as archive:
        for name, content in {**members, "__main__.py": INSTALLER_START.encode()}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return program.getvalue()
