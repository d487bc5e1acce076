"""The options of `bundle`, `deploy` and `pull`, apart from their libraries."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ecojet_host.deploy.installer.options import DEFAULT_FOLDER, folder_option, user_option

TARGETS = {
    "armv7": ("armv7l", ("3.10", "3.11")),  # PYNQ 3, and a 32-bit Raspberry Pi OS 12
    "aarch64": ("aarch64", ("3.11", "3.13")),  # Raspberry Pi OS 12 and 13
    "x86_64": ("x86_64", ("3.10", "3.11", "3.12", "3.13")),
}


def add_commands(commands: Any, on_demand: Callable[[str, str, str], object]) -> None:
    bundle = commands.add_parser("bundle", help="pack the runtime and models into one file that installs offline")
    bundle.add_argument("models", metavar="MODEL", nargs="+", help="or a station file, for a service")
    bundle.add_argument("--target", choices=TARGETS, required=True, help="armv7 is a PYNQ board")
    bundle.add_argument("-o", "--output", metavar="FILE.tar.gz", required=True)
    bundle.add_argument("--python", type=_python, action="append", help="the board's, such as 3.12; default: the usual")

    deploy = commands.add_parser("deploy", help="put a station on a board over ssh, as a service")
    deploy.add_argument("station", metavar="STATION.toml")
    deploy.add_argument("--rollback", action="store_true", help="return to the version before")
    deploy.add_argument("--user", type=user_option, help="who runs the station; default: USER, unless that is root")

    pull = commands.add_parser("pull", help="fetch a board's captured photos and corrections, as a training folder")
    pull.add_argument("-o", "--output", metavar="FOLDER", required=True)

    for each in (bundle, deploy):
        each.add_argument("--overlay", metavar="FILE.bit", type=Path, help="default: overlay/ecojet.bit, if there")
        each.add_argument("--firmware", metavar="FILE.hex", type=Path, help="default: ecojet-controller.hex, if there")
    for each in (deploy, pull):
        each.add_argument("board", metavar="USER@BOARD", help="as ssh takes it")
        each.add_argument(
            "--folder", type=folder_option, default=DEFAULT_FOLDER, help="on the board; default %(default)s"
        )
    for name, each, module in (("bundle", bundle, "commands"), ("deploy", deploy, "commands"), ("pull", pull, "pull")):
        each.set_defaults(run=on_demand(name, f"ecojet_host.deploy.{module}", name))


def _python(text: str) -> str:
    if not re.fullmatch(r"3\.[1-9]\d", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version of Python from 3.10 on")
    return text
