"""What an overlay holds. Trainers stay within the stock overlay by default."""

from dataclasses import asdict, dataclass

from ecojet.model.jet_model import JetModel
from ecojet.model.taps import is_point


@dataclass(frozen=True)
class Capacity:
    channels: int
    binning: int
    working_width: int
    jets: int
    pooled_jets: int
    delta: int
    sigma: int
    shift: int
    cells_a_side: int
    pool_taps: int
    point_taps: int
    trees: int
    depth: int
    classes: int
    bounds: int
    units: int
    rebuilding_units: int

    @classmethod
    def needed_by(cls, model: JetModel) -> "Capacity":
        geometry, points = model.geometry, int(is_point(model.taps).sum())
        units = len(model.network.units) if model.network else 0
        return cls(
            channels=geometry.frame.channels,
            binning=geometry.binning,
            working_width=geometry.width,
            jets=len(model.jets),
            pooled_jets=len(model.pooled_jets),
            delta=max(max(jet.delta_x, jet.delta_y) for jet in model.jets),
            sigma=max(max(jet.sigma_x, jet.sigma_y) for jet in model.jets),
            shift=max(jet.shift for jet in model.jets),
            cells_a_side=max(geometry.grid(0)),
            pool_taps=len(model.taps) - points,
            point_taps=points,
            trees=model.forest.n_trees,
            depth=model.forest.depth,
            classes=len(model.decision.labels),
            bounds=sum(len(envelope.bounds) for envelope in (model.familiarity, model.anomaly) if envelope),
            units=units,
            rebuilding_units=units * model.rebuilds,
        )

    def shortfalls(self, model: JetModel) -> dict[str, str]:
        """Each capacity that the model exceeds, and by how much in words."""
        return {
            name: f"{name.replace('_', ' ')}: {needed}, where it holds {getattr(self, name)}"
            for name, needed in asdict(self.needed_by(model)).items()
            if needed > getattr(self, name)
        }

    def exceeded_by(self, model: JetModel) -> list[str]:
        return list(self.shortfalls(model).values())


STOCK = Capacity(
    channels=3,
    binning=16,
    working_width=256,
    jets=12,
    pooled_jets=12,
    delta=1,
    sigma=5,
    shift=7,
    cells_a_side=8,
    pool_taps=1024,
    point_taps=2048,
    trees=512,
    depth=5,
    classes=16,
    bounds=2048,
    units=32,
    rebuilding_units=32,
)
