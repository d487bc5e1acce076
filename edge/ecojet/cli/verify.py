"""`ecojet verify`: an installed release against the answers that the host gave."""

import argparse
import json
from importlib import import_module
from pathlib import Path

import numpy as np

from ecojet.errors import BackendError, EcojetError
from ecojet.loading import on_backend
from ecojet.model.file import read_model
from ecojet.model.jet_model import JetModel
from ecojet.proof import ANSWERS, PHOTOS_FILE, answers
from ecojet.station.config import read_config

STATION_MODULES = ("cli.line", "office.main", "office.page", "office.broker", "plc.server")


def run(arguments: argparse.Namespace) -> None:
    release = Path(arguments.release)
    if not (release / "runtime").is_dir():
        raise EcojetError(f"{release}: is no installed release, such as /opt/ecojet/current")
    if (release / "station").exists():
        read_config(release / "station/station.toml")
        for module in STATION_MODULES:  # this also leaves their byte code, which the station's user cannot write
            import_module(f"ecojet.{module}")
    photos = [photo for path in release.glob(f"reference/{PHOTOS_FILE}") for photo in np.load(path).values()]
    for path in sorted(release.glob("model-*/*.ecojet")):
        definition, expected = read_model(path), json.loads(path.with_name(ANSWERS).read_bytes())
        is_jets = isinstance(definition, JetModel)
        # A running station may hold the FPGA, and must not lose it to this check.
        backend = ("auto" if arguments.fpga else "native") if is_jets else on_backend(definition).backend
        found, backend = answers(definition, backend, photos)
        if wrong := sum(here != there for here, there in zip(found, expected, strict=True)):
            raise BackendError(f"{path.parent.name}: {wrong} of {len(found)} answers on {backend} are not the host's")
        rest = "" if is_jets else ", as far as the tokens; the graph passed its self-test"
        print(f"{path.parent.name}: all {len(found)} reference answers on {backend} are exactly the host's{rest}")
