"""`ecojet overlay`: build one, check a model against it, or load it on the board."""

import argparse
import json
from importlib.util import find_spec
from typing import Any

from ecojet.cli.output import add_json_option, print_table
from ecojet.errors import BackendError
from ecojet.model.file import read_jet_model
from ecojet.overlay.design import CLOCK_DIVISORS, LANES, STOCK_LANES, STOCK_MHZ, Design
from ecojet.plugins import host_service


def add_command(commands: Any) -> None:
    parser = commands.add_parser("overlay", help="build, check or load the FPGA overlay")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    build = actions.add_parser("build", help="write the Vivado project, and run Vivado if it is on PATH")
    build.add_argument(
        "model", metavar="MODEL", nargs="?", help="size the overlay for this model, not as the stock one"
    )
    build.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write")
    build.add_argument("--mhz", type=int, choices=CLOCK_DIVISORS, default=STOCK_MHZ, help="default %(default)s")
    build.set_defaults(run=_build)

    check = actions.add_parser("check", help="say whether a model fits the stock overlay, and its clocks a frame")
    check.add_argument("model", metavar="MODEL", nargs="?", help="without one, --synth counts the stock overlay")
    check.add_argument("--synth", action="store_true", help="count an overlay sized for it with yosys, in minutes")
    add_json_option(check)
    check.set_defaults(run=_check)

    for each in (build, check):
        meaning = "working pixels a clock; default %(default)s"
        each.add_argument("--lanes", type=int, choices=LANES, default=STOCK_LANES, help=meaning)

    load = actions.add_parser("load", help="flash a bitstream on this board, test it, and keep it for later runs")
    load.add_argument("bitstream", metavar="FILE.bit", help="with its .hwh beside it")
    load.set_defaults(run=_load)


def _build(arguments: argparse.Namespace) -> None:
    model = read_jet_model(arguments.model) if arguments.model else None
    design = Design.sized_for(model, arguments.lanes) if model else Design(lanes=arguments.lanes)
    print(host_service("overlay_build", "`ecojet overlay build`")(design, arguments.output, arguments.mhz))


def _check(arguments: argparse.Namespace) -> None:
    model = read_jet_model(arguments.model) if arguments.model else None
    facts, lines = host_service("overlay_check", "`ecojet overlay check`")(model, arguments.lanes, arguments.synth)
    if arguments.json:
        print(json.dumps(facts))
    else:
        print_table(lines)


def _load(arguments: argparse.Namespace) -> None:
    # Imported here: the other commands start faster without the driver.
    from ecojet.overlay.bitstream import design_name, install, overlay_folder, read_bitstream
    from ecojet.overlay.board import Board
    from ecojet.overlay.driver import Accelerator
    from ecojet.overlay.exercise import exercise

    bitstream = read_bitstream(arguments.bitstream)
    if not find_spec("pynq"):
        raise BackendError("pynq is not installed; run this on the board, in PYNQ's own Python")
    board = Board(lambda: bitstream)
    accelerator = Accelerator(board)
    frames = exercise(accelerator)
    install(bitstream)
    print_table(
        [
            ("overlay", f"{design_name(bitstream.identity)} at {board.clock_mhz:.4g} MHz"),
            ("holds", accelerator.design),
            ("self-test", f"{frames} frames gave the reference's scores"),
            ("installed in", overlay_folder()),
        ]
    )
