"""`ecojet convert`: any recording into an .npz, which needs no decoder."""

import argparse
from typing import Any

from ecojet.cli.output import printable
from ecojet.errors import EcojetError
from ecojet.events.recording import convert, suffix_of
from ecojet.files import check_writable


def add_command(commands: Any) -> None:
    parser = commands.add_parser("convert", help="copy an event recording as .npz, which every board reads")
    parser.add_argument("recording", metavar="RECORDING")
    parser.add_argument("-o", "--output", metavar="FILE.npz", required=True)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if suffix_of(arguments.output) != ".npz":
        raise EcojetError(f"{arguments.output}: must end in .npz")
    check_writable(arguments.output, sparing=[arguments.recording])
    print(printable(f"wrote {convert(arguments.recording, arguments.output):,} events to {arguments.output}"))
