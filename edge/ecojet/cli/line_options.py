"""The line's commands. Only their options are here, so that other commands start without the station's libraries."""

import argparse
import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ecojet.cli.output import add_json_option

STATION_FILE = "station.toml"


def add_commands(commands: Any) -> None:
    init = commands.add_parser("init", help="write a station file, with comments")
    capture = commands.add_parser("capture", help="save the station's pictures of parts as training photos")
    run = commands.add_parser("run", help="inspect parts on a line")
    records = commands.add_parser("records", help="sum up a shift, or export the records")
    for parser in (init, capture, run, records):
        parser.add_argument(
            "station", metavar="STATION.toml", nargs="?", default=STATION_FILE, help="default %(default)s"
        )
    init.set_defaults(run=_on_demand("line", "init"))

    capture.add_argument("--label", metavar="NAME", required=True, help="the class of the parts that are sent through")
    capture.add_argument("-o", "--output", metavar="FOLDER", help="default: captured, beside the station file")
    run.add_argument("--shadow", action="store_true", help="record verdicts, and eject nothing")
    for parser, name in ((capture, "capture"), (run, "run")):
        add_parts_option(parser)
        add_json_option(parser)
        parser.set_defaults(run=_on_demand("line", name))

    when = "8h, 30m or 2d ago, a time such as 06:00, or a date such as 2027-01-04T06:00"
    records.add_argument("--since", metavar="WHEN", default="8h", help=f"{when}, or all; default %(default)s")
    records.add_argument("--until", metavar="WHEN", help="default: now")
    records.add_argument("--csv", metavar="FILE.csv", help="also write a row for each of these parts")
    records.add_argument("--corrections", metavar="FOLDER", help="also write the operator's corrections, for training")
    add_json_option(records)
    records.set_defaults(run=_on_demand("records", "run"))

    doctor = commands.add_parser("doctor", help="check the board, the camera and the rest, and name each fix")
    doctor.add_argument("station", metavar="STATION.toml", nargs="?", help="default: the one here, or the deployed one")
    add_json_option(doctor)
    doctor.set_defaults(run=_on_demand("doctor", "run"))

    verify = commands.add_parser("verify", help="on a board, replay a deployed version's reference frames")
    verify.add_argument("release", metavar="FOLDER", help="such as /opt/ecojet/current")
    verify.add_argument("--fpga", action="store_true", help="on the FPGA, if no station has it")
    verify.set_defaults(run=_on_demand("verify", "run"))


def add_parts_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", metavar="N", type=_count, default=math.inf, help="stop after so many parts")


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _on_demand(module: str, name: str) -> Callable[[argparse.Namespace], int | None]:
    return lambda arguments: getattr(import_module(f"ecojet.cli.{module}"), name)(arguments)
