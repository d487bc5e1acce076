"""`ecojet info`: what a model file or a recording holds."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from ecojet.cli.output import add_json_option, print_table
from ecojet.events.recording import READERS, suffix_of, summarise
from ecojet.model.capacity import STOCK, Capacity
from ecojet.model.file import Definition, format_and_kind, is_model, model_checksum, read_model
from ecojet.model.jet_model import JetModel
from ecojet.model.vit_model import VitModel


def add_command(commands: Any) -> None:
    parser = commands.add_parser("info", help="describe a model or an event recording")
    parser.add_argument("file", metavar="MODEL|RECORDING")
    add_json_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if suffix_of(arguments.file) in READERS and not is_model(arguments.file):
        _describe_recording(arguments.file, arguments.json)
        return
    model = read_model(arguments.file)
    if arguments.json:
        print(json.dumps(facts(model)))
        return
    print_table(
        [
            *outline(model),
            *(
                ("" if index else "jets", jet)
                for index, jet in enumerate(model.jets if isinstance(model, JetModel) else ())
            ),
            *((key.replace("_", " "), _brief(value)) for key, value in model.training.items()),
            ("checksum", model_checksum(model)),
        ]
    )


def _describe_recording(path: str, as_json: bool) -> None:
    found = summarise(path)
    if as_json:
        print(json.dumps({"kind": "recording", **asdict(found)}))
        return
    source = "" if found.size_stated else ", judging by its events"
    rows = [
        ("sensor", f"{found.width}x{found.height}{source}"),
        ("events", f"{found.events:,}; {found.on_events:,} ON"),
    ]
    if found.t_first_us is not None and found.t_last_us is not None:
        length_s = (found.t_last_us - found.t_first_us) / 1e6
        rows.append(("time", f"{length_s:.6f} s, from {found.t_first_us} to {found.t_last_us} us"))
    print_table(rows)


def facts(model: Definition) -> dict[str, Any]:
    return {
        **format_and_kind(model),
        "checksum": model_checksum(model),
        "labels": model.decision.labels,
        "good": model.decision.good,
        "pass_margin": model.decision.pass_margin,
        **(
            _jet_facts(model)
            if isinstance(model, JetModel)
            else asdict(model.pruning) | {"encoder": asdict(model.encoder)}
        ),
        **({"events": asdict(model.events)} if model.events else {}),
        "training": model.training,
    }


def _jet_facts(model: JetModel) -> dict[str, Any]:
    geometry, needs = model.geometry, Capacity.needed_by(model)
    return {
        "anomaly": model.anomaly is not None,
        **asdict(geometry.frame),
        "crop": geometry.crop,
        "binning": geometry.binning,
        "working_width": geometry.width,
        "working_height": geometry.height,
        "jets": [asdict(jet) for jet in model.jets],
        **{name: getattr(needs, name) for name in ("pool_taps", "point_taps", "trees", "depth", "units")},
        "fits_stock_overlay": not STOCK.exceeded_by(model),
    }


def outline(model: Definition) -> list[tuple[str, str]]:
    decision, anomaly = model.decision, isinstance(model, JetModel) and model.anomaly
    passing = "any familiar frame, as no class is marked good"
    if decision.good:
        passing = ", ".join(decision.good) + ("" if anomaly else f", by a margin of {decision.pass_margin}")
    rows = [("classes", ", ".join(decision.labels)), ("passes", passing)]
    if events := model.events:
        window = f"{events.window_us / 1000:g} ms from a sensor of {events.sensor or 'any size'}"
        rows.append(("window", f"{window}; a lone pixel with over {events.hot_events} events is hot"))
    return rows + (_jet_outline(model) if isinstance(model, JetModel) else _vit_outline(model))


def _vit_outline(model: VitModel) -> list[tuple[str, str]]:
    encoder, pruning, classes = model.encoder, model.pruning, len(model.decision.labels)
    kept = f"over {pruning.threshold:g} active; {min(pruning.min_tokens, pruning.max_tokens)} to {pruning.max_tokens}"
    work = f"at most {encoder.macs(pruning.max_tokens, classes) / 1e9:.2f} G MACs"
    usual, unpruned = (model.training.get(key) for key in ("macs", "macs_of_all_patches"))
    if isinstance(usual, int) and isinstance(unpruned, int) and unpruned > 0:
        work += f"; {usual / 1e9:.2f} G on held-out clips as trained, {usual / unpruned:.0%} of that for all patches"
    return [
        ("model", f"a ViT of {encoder.depth} blocks, {encoder.width} wide, in int8"),
        ("patches kept", "all, with the padding" if pruning.whole_frame else kept),
        ("work", work),
    ]


def _jet_outline(model: JetModel) -> list[tuple[str, str]]:
    geometry, needs, excess = model.geometry, Capacity.needed_by(model), STOCK.exceeded_by(model)
    judge = "an envelope of good parts" if model.anomaly else f"{needs.trees} trees of depth {needs.depth}"
    judge += f" and {needs.units} units" if model.network else ""
    depth = "ON and OFF counts" if model.events else f"16-bit photos hold {geometry.frame.sample_bits} bits"
    return [
        ("frame", f"{geometry.frame}; {depth}"),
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
