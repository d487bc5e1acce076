"""A station file as the board will have it, and the files that it names.

A relative path is a file of the host's, and goes along. An absolute source or port is the board's own.
"""

from dataclasses import dataclass
from pathlib import Path

import tomli_w

from ecojet.errors import StationError
from ecojet.events.folders import RECORDINGS
from ecojet.frames.folders import PHOTOS, Kind, find_files
from ecojet.station.config import GENICAM, StationConfig, read_config, read_table
from ecojet_host.deploy.installer.manifest import MODEL, STATION

RELEASE = "../running"  # from the data folder, where the board's station.toml lies
MODEL_FILE = "model.ecojet"
MAX_SOURCE_BYTES = 2 * 2**30
REPLAYED = Kind("files", lambda path: PHOTOS.accepts(path) or RECORDINGS.accepts(path))

Files = dict[str, Path | bytes]


@dataclass(frozen=True)
class StationParts:
    config: StationConfig
    models: dict[int, Path]
    """By job. Empty until there is a model."""
    parts: dict[str, Files]


def station_parts(path: Path) -> StationParts:
    config, table = read_config(path), read_table(path)
    parts: dict[str, Files] = {STATION: {}}
    models = {0: config.model} if config.model and config.model.exists() else {}
    if models and config.plc:
        models |= {int(job): model for job, model in config.plc.jobs.items()}
    table["model"] = f"{RELEASE}/{MODEL}0/{MODEL_FILE}"
    for job in table.get("plc", {}).get("jobs", {}):
        table["plc"]["jobs"][job] = f"{RELEASE}/{MODEL}{job}/{MODEL_FILE}"
    if not _is_absolute((records := table.get("records", {})).get("path")):
        records.pop("path", None)
    if config.mqtt and config.mqtt.ca_file and not _is_absolute(table["mqtt"]["ca_file"]):
        parts[STATION]["ca.pem"], table["mqtt"]["ca_file"] = config.mqtt.ca_file, f"{RELEASE}/{STATION}/ca.pem"
    camera, source = config.camera, Path(config.camera.source)
    if camera.kind != GENICAM and not camera.watch and not _is_absolute(table["camera"]["source"]):
        parts["source"] = _source_files(source)
        table["camera"]["source"] = f"{RELEASE}/source" + (f"/{source.name}" if source.is_file() else "")
    parts[STATION]["station.toml"] = tomli_w.dumps(table).encode()
    return StationParts(config, models, parts)


def _is_absolute(path: str | None) -> bool:
    return bool(path and path.startswith("/"))


def _source_files(source: Path) -> Files:
    if not source.exists():
        raise StationError(f"{source}: is not there; for a path on the board, start camera.source with /")
    paths = [source] if source.is_file() else find_files(source, REPLAYED)
    if not paths:
        raise StationError(f"{source}: holds no photos or recordings")
    if sum(each.stat().st_size for each in paths) > MAX_SOURCE_BYTES:
        raise StationError(
            f"{source}: is past the limit of {MAX_SOURCE_BYTES >> 30} GiB for a replay that is sent along"
        )
    return {source.name if source.is_file() else str(each.relative_to(source)): each for each in paths}
