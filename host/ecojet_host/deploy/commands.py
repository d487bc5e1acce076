"""`ecojet bundle` and `deploy`."""

import argparse
import json
import logging
import tempfile
from pathlib import Path

from ecojet.cli.output import printable
from ecojet.errors import EcojetError
from ecojet.files import check_writable, writing_atomically
from ecojet.model.file import read_model
from ecojet_host.deploy.bundle import FIRMWARE, TOP, Target, make_bundle
from ecojet_host.deploy.installer.manifest import OVERLAY, Part
from ecojet_host.deploy.options import TARGETS
from ecojet_host.deploy.remote import connected
from ecojet_host.deploy.station_parts import station_parts
from ecojet_host.kernels.compiler import MACHINES

log = logging.getLogger(__name__)


def bundle(arguments: argparse.Namespace) -> None:
    given = list(map(Path, arguments.models))
    station = station_parts(given[0]) if given[0].suffix == ".toml" else None
    if station and given[1:]:
        raise EcojetError("a station file names its own models; give it alone")
    check_writable(arguments.output, sparing=[*given, *(station.models.values() if station else ())])
    machine, pythons = TARGETS[arguments.target]
    models = station.models if station else dict(enumerate(given))
    made = make_bundle(Target(machine, arguments.python or pythons), models, station, *_extras(arguments, given[0]))
    with writing_atomically(arguments.output, private=bool(station)) as file:
        made.write(file)
    name, size_mb = Path(arguments.output).name, Path(arguments.output).stat().st_size / 1e6
    print(printable(f"wrote {arguments.output}, {size_mb:.1f} MB: {', '.join(made.parts)}"))
    print(printable(f"on the board: tar -xf {name} && sudo {TOP}/install"))


def deploy(arguments: argparse.Namespace) -> None:
    if arguments.rollback:
        with connected(arguments.board, arguments.folder) as board:
            board.install("rollback", board.facts()["is_root"], arguments.user)
        return
    station = station_parts(Path(arguments.station))
    for path in station.models.values():
        read_model(path)  # refused before the board is touched
    if station.config.model and not station.models:
        log.warning("%s is not there, so the board gets no model", station.config.model)
    with connected(arguments.board, arguments.folder) as board, tempfile.TemporaryFile() as file:
        facts = board.facts()
        if facts["machine"] not in MACHINES:
            raise EcojetError(f"{board.address}: is {facts['machine']}, and ecojet runs on {', '.join(MACHINES)}")
        target = Target(facts["machine"], [facts["python"]], facts["lacks"])
        made = make_bundle(target, station.models, station, *_extras(arguments, Path(arguments.station)))
        for name, part in json.loads(facts["manifest"])["parts"].items() if facts["manifest"] else ():
            if name in (OVERLAY, FIRMWARE) and Part(**part).digest in facts["parts"]:  # kept until it gets others
                made.parts.setdefault(name, Part(**part))
        made.write(file, without=facts["parts"])
        sent = ", ".join(name for name in made.contents if made.parts[name].digest not in facts["parts"])
        kind = f"{facts['machine']} with Python {facts['python']}"
        print(
            printable(f"{board.address} is {kind}; sending {file.tell() / 1e6:.2f} MB: {sent or 'no new parts'}"),
            flush=True,
        )
        file.seek(0)
        board.send(file)
        board.install("install", facts["is_root"], arguments.user)


def _extras(arguments: argparse.Namespace, beside: Path) -> tuple[Path | None, Path | None]:
    """The overlay and the firmware: as named, or else where their own commands write them."""
    usual = (beside.parent / "overlay/ecojet.bit", beside.parent / "ecojet-controller.hex")
    overlay, firmware = (path if path.exists() else None for path in usual)
    return arguments.overlay or overlay, arguments.firmware or firmware
