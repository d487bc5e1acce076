"""`ecojet overlay check`: whether a model fits, how fast it runs, and how large its own overlay is."""

from dataclasses import asdict
from typing import Any

from ecojet.errors import EcojetError
from ecojet.model.capacity import STOCK
from ecojet.model.jet_model import JetModel
from ecojet.overlay.design import STOCK_LANES, STOCK_MHZ, Design
from ecojet.overlay.program import shortfalls
from ecojet_overlays import chip
from ecojet_overlays.synthesis import synthesise
from ecojet_overlays.timing import estimate_timing

Report = tuple[dict[str, Any], list[tuple[str, str]]]
"""The same facts for JSON and for people."""

REMEDIES = {
    **dict.fromkeys(("jets", "pooled_jets"), f"train with --jets {STOCK.jets} or fewer; eco adds two of its own"),
    **dict.fromkeys(("working_width", "cells_a_side"), "train with a larger --bin or a smaller --crop"),
    "pool_taps": f"train with --taps {STOCK.pool_taps}",
    **dict.fromkeys(("point_taps", "bounds"), "train with fewer --trees or --jets, or less --depth"),
    **dict.fromkeys(("sigma", "shift"), f"train with --max-sigma {STOCK.sigma}"),
    "delta": f"train with --max-delta {STOCK.delta}",
    "trees": "train with fewer --trees",
    "depth": f"train with --depth {STOCK.depth}",
    **dict.fromkeys(("units", "rebuilding_units"), f"train with --units {STOCK.units}"),
    "classes": "merge classes",
    "frame_bytes": "train on smaller photos",
}


def check(model: JetModel | None, lanes: int, synth: bool) -> Report:
    if not (model or synth):
        raise EcojetError("name a model to check, or give --synth to count the stock overlay")
    facts, lines = _fit(model, lanes) if model else ({}, [])
    if synth:
        more_facts, more_lines = _size(Design.sized_for(model, lanes) if model else Design(lanes=lanes))
        return facts | more_facts, lines + more_lines
    return facts, lines


def _fit(model: JetModel, lanes: int) -> Report:
    excess, own = shortfalls(model, Design()), Design.sized_for(model, lanes)
    shrink = [f"{words}; {REMEDIES[name]}" for name, words in excess.items()]
    lines = [("stock overlay", "too small" if excess else "fits"), *(("", each) for each in shrink)]
    facts = {"fits": not excess, "shrink": shrink, "lanes": lanes}
    if excess:
        impossible = shortfalls(model, own).get("frame_bytes") or chip.overflow(own)
        lines += [
            ("its own overlay", f"cannot be made: {impossible}" if impossible else "`ecojet overlay build MODEL`")
        ]
        if impossible:
            return facts | {"clocks_per_frame": None}, lines
    timing, busiest = estimate_timing(model, own if excess or lanes != STOCK_LANES else Design())
    rate = f"{STOCK_MHZ * 1e6 / timing.clocks_per_frame:,.0f} frames/s at {STOCK_MHZ} MHz"
    return facts | asdict(timing) | {"limited_by": busiest}, [
        *lines,
        ("clocks a frame", f"{timing.clocks_per_frame:,} on {lanes} lanes: {rate} (estimated)"),
        ("limited by", busiest),
        ("last pixel to verdict", f"{timing.latency_clocks:,} clocks (estimated)"),
        ("loading the model", f"{timing.swap_clocks:,} clocks (estimated)"),
    ]


def _size(design: Design) -> Report:
    chip.require_room(design)
    size = synthesise(design)
    shares = {
        "LUTs": (size.luts, chip.LUTS),
        "flip-flops": (size.ffs, chip.FLIP_FLOPS),
        "block RAMs": (size.brams, chip.BLOCK_RAMS),
        "DSPs": (size.dsps, chip.DSPS),
    }
    return asdict(size) | {"fits_xc7z020": all(used <= held for used, held in shares.values())}, [
        ("synthesised", str(design)),
        *((name, f"{used:,g} ({used / held:.0%} of the xc7z020)") for name, (used, held) in shares.items()),
        ("logic delay", f"{size.logic_delay_ns:.2f} ns through {size.logic_depth} cells, without routing"),
        ("", "These are yosys' counts, without the DMA. Vivado's will differ."),
    ]
