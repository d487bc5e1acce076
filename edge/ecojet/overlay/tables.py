"""The tables that a model is loaded into. The driver packs rows by these, and the gateware unpacks by them."""

from dataclasses import dataclass
from enum import IntEnum

from ecojet.model.checks import INT16_MAX, INT16_MIN, INT32_MAX
from ecojet.model.forest import MAX_SCORE
from ecojet.model.geometry import MAX_CELL_HEIGHT, MAX_SIDE, MAX_WORKING_SIDE
from ecojet.model.network import MAX_BIAS, MAX_SHIFT, MAX_VOTE, MAX_WEIGHT
from ecojet.model.taps import TapKind
from ecojet.overlay.design import POOL_BANKS, Design, divided_up

BEAT_BYTES = 8
BEAT_BITS = 8 * BEAT_BYTES

FLAG = range(2)
INT16 = range(INT16_MIN, INT16_MAX + 1)
SCORE = range(-MAX_SCORE, MAX_SCORE + 1)
FRAME_BEAT = range(3 * MAX_SIDE // BEAT_BYTES)
FRAME_ROW = range(MAX_SIDE)
WORKING_ROW = range(MAX_WORKING_SIDE)
NO_POOL = int(TapKind.POINT)


class Fold(IntEnum):
    """What a pool step does to the coarser cell that holds its own."""

    NOTHING = 0
    START = 1
    JOIN = 2


def bits_of(values: range) -> int:
    return max(values[-1], ~values[0]).bit_length() + (values[0] < 0)


@dataclass(frozen=True)
class TableLayout:
    depth: int
    fields: dict[str, range]
    """From a row's lowest bit up; negative values in two's complement."""

    @property
    def bits(self) -> int:
        """Of one row."""
        return sum(map(bits_of, self.fields.values()))

    @property
    def beats(self) -> int:
        return divided_up(self.bits, BEAT_BITS)


def table_layouts(design: Design) -> dict[str, TableLayout]:
    """In the order of their numbers in a packet."""
    capacity, cells = design.capacity, design.capacity.cells_a_side
    steps = capacity.delta + capacity.sigma
    column, label = range(design.columns), range(capacity.classes)
    tap = range(len(design.bank_depths) * design.bank_span)

    settings = {
        "colour": FLAG,
        "last_beat": FRAME_BEAT,
        "last_row": FRAME_ROW,
        "crop_first_beat": FRAME_BEAT,
        "crop_last_beat": FRAME_BEAT,
        "crop_first_row": FRAME_ROW,
        "crop_last_row": FRAME_ROW,
        "log_binning": range(capacity.binning.bit_length()),
        "last_column": column,
        "last_y": WORKING_ROW,
        "last_cell_row": range(MAX_CELL_HEIGHT),
        "last_tree": range(capacity.trees),
        "last_in_group": range(capacity.trees),
        "grouped": FLAG,
        "last_class": label,
        "last_place": range(design.bank_depths[0]),
        "last_unit": range(max(capacity.units, 1)),
    }
    jet = {
        "plane": range(capacity.channels),
        "steps_x": range(1 << steps),  # a bit for each stage that is not bypassed: differences, then sums
        "steps_y": range(1 << steps),
        "reach_x": range(steps + 1),
        "reach_y": range(steps + 1),
        "shift": range(capacity.shift + 1),
    }
    # Where the lanes at one column lie: in which cell, whether they are its first, and which are in the frame.
    placing = _for_each(design.lane_groups, cell=range(cells), opens=FLAG, lanes=range(1 << design.group_lanes))
    # Where point taps are taken, in raster order. With `again`, the next stop is at the same place.
    stop = {"column": column, "y": WORKING_ROW, "again": FLAG, "last": FLAG}
    stop |= _for_each(design.samplers, takes=FLAG, source=range(capacity.jets * design.lanes))
    pool_step = {
        "awaits_band": FLAG,
        "store": range(design.poolers + 1),  # the last one holds the folded cells
        "cell": range(max(cells**2, design.open_cells)),
        "fold": range(len(Fold)),
        "parent": range(design.open_cells),
        "shift": range(INT32_MAX.bit_length() + 1),
        "last": FLAG,
        **_for_each(POOL_BANKS, kind=range(NO_POOL + 1)),
    }
    bound = {"tap": range(POOL_BANKS * design.bank_span), "low": INT16, "high": INT16, "shift": range(16)}
    bound |= {"cap": range(INT16_MAX + 1), "anomaly": FLAG, "rebuilt": FLAG, "last": FLAG}
    return {
        "settings": TableLayout(1, settings),
        "jets": TableLayout(capacity.jets, jet),
        "placings": TableLayout(design.columns, placing),
        "stops": TableLayout(max(capacity.point_taps, 1), stop),
        "pool_steps": TableLayout(design.pool_steps, pool_step),
        "bounds": TableLayout(capacity.bounds, bound),
        # Trees are stored complete: the children of row r are rows 2r and 2r + 1 of the next table.
        **{
            f"branches_{level}": TableLayout(capacity.trees << level, {"tap": tap, "threshold": INT16})
            for level in range(capacity.depth)
        },
        "leaves": TableLayout(capacity.trees << capacity.depth, {"label": label, "value": INT16}),
        "weights": TableLayout(capacity.trees, {"weight": SCORE}),
        "biases": TableLayout(capacity.classes, {"bias": SCORE}),
        **(_network_layouts(design) if capacity.units else {}),
    }


def _network_layouts(design: Design) -> dict[str, TableLayout]:
    """A row of weights belongs to the pool at that place in its bank, if one was taken."""
    units, classes = design.capacity.units, design.capacity.classes
    weights = TableLayout(design.bank_depths[0], {**_for_each(units, weight=_either_way(MAX_WEIGHT)), "taken": FLAG})
    return {
        **{f"unit_weights_{bank}": weights for bank in range(POOL_BANKS)},
        "units": TableLayout(units, {"bias": _either_way(MAX_BIAS), "shift": range(MAX_SHIFT + 1)}),
        "unit_votes": TableLayout(units, _for_each(classes, vote=_either_way(MAX_VOTE))),
    }


def _either_way(peak: int) -> range:
    return range(-peak, peak + 1)


def _for_each(count: int, **fields: range) -> dict[str, range]:
    return {f"{name}_{index}": values for index in range(count) for name, values in fields.items()}
