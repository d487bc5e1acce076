"""`ecojet info`: what a model file holds."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from ecojet.cli.output import add_json_option, print_table
from ecojet.model.capacity import STOCK, Capacity
from ecojet.model.file import FORMAT_VERSION, KIND, model_checksum, read_model
from ecojet.model.jet_model import JetModel


def add_command(commands: Any) -> None:
    parser = commands.add_parser("info", help="describe a model")
    parser.add_argument("model", metavar="MODEL")
    add_json_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    model = read_model(arguments.model)
    if arguments.json:
        print(json.dumps(facts(model)))
        return
    print_table(
        [
            *outline(model),
            *(("" if index else "jets", jet) for index, jet in enumerate(model.jets)),
            *((key.replace("_", " "), _brief(value)) for key, value in model.training.items()),
            ("checksum", model_checksum(model)),
        ]
    )


def facts(model: JetModel) -> dict[str, Any]:
    geometry, needs = model.geometry, Capacity.needed_by(model)
    return {
        "kind": KIND,
        "format": FORMAT_VERSION,
        "checksum": model_checksum(model),
        "labels": model.decision.labels,
        "good": model.decision.good,
        "pass_margin": model.decision.pass_margin,
        "anomaly": model.anomaly is not None,
        **asdict(geometry.frame),
        "crop": geometry.crop,
        "binning": geometry.binning,
        "working_width": geometry.width,
        "working_height": geometry.height,
        "jets": [asdict(jet) for jet in model.jets],
        **{name: getattr(needs, name) for name in ("pool_taps", "point_taps", "trees", "depth")},
        "fits_stock_overlay": not STOCK.exceeded_by(model),
        "training": model.training,
    }


def outline(model: JetModel) -> list[tuple[str, str]]:
    geometry, decision, needs = model.geometry, model.decision, Capacity.needed_by(model)
    judge = "an envelope of good parts" if model.anomaly else f"{needs.trees} trees of depth {needs.depth}"
    passing = "any familiar frame, as no class is marked good"
    if decision.good:
        passing = ", ".join(decision.good) + ("" if model.anomaly else f", by a margin of {decision.pass_margin}")
    excess = STOCK.exceeded_by(model)
    return [
        ("classes", ", ".join(decision.labels)),
        ("passes", passing),
        ("frame", f"{geometry.frame}; 16-bit photos hold {geometry.frame.sample_bits} bits"),
        (
            "working frame",
            f"{geometry.width}x{geometry.height} (crop {','.join(map(str, geometry.crop))}; bin {geometry.binning})",
        ),
        ("model", f"{needs.jets} jets, {needs.pool_taps} pool and {needs.point_taps} point taps, {judge}"),
        ("stock overlay", f"too small ({'; '.join(excess)})" if excess else "within its capacity"),
    ]


def _brief(value: object) -> object:
    if isinstance(value, dict):
        plain = {key: item for key, item in value.items() if isinstance(item, (int, float, str))}
        return ", ".join(f"{key} {round(item, 4) if isinstance(item, float) else item}" for key, item in plain.items())
    return value
