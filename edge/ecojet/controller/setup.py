"""The station file's millimetres, in the controller's own units."""

from ecojet.controller.protocol import SORT_GATES, TICK_US, Mode
from ecojet.station.config import ControllerConfig

# In part lengths: two parts that are nearer, or one that is longer, are parts that touch.
NEAREST, LONGEST = 0.9, 1.5


def sort_gates(config: ControllerConfig) -> dict[str, int]:
    """Each sorted class's gate, numbered along the belt."""
    distances = sorted(set(config.sort_mm.values()))
    return {label: distances.index(distance) for label, distance in config.sort_mm.items()}


def settings_of(config: ControllerConfig, shadow: bool) -> dict[str, int]:
    ticks_per_mm = config.ms_to_travel(1) * 1000 / TICK_US
    sort_mm = [*sorted(set(config.sort_mm.values())), *[0.0] * SORT_GATES]
    distances = {
        "gate": config.gate_mm,
        **{f"sort_{gate}": sort_mm[gate] for gate in range(SORT_GATES)},
        "confirm": config.confirm_mm or 0,
        "pulse": config.pulse_mm or config.part_mm,
        "longest_part": LONGEST * config.part_mm,
    }
    flags = {Mode.ENCODER: config.counts_per_mm, Mode.QUADRATURE: config.quadrature, Mode.SHADOW: shadow}
    return {
        "mode": sum(flag for flag, wanted in flags.items() if wanted),
        **{name: max(round(mm * (config.counts_per_mm or ticks_per_mm)), mm > 0) for name, mm in distances.items()},
        "gap_ticks": max(int(NEAREST * config.part_mm * ticks_per_mm), 1),
        "debounce_ticks": config.debounce_us // TICK_US,
        "camera_ticks": config.strobe_us // TICK_US,
        "reject_run": config.reject_run,
    }
