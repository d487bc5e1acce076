"""One build of the accelerator: its capacity, its lanes, and the sizes that follow from them."""

from dataclasses import asdict, dataclass, replace

from ecojet.model.capacity import STOCK, Capacity
from ecojet.model.geometry import CELL_ALIGNMENT
from ecojet.model.jet import PLANE_PEAK, gain, shift_to_fit
from ecojet.model.jet_model import JetModel

LANES = (1, 2, 4, 8)
STOCK_LANES = 4
PLL_MHZ = 1000
CLOCK_DIVISORS = {PLL_MHZ // divisor: divisor for divisor in (20, 12, 10, 9, 8, 7)}
"""The fabric's clock is the PLL's over a whole number."""
STOCK_MHZ = 100
# Two pools a clock keep the work after a frame's last pixel short, however the taps lie.
POOL_BANKS = 2
# The steps from one that folds into a cell to the first that may read that cell.
FOLD_STEPS = 6


def power_of_two_from(count: int) -> int:
    return 1 << (count - 1).bit_length() if count else 0


def divided_up(count: int, size: int) -> int:
    return -(-count // size)


@dataclass(frozen=True)
class Design:
    capacity: Capacity = STOCK
    lanes: int = STOCK_LANES
    """Working pixels a clock."""

    @classmethod
    def sized_for(cls, model: JetModel, lanes: int = STOCK_LANES) -> "Design":
        """Tables are rounded up to what their memories hold anyway, so a retrained model is likely to fit too."""
        needs = Capacity.needed_by(model)
        tables = ("working_width", "cells_a_side", "pool_taps", "point_taps", "trees", "classes", "bounds")
        needs = replace(needs, trees=max(needs.trees, 1), depth=max(needs.depth, 1))
        needs = replace(needs, **{name: power_of_two_from(getattr(needs, name)) for name in tables})
        widest_gain = max(gain(0, needs.sigma), gain(needs.delta, needs.sigma))
        usual_shift = shift_to_fit(PLANE_PEAK * widest_gain**2)
        return cls(replace(needs, shift=max(needs.shift, usual_shift)), lanes)

    def __str__(self) -> str:
        held = (f"{name.replace('_', ' ')} {value}" for name, value in asdict(self.capacity).items())
        return ", ".join([f"lanes {self.lanes}", *held])

    @property
    def columns(self) -> int:
        """Clocks across the widest working frame."""
        return divided_up(self.capacity.working_width, self.lanes)

    @property
    def lane_groups(self) -> int:
        """Eight lanes can straddle two cells, so each four are pooled apart."""
        return divided_up(self.lanes, CELL_ALIGNMENT)

    @property
    def group_lanes(self) -> int:
        return self.lanes // self.lane_groups

    @property
    def poolers(self) -> int:
        return self.capacity.pooled_jets * self.lane_groups

    @property
    def samplers(self) -> int:
        """Point taps taken in one clock."""
        return self.lanes if self.capacity.point_taps else 0

    @property
    def bank_depths(self) -> list[int]:
        """Taps are dealt to banks, which are written side by side: the pools' first, then one for each sampler."""
        pools = [divided_up(self.capacity.pool_taps, POOL_BANKS)] * POOL_BANKS
        return pools + [divided_up(self.capacity.point_taps, self.lanes)] * self.samplers

    @property
    def bank_span(self) -> int:
        """A tap's address is its bank times this, plus its place in that bank."""
        return power_of_two_from(max(self.bank_depths))

    @property
    def folded_sides(self) -> list[int]:
        """Cells a side at each level that is folded from finer cells, or from the two groups of lanes."""
        cells = self.capacity.cells_a_side
        return [cells >> level for level in range(self.lane_groups == 1, cells.bit_length())]

    @property
    def open_cells(self) -> int:
        """One row of cells of each level is being folded at a time."""
        return max(self.capacity.pooled_jets * sum(self.folded_sides), 1)

    @property
    def pool_steps(self) -> int:
        """A step for each cell and each further tap, and idle steps while a fold lands or a band is awaited."""
        capacity, cells = self.capacity, self.capacity.cells_a_side
        visits = self.poolers * cells**2 + capacity.pooled_jets * sum(side**2 for side in self.folded_sides)
        return visits + capacity.pool_taps + cells + FOLD_STEPS * sum(self.folded_sides)
