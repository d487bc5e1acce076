"""The xc7z020, and what certainly cannot fit it."""

from ecojet.errors import EcojetError
from ecojet.overlay.design import POOL_BANKS, Design
from ecojet.overlay.tables import table_layouts

LUTS, FLIP_FLOPS, BLOCK_RAMS, DSPS = 53_200, 106_400, 140, 220
BLOCK_RAM_BITS = 36 * 1024
LEAST_ADDER_BITS = 10


def overflow(design: Design) -> str | None:
    """From lower bounds, so it is quick. Passing it is no promise: synthesis decides."""
    capacity = design.capacity
    table_bits = sum(layout.depth * layout.bits for layout in table_layouts(design).values())
    if (rams := table_bits // BLOCK_RAM_BITS) > BLOCK_RAMS:
        return f"its tables alone need {rams:,} block RAMs of {BLOCK_RAMS}; train with fewer --trees or less --depth"
    adders = capacity.jets * design.lanes * 2 * (capacity.delta + capacity.sigma)
    if (luts := adders * LEAST_ADDER_BITS) > LUTS:
        return f"its jets alone need {luts:,} LUTs of {LUTS:,}; use fewer --lanes, or train with fewer --jets"
    multipliers = POOL_BANKS * capacity.units + capacity.rebuilding_units + capacity.classes
    if capacity.units and multipliers > DSPS:
        return f"its network needs {multipliers} DSPs of {DSPS}; train with fewer --units"
    return None


def require_room(design: Design) -> None:
    if reason := overflow(design):
        raise EcojetError(f"an overlay for this model cannot fit the xc7z020: {reason}")
