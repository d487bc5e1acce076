"""Overlays that compile in seconds, and between them have every kind of part that the stock one lacks."""

import os
from dataclasses import replace
from pathlib import Path

from ecojet.model.capacity import STOCK
from ecojet.overlay.design import Design

_SMALL = replace(
    STOCK,
    **{"working_width": 128, "jets": 3, "pooled_jets": 2, "delta": 2, "sigma": 2},
    **{"pool_taps": 128, "point_taps": 128, "trees": 128, "depth": 3, "bounds": 256, "units": 3},
    rebuilding_units=3,
)
ONE_LANE = Design(replace(_SMALL, channels=1, binning=2, cells_a_side=1, rebuilding_units=0), lanes=1)
TWO_LANES = Design(
    replace(_SMALL, binning=4, point_taps=0, units=0, rebuilding_units=0, pooled_jets=3, cells_a_side=32), lanes=2
)
EIGHT_LANES = Design(_SMALL, lanes=8)

STAND_IN_PATH = f"{Path(__file__).with_name('vivado')}{os.pathsep}{os.environ['PATH']}"
"""A PATH on which `vivado` is the recording stand-in."""
