"""What a bundle holds. The host writes this, and the installer reads it."""

import hashlib
import json
import re
import sys
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from ecojet.errors import EcojetError

FORMAT_VERSION = 1
NAME = "manifest.json"
PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"
FROM_THE_IMAGE = {"numpy": (1, 21), "pillow": (9, 0)}
"""Where the image has these, in this version or later, they are used as they are."""
MODEL, REFERENCE, STATION, OVERLAY = "model-", "reference", "station", "overlay"


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def image_lacks() -> list[str]:
    def has(library: str) -> bool:
        try:
            return tuple(map(int, re.findall(r"\d+", metadata.version(library)))) >= FROM_THE_IMAGE[library]
        except metadata.PackageNotFoundError:
            return False

    return [library for library in FROM_THE_IMAGE if not has(library)]


@dataclass(frozen=True)
class Part:
    files: dict[str, str]
    """Each one's SHA-256."""
    python: str | None = None
    """The only version of Python that it is for."""
    library: str | None = None
    """It is needed only if the image lacks this."""

    @property
    def digest(self) -> str:
        return _short_digest(self.files)

    def flaw(self, folder: Path) -> str | None:
        """The first file there that is missing or damaged."""
        for name, digest in self.files.items():
            try:
                if digest_of(folder / name) != digest:
                    return name
            except OSError:
                return name
        return None


@dataclass(frozen=True)
class Manifest:
    machine: str
    parts: dict[str, Part]
    checksums: list[str] = field(default_factory=list)
    """Of its models."""
    wants_fpga: bool = False
    format: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            fields: dict[str, Any] = json.loads((folder / NAME).read_bytes())
            if fields["format"] > FORMAT_VERSION:
                raise EcojetError(f"{folder}: is from a newer ecojet than this installer; upgrade ecojet")
            return cls(**{**fields, "parts": {name: Part(**part) for name, part in fields["parts"].items()}})
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise EcojetError(f"{folder / NAME}: is missing or damaged; unpack the whole bundle again") from error

    def as_json(self) -> bytes:
        return json.dumps(asdict(self), sort_keys=True).encode()

    @property
    def identity(self) -> str:
        return _short_digest(asdict(self))

    @property
    def runs_a_line(self) -> bool:
        return bool(self.checksums) and STATION in self.parts

    def differs_only_in_models(self, other: "Manifest") -> bool:
        def rest(manifest: Manifest) -> dict[str, Part]:
            return {name: part for name, part in manifest.parts.items() if not name.startswith((MODEL, REFERENCE))}

        return rest(self) == rest(other)
