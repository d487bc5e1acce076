"""The model file: a zip of JSON and int32 tables, with a checksum. docs/model.md gives the format."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ecojet.errors import ModelError
from ecojet.files import PathLike, unreadable_reason, write_atomically
from ecojet.model.checks import require
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.forest import NODE, Forest
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TAP
from ecojet.model.verdict import Decision

FORMAT_VERSION = 1
KIND = "jets"
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 2**20
MAX_MEMBERS = 16
TOO_LARGE = f"would unpack to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB"

HEADER = "model.json"
CHECKSUM = "sha256"

Members = dict[str, bytes]


def save_model(model: JetModel, path: PathLike) -> None:
    write_atomically(path, pack(to_members(model)))


def read_model(path: PathLike) -> JetModel:
    try:
        return from_members(unpack(Path(path)))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def model_from_bytes(content: bytes) -> JetModel:
    return from_members(_unzipped(io.BytesIO(content)))


def model_checksum(model: JetModel) -> str:
    return _checksum(to_members(model))


def to_members(model: JetModel) -> Members:
    forest = model.forest
    header = {
        "format": FORMAT_VERSION,
        "kind": KIND,
        "geometry": asdict(model.geometry),
        "jets": [asdict(jet) for jet in model.jets],
        "forest": {"n_trees": forest.n_trees, "bias": forest.bias, "group_weights": forest.group_weights},
        "familiarity_limit": model.familiarity.limit,
        "anomaly_limit": model.anomaly.limit if model.anomaly else None,
        "decision": asdict(model.decision),
        "training": model.training,
    }
    members = {
        HEADER: json.dumps(header, indent=1, sort_keys=True, allow_nan=False).encode(),
        "taps.i32": model.taps.tobytes(),
        "nodes.i32": forest.nodes.tobytes(),
        "familiarity.i32": model.familiarity.bounds.tobytes(),
    }
    if model.anomaly:
        members["anomaly.i32"] = model.anomaly.bounds.tobytes()
    return members


def from_members(members: Members) -> JetModel:
    try:
        header = json.loads(members[HEADER])
        version = header["format"]
        require(
            not version > FORMAT_VERSION,
            f"is a model of format {version}, newer than this ecojet reads ({FORMAT_VERSION}); upgrade ecojet",
        )
        require(members[CHECKSUM] == _checksum(members).encode(), "is damaged: its checksum does not match")
        require(version == FORMAT_VERSION, f"is damaged: there is no format {version}")
        require(header["kind"] == KIND, f"holds a kind of model that this ecojet does not run: {header['kind']!r:.40}")
        return _build(header, members)
    except ModelError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"is damaged: {type(error).__name__}: {error}") from error


def _build(header: dict[str, Any], members: Members) -> JetModel:
    geometry, forest, decision = header["geometry"], header["forest"], header["decision"]

    def envelope(name: str) -> Envelope:
        return Envelope(np.frombuffer(members[f"{name}.i32"], BOUND), header[f"{name}_limit"])

    return JetModel(
        geometry=Geometry(**{**geometry, "frame": FrameFormat(**geometry["frame"]), "crop": Box(*geometry["crop"])}),
        jets=tuple(Jet(**jet) for jet in header["jets"]),
        taps=np.frombuffer(members["taps.i32"], TAP),
        forest=Forest(
            forest["n_trees"],
            np.frombuffer(members["nodes.i32"], NODE),
            tuple(forest["bias"]),
            tuple(forest["group_weights"]),
        ),
        familiarity=envelope("familiarity"),
        anomaly=None if header["anomaly_limit"] is None else envelope("anomaly"),
        decision=Decision(**{**decision, **{key: tuple(decision[key]) for key in ("labels", "good", "good_folders")}}),
        training=header["training"],
    )


def _checksum(members: Members) -> str:
    digest = hashlib.sha256()
    for name in sorted(members.keys() - {CHECKSUM}):
        digest.update(f"{name}\0{len(members[name])}\0".encode())
        digest.update(members[name])
    return digest.hexdigest()


def pack(members: Members) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in {**members, CHECKSUM: _checksum(members).encode()}.items():
            # A bare ZipInfo has a fixed date, so the same model is always the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpack(path: Path) -> Members:
    if reason := unreadable_reason(path):
        raise ModelError(reason)
    require(path.stat().st_size <= MAX_UNPACKED_BYTES, TOO_LARGE)
    return _unzipped(path)


def _unzipped(file: Path | io.BytesIO) -> Members:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            require(sum(entry.file_size for entry in entries) <= MAX_UNPACKED_BYTES, TOO_LARGE)
            require(HEADER in archive.namelist() and len(entries) <= MAX_MEMBERS, "is a zip, but not an ecojet model")
            require(
                archive.getinfo(HEADER).file_size <= MAX_HEADER_BYTES,
                f"its {HEADER} would unpack to more than the limit of {MAX_HEADER_BYTES >> 20} MiB",
            )
            # Only deflate unpacks piecemeal, so only there does a read stop at the stated size.
            methods = {entry.compress_type for entry in entries}
            require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "is damaged: unknown compression")
            return {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}
    except ModelError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise ModelError(f"is damaged, cut short or not an ecojet model ({error})") from error
