"""The installed parts and releases, and the links that choose among them."""

import fcntl
import os
import shlex
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from ecojet.errors import EcojetError
from ecojet.files import sync_folder
from ecojet_host.deploy.installer.manifest import FROM_THE_IMAGE, NAME, PYTHON, STATION, Manifest, Part, image_lacks

LINKS = ("current", "previous", "running")
LAUNCHER = """\
#!/bin/sh
# sudo and systemd drop the environment that PYNQ needs.
for profile in /etc/profile.d/pynq_venv.sh /etc/profile.d/xrt_setup.sh; do
  if [ -r "$profile" ]; then . "$profile"; fi
done
exec {python} "${{0%/*}}/activate.py" "$@"
"""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / "data"
        self._parts, self._releases = folder / "parts", folder / "releases"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock goes when its process does, however that ends."""
        if self.folder.is_dir() and any(self.folder.iterdir()) and not self._parts.is_dir():
            raise EcojetError(f"{self.folder}: holds other things; name an empty or new one with --folder")
        for each in (self._parts, self._releases, self.data):
            each.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError("another deploy is at work on this board") from None
            yield
        finally:
            os.close(descriptor)

    def release(self, link: str) -> Path | None:
        return self.folder / os.readlink(self.folder / link) if (self.folder / link).is_dir() else None

    def point(self, link: str, release: Path | None) -> None:
        """In one step, and for good."""
        if release:
            (fresh := self.folder / f".{link}").unlink(missing_ok=True)
            fresh.symlink_to(release.relative_to(self.folder))
            fresh.replace(self.folder / link)
        else:
            (self.folder / link).unlink(missing_ok=True)
        sync_folder(self.folder)

    def commit(self) -> None:
        """What is running becomes what starts at boot."""
        current, running = self.release("current"), self.release("running")
        if running and running != current:
            self.point("previous", current)
            self.point("current", running)

    def whole_parts(self) -> list[str]:
        found: dict[str, Part] = {}
        for release in filter(None, map(self.release, LINKS)):
            with suppress(EcojetError):
                found |= {part.digest: part for part in Manifest.read(release).parts.values()}
        return [digest for digest, part in found.items() if not part.flaw(self._parts / digest)]

    def staged(self, bundle: Path, manifest: Manifest) -> Path:
        """The release, whole on the disk. Nothing points to it yet."""
        manifest = replace(manifest, parts=_for_this_image(manifest))
        fresh = {
            self._copied(name, part, bundle / name): self._parts / part.digest
            for name, part in manifest.parts.items()
            if part.flaw(self._parts / part.digest)
        }
        release = self._releases / manifest.identity
        if not release.exists():
            fresh[self._linked(manifest)] = release
        os.sync()
        for folder, place in fresh.items():
            shutil.rmtree(place, ignore_errors=True)  # only a damaged one is ever in the way
            folder.rename(place)
        os.sync()
        return release

    def _copied(self, name: str, part: Part, source: Path) -> Path:
        folder = _emptied(self._parts / f".{name}", 0o700 if name == STATION else 0o755)  # that one has the passwords
        for file in part.files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(source / file, folder / file)
        if flaw := part.flaw(folder):
            raise EcojetError(f"{name}/{flaw} did not arrive whole; copy the bundle again")
        for wheel in folder.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder / "lib")
        return folder

    def _linked(self, manifest: Manifest) -> Path:
        folder = _emptied(self._releases / ".new")
        (folder / NAME).write_bytes(manifest.as_json())
        for each in ("bin", "cache/kernels"):
            (folder / each).mkdir(parents=True)
        for name, part in manifest.parts.items():
            (folder / name).symlink_to(f"../../parts/{part.digest}")
            for kernel in (file for file in part.files if file.startswith("kernels/")):
                with suppress(FileExistsError):  # two models can share one
                    (folder / "cache" / kernel).symlink_to(f"../../{name}/{kernel}")
        (folder / "bin/activate.py").write_bytes(files(__package__).joinpath("activate.py").read_bytes())
        (folder / "bin/ecojet").write_text(LAUNCHER.format(python=shlex.quote(sys.executable)))
        (folder / "bin/ecojet").chmod(0o755)
        return folder

    def prune(self) -> None:
        releases = set(filter(None, map(self.release, LINKS)))
        parts = {self._parts / part.digest for each in releases for part in Manifest.read(each).parts.values()}
        for unused in {*self._releases.iterdir(), *self._parts.iterdir()} - releases - parts:
            # Renamed first, so that a cut leaves nothing that could pass for whole.
            shutil.rmtree(unused if unused.name.startswith(".") else unused.rename(unused.with_name(f".{unused.name}")))


class BusyError(EcojetError):
    """Another installer holds the lock."""


def _for_this_image(manifest: Manifest) -> dict[str, Part]:
    pythons, lacks = {part.python for part in manifest.parts.values()} - {None}, image_lacks()
    if PYTHON not in pythons:
        raise EcojetError(f"this is Python {PYTHON}, for which the bundle has no wheels; bundle with --python {PYTHON}")
    parts = {
        name: part
        for name, part in manifest.parts.items()
        if part.python in (None, PYTHON) and part.library in (None, *lacks)
    }
    for library in set(lacks) - {part.library for part in parts.values()}:
        version = ".".join(map(str, FROM_THE_IMAGE[library]))
        raise EcojetError(f"this machine needs {library} {version} or later: apt install python3-numpy python3-pil")
    return parts


def _emptied(folder: Path, mode: int = 0o755) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode)
    return folder
