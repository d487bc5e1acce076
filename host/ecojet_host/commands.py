"""The host's commands. Only their options are here, so that `--help` needs none of the host's libraries."""

import argparse
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ecojet.cli.line_options import add_parts_option
from ecojet.cli.output import add_json_option
from ecojet.model.geometry import BINNINGS, Box
from ecojet.plugins import needing_host_extra
from ecojet_host.training.settings import METHODS, PAPER_JETS, PAPER_TREES, Settings


def add_commands(commands: Any) -> None:
    _add_train(commands.add_parser("train", help="train a model on a folder of photos"))

    bench = commands.add_parser("bench", help="time a model against the same model in OpenCV, numpy and LightGBM")
    bench.add_argument("model", metavar="MODEL", nargs="?", help="without one, models are trained on synthetic parts")
    add_json_option(bench)
    bench.set_defaults(run=_on_demand("bench", "ecojet_host.bench.command"))

    demo = commands.add_parser("demo", help="render synthetic parts, train on them, and sort them on a simulated line")
    add_parts_option(demo)
    demo.add_argument("-o", "--output", metavar="FOLDER", help="keep the photos, model and report in this new folder")
    demo.set_defaults(run=_on_demand("demo", "ecojet_host.demo.command"))


def _add_train(train: argparse.ArgumentParser) -> None:
    option = train.add_argument
    option("folder", metavar="FOLDER", help="one subfolder a class; train/ is taken if it is there")
    option("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    option("--method", choices=METHODS, default=Settings.method, help="pooled (the default), or the paper's eco")
    option("--good", metavar="NAME", action="append", default=[], help="a class that passes (default: good, ok, pass)")
    option("--max-escapes", metavar="PERCENT", type=_share, help="the share of bad parts that may pass, such as 0.5%%")
    option("--crop", metavar="X,Y,W,H", type=_box, help="look only at this part of the frame")
    option("--rotate", action="store_true", help="parts arrive at any angle")
    option("--seed", metavar="N", type=int, default=Settings.seed, help="the same seed gives the same file")

    size = train.add_argument_group("the model's size (the defaults fit the stock overlay)").add_argument
    size("--bin", dest="binning", type=int, choices=BINNINGS, help="sum this many pixels each way (default: chosen)")
    size("--jets", metavar="N", type=int, help=f"default {Settings().n_jets}; eco {PAPER_JETS}")
    size("--trees", metavar="N", type=int, help=f"default {Settings().n_trees}; eco {PAPER_TREES} for each jet")
    size("--depth", metavar="N", type=int, default=Settings.depth, help="of each tree; default %(default)s")

    eco = train.add_argument_group("the eco method's search").add_argument
    for name, meaning in (
        ("max_delta", "the most [1,-1] steps each way"),
        ("max_sigma", "the most [1,1] steps each way"),
        ("population", "jets in a generation"),
        ("patience", "generations that one jet must lead"),
    ):
        flag = "--" + name.replace("_", "-")
        eco(flag, metavar="N", type=int, default=getattr(Settings, name), help=f"{meaning}; default %(default)s")
    train.set_defaults(run=_on_demand("train", "ecojet_host.training.command"))


def _on_demand(name: str, module: str) -> Callable[[argparse.Namespace], int | None]:
    def run(arguments: argparse.Namespace) -> int | None:
        with needing_host_extra(f"`ecojet {name}`"):
            command = import_module(module)
        return command.run(arguments)

    return run


def _share(text: str) -> float:
    """Without its sign, 0.5 could be half the parts or one in two hundred."""
    number = text.strip().removesuffix("%")
    try:
        percent = float(number.replace(",", "."))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 0.5%") from None
    if number == text.strip() and percent:
        raise argparse.ArgumentTypeError(f"{text} is ambiguous; write it with its sign: {text}% or {percent * 100:g}%")
    if not 0 <= percent < 100:
        raise argparse.ArgumentTypeError(f"{text} is not from 0% to below 100%")
    return percent / 100


def _box(text: str) -> Box:
    try:
        return Box(*map(int, text.split(",")))
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not four whole numbers, such as 64,32,320,240") from None
