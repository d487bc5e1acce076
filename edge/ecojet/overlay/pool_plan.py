"""The order in which the accelerator folds fine cells into coarse ones, and takes pool taps from them.

Poolers reduce the pixel stream to the finest cells. The plan follows them a band of cells at a time, so little is
left to do after a frame's last pixel.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ecojet.model.geometry import Geometry
from ecojet.model.jet_model import JetModel
from ecojet.model.taps import TapKind
from ecojet.overlay.design import FOLD_STEPS, POOL_BANKS, Design, divided_up
from ecojet.overlay.packing import Columns
from ecojet.overlay.tables import NO_POOL, Fold


class Cell(NamedTuple):
    level: int
    slot: int
    y: int
    x: int

    @property
    def parent(self) -> "Cell":
        return Cell(self.level + 1, self.slot, self.y // 2, self.x // 2)


def placings(geometry: Geometry, design: Design) -> Columns:
    columns, lanes = {}, np.arange(design.group_lanes)
    for group in range(design.lane_groups):
        first_pixels = design.lanes * np.arange(divided_up(geometry.width, design.lanes)) + group * len(lanes)
        cells = np.minimum(first_pixels, geometry.width - 1) // geometry.cell_width
        columns[f"cell_{group}"] = cells
        columns[f"opens_{group}"] = np.diff(cells, prepend=-1) > 0
        columns[f"lanes_{group}"] = (first_pixels[:, None] + lanes < geometry.width) @ (1 << lanes)
    return columns


class PoolPlan:
    def __init__(self, model: JetModel, design: Design, slots: list[int]) -> None:
        self.addresses: dict[int, int] = {}
        """Of each pool tap."""
        self._design, self._geometry = design, model.geometry
        self._steps: list[dict[str, Any]] = []
        self._places: dict[tuple[int, int, int], int] = {}
        self._last_folds: dict[Cell, int] = {}
        self._taps: defaultdict[Cell, list[tuple[int, int, int]]] = defaultdict(list)
        for tap, (jet, kind, level, x, y, shift) in enumerate(model.taps.tolist()):
            if kind != TapKind.POINT:
                self._taps[Cell(level, slots[jet], y, x)].append((tap, kind, shift))
        self._needed = self._cells_under_taps()
        placed = placings(model.geometry, design)
        self._cells_of_group = [set(placed[f"cell_{group}"].tolist()) for group in range(design.lane_groups)]

        bands = model.geometry.grid(0)[1]
        completed_by = defaultdict(list)
        for cell in sorted(self._needed):
            completed_by[min((cell.y + 1) << cell.level, bands) - 1].append(cell)
        for band in range(bands):
            self._add_band(completed_by[band])
        self._steps[-1]["last"] = True

    @property
    def columns(self) -> Columns:
        return {name: [step[name] for step in self._steps] for name in self._steps[0]}

    def _cells_under_taps(self) -> set[Cell]:
        needed, slots = set(self._taps), {cell.slot for cell in self._taps}
        for level in reversed(range(self._geometry.levels - 1)):
            columns, rows = self._geometry.grid(level)
            cells = (Cell(level, *place) for place in product(slots, range(rows), range(columns)))
            needed |= {cell for cell in cells if cell.parent in needed}
        return needed

    def _add_band(self, cells: list[Cell]) -> None:
        first = len(self._steps)
        if self._design.lane_groups > 1:
            for cell, group in product(cells, range(self._design.lane_groups)):
                if cell.level == 0 and cell.x in self._cells_of_group[group]:
                    self._add_step(**self._in_pooler(cell, group), **self._folded_into(cell))
        for cell in cells:
            self._visit(cell)
        if len(self._steps) == first:
            self._add_step()
        self._steps[first]["awaits_band"] = True

    def _visit(self, cell: Cell) -> None:
        source = self._in_pooler(cell, 0)
        if cell in self._last_folds:
            source = {"store": self._design.poolers, "cell": self._place(cell)}
            while len(self._steps) < self._last_folds[cell] + FOLD_STEPS:
                self._add_step()
        fold = self._folded_into(cell.parent) if cell.parent in self._needed else {}
        for takes in list(self._takes(cell)) or [{}]:
            self._add_step(**source, **fold, **takes)
            fold = {}

    def _takes(self, cell: Cell) -> Iterator[dict[str, int]]:
        """A step takes one tap for each bank, and has one shifter."""
        takes: dict[str, int] = {}
        for tap, kind, shift in self._taps.get(cell, ()):
            place, bank = divmod(len(self.addresses), POOL_BANKS)
            if f"kind_{bank}" in takes or (kind == TapKind.SUM and "shift" in takes):
                yield takes
                takes = {}
            takes |= {f"kind_{bank}": kind} | ({"shift": shift} if kind == TapKind.SUM else {})
            self.addresses[tap] = bank * self._design.bank_span + place
        if takes:
            yield takes

    def _in_pooler(self, cell: Cell, group: int) -> dict[str, int]:
        design = self._design
        return {"store": cell.slot * design.lane_groups + group, "cell": cell.y * design.capacity.cells_a_side + cell.x}

    def _folded_into(self, parent: Cell) -> dict[str, int]:
        fold = Fold.JOIN if parent in self._last_folds else Fold.START
        self._last_folds[parent] = len(self._steps)
        return {"fold": fold, "parent": self._place(parent)}

    def _place(self, cell: Cell) -> int:
        """Cells above one another share a place: each is read before the next is begun."""
        return self._places.setdefault((cell.level, cell.slot, cell.x), len(self._places))

    def _add_step(self, **fields: int) -> None:
        idle = dict.fromkeys(("awaits_band", "store", "cell", "fold", "parent", "shift", "last"), 0)
        self._steps.append(idle | {f"kind_{bank}": NO_POOL for bank in range(POOL_BANKS)} | fields)
