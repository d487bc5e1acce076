"""`ecojet firmware`."""

import argparse
from pathlib import Path
from typing import Any

from ecojet.controller.link import open_port
from ecojet.files import write_atomically
from ecojet_firmware.build import BOOTLOADER_BAUDS, build_for_chip, flash


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("firmware", help="build or flash the reject controller's firmware")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    build = actions.add_parser("build", help="compile it for an Arduino Uno or Nano")
    build.add_argument(
        "-o", "--output", metavar="FILE.hex", default="ecojet-controller.hex", help="default %(default)s"
    )
    build.set_defaults(run=_build)
    flashing = actions.add_parser("flash", help="compile it and write it to the board, with avrdude")
    flashing.add_argument("port", metavar="PORT", help="such as /dev/ttyACM0")
    flashing.add_argument("--board", choices=BOOTLOADER_BAUDS, default="uno", help="default %(default)s")
    flashing.set_defaults(run=_flash)


def _build(arguments: argparse.Namespace) -> None:
    write_atomically(arguments.output, build_for_chip()[1])
    print(f"wrote {arguments.output}")


def _flash(arguments: argparse.Namespace) -> None:
    port = str(Path(arguments.port).absolute())
    open_port(port).close()  # refuses a port that a running station holds
    flash(port, arguments.board)
    print(f"flashed {arguments.port}")
