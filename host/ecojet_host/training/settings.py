"""What a user can choose about training. The command line and the estimator both fill this in."""

from dataclasses import dataclass

from ecojet.errors import DatasetError
from ecojet.model.capacity import STOCK
from ecojet.model.forest import MAX_DEPTH, MAX_TREES
from ecojet.model.geometry import BINNINGS, Box
from ecojet.model.jet import MAX_ORDER
from ecojet.model.jet_model import MAX_JETS
from ecojet.model.network import MAX_INPUTS, MAX_UNITS
from ecojet.model.taps import POOL_KINDS

JET_METHODS = ("pooled", "eco")
METHODS = (*JET_METHODS, "vit")
PAPER_JETS, PAPER_TREES = 10, 5
MAX_POOLED_DEPTH = 12
SENTINELS, CANDIDATES = 2, 48  # the jets that every model has, and those that `pooled` chooses from


@dataclass(frozen=True)
class Settings:
    method: str = "pooled"
    good: tuple[str, ...] = ()
    max_escapes: float | None = None
    crop: Box | None = None
    rotate: bool = False
    seed: int = 0
    binning: int | None = None
    jets: int | None = None
    trees: int | None = None
    """In all for `pooled`; in each jet's forest for `eco`."""
    depth: int = STOCK.depth
    taps: int = STOCK.pool_taps
    units: int = STOCK.units
    max_delta: int = STOCK.delta
    max_sigma: int = STOCK.sigma
    population: int = 12
    patience: int = 3
    cluster: str | None = None
    """A Dask scheduler's address. It changes nothing in the model."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise DatasetError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.binning not in (None, *BINNINGS):
            raise DatasetError(f"binning must be one of {BINNINGS}, not {self.binning!r}")
        if self.max_escapes is not None and not 0 <= self.max_escapes < 1:
            raise DatasetError(f"the most escapes must be a share from 0 to below 1, not {self.max_escapes}")
        eco = self.method == "eco"
        check_whole("the seed", self.seed, 0, 2**31 - 1)
        check_whole("the number of jets", self.n_jets, *((1, MAX_JETS - SENTINELS) if eco else (SENTINELS, CANDIDATES)))
        check_whole("the number of trees", self.n_trees, 1, MAX_TREES // self.n_jets if eco else MAX_TREES)
        check_whole("the depth", self.depth, 1, MAX_DEPTH if eco else MAX_POOLED_DEPTH)
        check_whole("the number of taps", self.taps, len(POOL_KINDS) * (1 if eco else self.n_jets), MAX_INPUTS)
        check_whole("the number of units", self.units, 0, MAX_UNITS)
        check_whole("the largest delta", self.max_delta, 0, MAX_ORDER // 2)
        check_whole("the largest sigma", self.max_sigma, 0, MAX_ORDER // 2 - self.max_delta)
        check_whole("the population", self.population, 2, 1000)
        check_whole("the patience", self.patience, 1, 1000)

    @property
    def n_jets(self) -> int:
        return (PAPER_JETS if self.method == "eco" else STOCK.jets) if self.jets is None else self.jets

    @property
    def n_trees(self) -> int:
        return (PAPER_TREES if self.method == "eco" else STOCK.trees) if self.trees is None else self.trees


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise DatasetError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
