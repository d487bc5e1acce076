"""The host's commands. Only their options are here, so that `--help` needs none of the host's libraries."""

import argparse
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ecojet.cli.line_options import add_parts_option
from ecojet.cli.output import add_json_option, add_pruning_options
from ecojet.events.columns import UNITS_US
from ecojet.model.event_format import MAX_WINDOW_US
from ecojet.model.geometry import BINNINGS, Box
from ecojet.plugins import needing_extra
from ecojet_host.deploy import options as deploy_options
from ecojet_host.training.settings import METHODS, PAPER_JETS, PAPER_TREES, Settings
from ecojet_host.vit.recipe import PRESETS, VitSettings


def add_commands(commands: Any) -> None:
    _add_train(commands.add_parser("train", help="train a model on a folder of photos or event recordings"))

    bench = commands.add_parser("bench", help="time a model against its peer")
    bench.add_argument("model", metavar="MODEL", nargs="?", help="without one, models are trained on synthetic parts")
    bench.add_argument("--events", action="store_true", help="with no model, time ViTs against the paper's baseline")
    add_json_option(bench)
    bench.set_defaults(run=_on_demand("bench", "ecojet_host.bench.command"))

    simulate = commands.add_parser("simulate", help="turn photos into recordings of a simulated event camera")
    simulate.add_argument("folder", metavar="FOLDER", help="its subfolders are kept")
    simulate.add_argument("-o", "--output", metavar="FOLDER", required=True, help="a new folder")
    simulate.add_argument("--seed", metavar="N", type=int, default=0, help="for the sensor's noise")
    simulate.set_defaults(run=_on_demand("simulate", "ecojet_host.events.command"))

    demo = commands.add_parser("demo", help="render synthetic parts, train on them, and sort them on a simulated line")
    add_parts_option(demo)
    demo.add_argument("--events", action="store_true", help="with a simulated event camera and a ViT")
    demo.add_argument("-o", "--output", metavar="FOLDER", help="keep the photos, model and report in this new folder")
    demo.set_defaults(run=_on_demand("demo", "ecojet_host.demo.command"))
    deploy_options.add_commands(commands, _on_demand)


def _add_train(train: argparse.ArgumentParser) -> None:
    option = train.add_argument
    option("folder", metavar="FOLDER", help="one subfolder a class; train/ is taken if it is there")
    option("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    option("--method", choices=METHODS, help="default: pooled for photos, vit for recordings")
    option("--good", metavar="NAME", action="append", default=[], help="a class that passes (default: good, ok, pass)")
    option("--max-escapes", metavar="PERCENT", type=_share, help="the share of bad parts that may pass, such as 0.5%%")
    option("--crop", metavar="X,Y,W,H", type=_box, help="look only at this part of the frame")
    option("--rotate", action="store_true", help="parts arrive at any angle")
    option("--seed", metavar="N", type=int, default=Settings.seed, help="the same seed gives the same file")
    option("--cluster", metavar="ADDRESS", help="spread the searches over this Dask scheduler's workers")

    size = train.add_argument_group("the model's size (the defaults fit the stock overlay)").add_argument
    size("--bin", dest="binning", type=int, choices=BINNINGS, help="sum this many pixels each way (default: chosen)")
    size("--jets", metavar="N", type=int, help=f"default {Settings().n_jets}; eco {PAPER_JETS}")
    size("--trees", metavar="N", type=int, help=f"default {Settings().n_trees}; eco {PAPER_TREES} for each jet")
    size("--depth", metavar="N", type=int, default=Settings.depth, help="of each tree; default %(default)s")
    size("--taps", metavar="N", type=int, default=Settings.taps, help="the most pools; default %(default)s")
    size("--units", metavar="N", type=int, default=Settings.units, help="in the network, or 0; default %(default)s")

    eco = train.add_argument_group("the eco method's search").add_argument
    for name, meaning in (
        ("max_delta", "the most [1,-1] steps each way"),
        ("max_sigma", "the most [1,1] steps each way"),
        ("population", "jets in a generation"),
        ("patience", "generations that one jet must lead"),
    ):
        flag = "--" + name.replace("_", "-")
        eco(flag, metavar="N", type=int, default=getattr(Settings, name), help=f"{meaning}; default %(default)s")

    events = train.add_argument_group("event recordings; all but --window are for the vit method")
    option = events.add_argument
    option("--window", metavar="TIME", type=_microseconds, help="cut recordings into clips this long, such as 50ms")
    option("--preset", choices=PRESETS, default=VitSettings.preset, help="a small ViT, or the paper's recipe")
    option("--backbone", metavar="NAME", help="a timm ViT on the model hub, or a folder that holds one")
    option("--epochs", metavar="N", type=int, help="default: by the number of clips")
    option("--batch", metavar="N", type=int, help="clips in a step; default 16")
    add_pruning_options(events, "from the data")
    train.set_defaults(run=_on_demand("train", "ecojet_host.training.command"))


def _on_demand(name: str, module: str, function: str = "run") -> Callable[[argparse.Namespace], int | None]:
    def run(arguments: argparse.Namespace) -> int | None:
        with needing_extra(f"`ecojet {name}`"):
            command = import_module(module)
        return getattr(command, function)(arguments)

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


def _microseconds(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:[.,]\d+)?) ?(s|ms|us)", text.strip().lower())
    length_us = round(float(match[1].replace(",", ".")) * UNITS_US[match[2]]) if match else 0
    if not 0 < length_us <= MAX_WINDOW_US:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time with its unit, such as 50ms, up to {MAX_WINDOW_US // 10**6}s"
        )
    return length_us


def _box(text: str) -> Box:
    try:
        return Box(*map(int, text.split(",")))
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not four whole numbers, such as 64,32,320,240") from None
