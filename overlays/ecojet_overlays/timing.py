"""Clocks a frame without running the gateware: each stage's work, queued behind the one before as in the fabric."""

from dataclasses import dataclass

import numpy as np

from ecojet.model.capacity import Capacity
from ecojet.model.jet_model import JetModel
from ecojet.overlay.contents import beats_a_row, model_tables, weighed_places
from ecojet.overlay.design import FOLD_STEPS, Design, divided_up
from ecojet.overlay.packing import Columns, model_packet
from ecojet.overlay.protocol import RESULT_HEAD
from ecojet.overlay.tables import BEAT_BYTES
from ecojet_overlays.gateware.binning import OCTET
from ecojet_overlays.gateware.core import OCTETS_BEFORE_STALL
from ecojet_overlays.gateware.envelopes import value_latency
from ecojet_overlays.gateware.jets import slot_latency
from ecojet_overlays.gateware.network import VOTING_LATENCY, WEIGHING_LATENCY
from ecojet_overlays.gateware.pools import CellStore, pooler_latency
from ecojet_overlays.gateware.raster import FRAMES_IN_FLIGHT
from ecojet_overlays.gateware.trees import walk_latency
from ecojet_overlays.gateware.votes import Votes

# Enough that the queues fill; then an even number, as frames can alternate between two paces.
SETTLING_FRAMES, TIMED_FRAMES = 4, 2
# The registers between stages, which no stage counts as its own.
TO_RASTER, TO_RASTER_BINNED, TO_FOLDER, TO_PORT, TO_LOADED, TO_NETWORK = 7, 13, 2, 4, 11, 2
BOUND_CLOCKS = 6


@dataclass(frozen=True)
class Timing:
    clocks_per_frame: int
    """From one result to the next, while frames arrive as fast as they are taken."""
    latency_clocks: int
    """From a lone frame's last beat to its result's last word."""
    swap_clocks: int


def estimate_timing(model: JetModel, design: Design) -> tuple[Timing, str]:
    """And the stage that has the most to do."""
    tables, geometry = model_tables(model, design), model.geometry
    frame_beats = geometry.frame.height * beats_a_row(geometry.frame)
    arrivals, costs = _octets(model, design, tables["stops"])
    band_rows = np.minimum(np.arange(1, geometry.grid(0)[1] + 1) * geometry.cell_height, geometry.height)
    band_ends = band_rows * divided_up(geometry.width, OCTET) - 1
    awaits = tables["pool_steps"]["awaits_band"]
    band_steps = np.diff(np.flatnonzero(awaits), append=len(awaits))

    classes, forest = len(model.decision.labels), model.forest
    voting = max(forest.n_trees, 1) + forest.n_groups * classes + walk_latency(design) + Votes.LATENCY
    judges, bounds = {"the trees": voting}, len(model.familiarity.bounds)
    if design.capacity.units:
        units = max(Capacity.needed_by(model).units, 1)
        judges["the network"] = weighed_places(model) + units + WEIGHING_LATENCY + VOTING_LATENCY + TO_NETWORK
    if model.anomaly:
        bounds = max(bounds, judges["the network"] if model.rebuilds else 0) + len(model.anomaly.bounds)
    judges["the bounds"] = bounds + value_latency(design) + BOUND_CLOCKS
    judging = max(judges.values())
    sending = len(RESULT_HEAD) + classes + 1
    to_raster = TO_RASTER_BINNED if geometry.binning > 1 else TO_RASTER
    to_folder = slot_latency(design) + pooler_latency(design) + CellStore.LATENCY + TO_FOLDER

    held_up = raster_free = folder_free = judge_free = 0
    sent: list[int] = [-to_raster] * OCTETS_BEFORE_STALL
    freed, last_beats, results = [0] * FRAMES_IN_FLIGHT, [], []
    for frame in range(SETTLING_FRAMES + TIMED_FRAMES):
        raster_free, first = max(raster_free, freed[-FRAMES_IN_FLIGHT]), len(sent)
        for arrival, cost in zip(arrivals, costs, strict=True):
            due = frame * frame_beats + arrival
            held_up = max(held_up, sent[-OCTETS_BEFORE_STALL] - to_raster - due)
            raster_free = max(raster_free, due + held_up + to_raster) + cost
            sent.append(raster_free)
        last_beats.append((frame + 1) * frame_beats - 1 + held_up)
        for end, steps in zip(band_ends.tolist(), band_steps.tolist(), strict=True):
            folder_free = max(folder_free, sent[first + end] + to_folder) + steps
        freed.append(max(judge_free, folder_free + FOLD_STEPS) + judging)
        results.append(max(freed[-1], last_beats[-1] + TO_PORT) + sending)
        judge_free = results[-1] + classes

    work = {
        "the 64-bit port": frame_beats,
        "the lanes": sum(costs),
        "the pool taps": len(awaits),
        max(judges, key=judges.__getitem__): judging + sending + classes,
    }
    period = divided_up(results[-1] - results[-1 - TIMED_FRAMES], TIMED_FRAMES)
    latency = results[0] + TO_PORT - last_beats[0]
    return Timing(period, latency, len(model_packet(design, tables)) + TO_LOADED), max(work, key=work.__getitem__)


def _octets(model: JetModel, design: Design, stops: Columns) -> tuple[list[int], list[int]]:
    """For each eight working pixels: the frame's beat that completes them, and their clocks in the lanes."""
    geometry, frame, crop = model.geometry, model.geometry.frame, model.geometry.crop
    ends = np.minimum(np.arange(1, divided_up(geometry.width, OCTET) + 1) * OCTET, geometry.width)
    beats = ((crop.x + ends * geometry.binning) * frame.channels - 1) // BEAT_BYTES
    rows = crop.y + np.arange(1, geometry.height + 1) * geometry.binning - 1
    costs = np.tile(-(-np.diff(ends, prepend=0) // design.lanes), (geometry.height, 1))
    np.add.at(costs, (stops["y"], np.array(stops["column"]) * design.lanes // OCTET), stops["again"])
    return (rows[:, None] * beats_a_row(frame) + beats).ravel().tolist(), costs.ravel().tolist()
