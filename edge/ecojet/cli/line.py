"""`ecojet init`, `capture` and `run`."""

import argparse
import json
import os
import signal
from importlib.resources import files
from pathlib import Path
from typing import Any

from ecojet.cli.output import print_table, printable
from ecojet.errors import StationError
from ecojet.files import check_writable, write_atomically
from ecojet.office.pictures import folder_name
from ecojet.station.causes import WORDS_BY_KEY
from ecojet.station.config import read_config
from ecojet.station.station import Station


def init(arguments: argparse.Namespace) -> None:
    path = Path(arguments.station)
    if os.path.lexists(path):
        raise StationError(f"{path}: exists already, and is left as it is; name another file")
    text = files("ecojet.station").joinpath("template.toml").read_text()
    if len(models := list(path.parent.glob("*.ecojet"))) == 1 and models[0].name.isprintable():
        text = text.replace('"model.ecojet"', json.dumps(models[0].name, ensure_ascii=False))
    write_atomically(path, text.encode())
    print(printable(f"Wrote {path}. Name the model and the camera in it, then: ecojet run {path}"))


def run(arguments: argparse.Namespace) -> None:
    tally = run_until_stopped(Station(read_config(arguments.station), shadow=arguments.shadow), arguments.parts)
    if arguments.json:
        print(json.dumps(tally))
    else:
        print_table(tally_lines(tally) + [("shadow", "nothing was ejected")] * tally["shadow"])


def capture(arguments: argparse.Namespace) -> None:
    config = read_config(arguments.station)
    folder = Path(arguments.output or Path(arguments.station).parent / "captured").absolute() / folder_name(
        arguments.label
    )
    if config.camera.watch and folder.resolve().is_relative_to(Path(config.camera.source).resolve()):
        raise StationError(f"{folder}: lies in the watched folder, so each photo would be captured again and again")
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "photo.png")
    before = set(folder.iterdir())
    try:
        station = Station(config, capture_to=folder)
        tally = run_until_stopped(station, arguments.parts)
    finally:
        if not (saved := len(set(folder.iterdir()) - before)) and not before:
            folder.rmdir()  # training would refuse a class with no photos
    if arguments.json:
        print(json.dumps({"parts": tally["parts"], "saved": saved, "folder": str(folder), "causes": tally["causes"]}))
    else:
        print_table([("parts", tally["parts"]), ("saved", f"{saved} in {folder}"), *cause_lines(tally)])
    if station.unsaved:
        raise StationError(station.unsaved)


def run_until_stopped(station: Station, most_parts: float) -> dict[str, Any]:
    """Ctrl-C or a service manager ends it in good order. A second signal does so at once."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.getsignal(number) for number in numbers]

    def restore() -> None:
        for number, handler in zip(numbers, usual, strict=True):
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        station.stop()
        restore()

    for number in numbers:
        signal.signal(number, stop)
    try:
        return station.run(most_parts)
    finally:
        restore()


def tally_lines(tally: dict[str, Any]) -> list[tuple[str, object]]:
    share = f" ({tally['passed'] / tally['parts']:.1%})" if tally["parts"] else ""
    missing = [("not recorded", tally["unrecorded"])] if tally.get("unrecorded") else []
    counts = [("parts", tally["parts"]), ("passed", f"{tally['passed']}{share}"), ("rejected", tally["rejected"])]
    return [*counts, *cause_lines(tally), *missing]


def cause_lines(tally: dict[str, Any]) -> list[tuple[str, object]]:
    return [(f"  {WORDS_BY_KEY.get(cause, cause)}", count) for cause, count in tally["causes"].items()]
