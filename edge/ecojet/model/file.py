"""The model file: a zip of JSON with int32 tables or a ViT's graphs, and a checksum. docs/model.md gives the format."""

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
from ecojet.events import Size
from ecojet.events.patches import PREPROCESSING, Pruning
from ecojet.files import PathLike, unreadable_reason, write_atomically
from ecojet.model.checks import require
from ecojet.model.envelope import BOUND, Envelope
from ecojet.model.event_format import EventFormat
from ecojet.model.forest import NODE, Forest
from ecojet.model.geometry import Box, FrameFormat, Geometry
from ecojet.model.jet import Jet
from ecojet.model.jet_model import JetModel
from ecojet.model.network import UNIT, Network
from ecojet.model.taps import TAP
from ecojet.model.verdict import Decision
from ecojet.model.vit_model import RUNTIMES, Encoder, VitModel

TREES_FORMAT, EVENTS_FORMAT, FORMAT_VERSION = 1, 2, 3
"""A model is written in the oldest format that holds it, so its file and its checksum never change."""
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_HEADER_BYTES = 2**20
MAX_MEMBERS = 16
TOO_LARGE = f"would unpack to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB"

HEADER = "model.json"
CHECKSUM = "sha256"
GRAPH = "graph"

Members = dict[str, bytes]
Definition = JetModel | VitModel


def save_model(model: Definition, path: PathLike) -> None:
    write_atomically(path, pack(to_members(model)))


def read_model(path: PathLike) -> Definition:
    try:
        return from_members(unpack(Path(path)))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def is_model(path: PathLike) -> bool:
    """Whatever its name ends in."""
    try:
        with zipfile.ZipFile(path) as archive:
            return HEADER in archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False


def read_jet_model(path: PathLike) -> JetModel:
    model = read_model(path)
    if not isinstance(model, JetModel):
        raise ModelError(f"{path}: is a ViT, which runs on the CPU only; for the overlay, train with --method pooled")
    return model


def model_from_bytes(content: bytes) -> Definition:
    return from_members(_unzipped(io.BytesIO(content)))


def model_checksum(model: Definition) -> str:
    return _checksum(to_members(model))


def format_and_kind(model: Definition) -> dict[str, Any]:
    if not isinstance(model, JetModel):
        return {"format": EVENTS_FORMAT, "kind": "vit"}
    return {
        "format": FORMAT_VERSION if model.network else EVENTS_FORMAT if model.events else TREES_FORMAT,
        "kind": "jets",
    }


def to_members(model: Definition) -> Members:
    header, members = _jet_parts(model) if isinstance(model, JetModel) else _vit_parts(model)
    header |= format_and_kind(model) | {"decision": asdict(model.decision), "training": model.training}
    if model.events:
        header["events"] = asdict(model.events)
    return {HEADER: json.dumps(header, indent=1, sort_keys=True, allow_nan=False).encode(), **members}


def _vit_parts(model: VitModel) -> tuple[dict[str, Any], Members]:
    header = {
        "preprocessing": PREPROCESSING,
        "pruning": asdict(model.pruning),
        "encoder": asdict(model.encoder),
        "probe_scores": model.probe_scores,
    }
    return header, {f"{GRAPH}.{runtime}": graph for runtime, graph in model.graphs.items()}


def _jet_parts(model: JetModel) -> tuple[dict[str, Any], Members]:
    forest = model.forest
    header = {
        "geometry": asdict(model.geometry),
        "jets": [asdict(jet) for jet in model.jets],
        "forest": {"n_trees": forest.n_trees, "bias": forest.bias, "group_weights": forest.group_weights},
        "familiarity_limit": model.familiarity.limit,
        "anomaly_limit": model.anomaly.limit if model.anomaly else None,
    }
    members = {
        "taps.i32": model.taps.tobytes(),
        "nodes.i32": forest.nodes.tobytes(),
        "familiarity.i32": model.familiarity.bounds.tobytes(),
    }
    if model.anomaly:
        members["anomaly.i32"] = model.anomaly.bounds.tobytes()
    if model.network:
        members |= {f"{name}.i32": table.tobytes() for name, table in vars(model.network).items()}
    return header, members


def from_members(members: Members) -> Definition:
    try:
        header = json.loads(members[HEADER])
        version = header["format"]
        require(
            not version > FORMAT_VERSION,
            f"is a model of format {version}, newer than this ecojet reads ({FORMAT_VERSION}); upgrade ecojet",
        )
        require(members[CHECKSUM] == _checksum(members).encode(), "is damaged: its checksum does not match")
        require(version in (TREES_FORMAT, EVENTS_FORMAT, FORMAT_VERSION), f"is damaged: there is no format {version}")
        kind = header["kind"]
        require(kind in ("jets", "vit"), f"holds a kind of model that this ecojet does not run: {kind!r:.40}")
        return _jet_model(header, members) if kind == "jets" else _vit_model(header, members)
    except ModelError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"is damaged: {type(error).__name__}: {error}") from error


def _decision(fields: dict[str, Any]) -> Decision:
    return Decision(**{**fields, **{key: tuple(fields[key]) for key in ("labels", "good", "good_folders")}})


def _event_format(fields: dict[str, Any]) -> EventFormat:
    sensor = None if fields["sensor"] is None else Size(*fields["sensor"])
    return EventFormat(**{**fields, "sensor": sensor, "usual": tuple(map(tuple, fields["usual"]))})


def _vit_model(header: dict[str, Any], members: Members) -> VitModel:
    require(header["preprocessing"] == PREPROCESSING, "prepares its events in a way that this ecojet does not")
    return VitModel(
        events=_event_format(header["events"]),
        pruning=Pruning(**header["pruning"]),
        encoder=Encoder(**header["encoder"]),
        decision=_decision(header["decision"]),
        graphs={runtime: members[f"{GRAPH}.{runtime}"] for runtime in RUNTIMES},
        probe_scores={runtime: tuple(header["probe_scores"][runtime]) for runtime in RUNTIMES},
        training=header["training"],
    )


def _jet_model(header: dict[str, Any], members: Members) -> JetModel:
    geometry, forest = header["geometry"], header["forest"]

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
        decision=_decision(header["decision"]),
        training=header["training"],
        events=_event_format(header["events"]) if "events" in header else None,
        network=_network(members) if "units.i32" in members else None,
    )


def _network(members: Members) -> Network:
    units = np.frombuffer(members["units.i32"], UNIT)
    weights, votes = (np.frombuffer(members[f"{name}.i32"], "<i4") for name in ("weights", "votes"))
    return Network(units, weights.reshape(len(units), -1), votes.reshape(len(units), -1))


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
            method = zipfile.ZIP_STORED if name.startswith(GRAPH) else zipfile.ZIP_DEFLATED  # weights hardly shrink
            archive.writestr(zipfile.ZipInfo(name), data, method)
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
