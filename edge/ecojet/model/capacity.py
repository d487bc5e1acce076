"""What the stock overlay holds. Trainers stay within it by default."""

from dataclasses import asdict, dataclass

from ecojet.model.jet_model import JetModel
from ecojet.model.taps import is_point


@dataclass(frozen=True)
class Capacity:
    jets: int
    delta: int
    sigma: int
    working_width: int
    pool_taps: int
    point_taps: int
    trees: int
    depth: int
    classes: int

    @classmethod
    def needed_by(cls, model: JetModel) -> "Capacity":
        points = int(is_point(model.taps).sum())
        return cls(
            jets=len(model.jets),
            delta=max(max(jet.delta_x, jet.delta_y) for jet in model.jets),
            sigma=max(max(jet.sigma_x, jet.sigma_y) for jet in model.jets),
            working_width=model.geometry.width,
            pool_taps=len(model.taps) - points,
            point_taps=points,
            trees=model.forest.n_trees,
            depth=model.forest.depth,
            classes=len(model.decision.labels),
        )

    def exceeded_by(self, model: JetModel) -> list[str]:
        return [
            f"{name.replace('_', ' ')}: {needed}, where it holds {getattr(self, name)}"
            for name, needed in asdict(self.needed_by(model)).items()
            if needed > getattr(self, name)
        ]


STOCK = Capacity(
    jets=12, delta=1, sigma=5, working_width=256, pool_taps=1024, point_taps=2048, trees=512, depth=5, classes=16
)
