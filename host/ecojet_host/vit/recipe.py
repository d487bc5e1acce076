"""How a ViT is trained: ours, and the paper's. It needs no torch, so the command line can show it."""

from dataclasses import dataclass

from ecojet.errors import DatasetError
from ecojet.events.patches import Pruning
from ecojet_host.training.settings import check_whole

PRESETS = ("default", "paper")
SMALL_BACKBONE = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
PAPER_BACKBONE = "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k"
PAPER_THRESHOLD, PAPER_MOST_MIXED, PAPER_EPOCHS = 0.35, 0.7, 50
CLIPS_SHOWN, FEWEST_EPOCHS, MOST_EPOCHS = 16_000, 2, 30


@dataclass(frozen=True)
class VitSettings:
    """None leaves it to the preset."""

    preset: str = "default"
    backbone: str | None = None
    epochs: int | None = None
    batch: int | None = None
    threshold: float | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise DatasetError(f"the preset must be {' or '.join(PRESETS)}, not {self.preset!r}")
        for name, value in (("the epochs", self.epochs), ("the batch", self.batch)):
            check_whole(name, 1 if value is None else value, 1, 10_000)
        Pruning().steered(self.threshold, self.max_tokens)

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"

    @property
    def backbone_name(self) -> str:
        return self.backbone or (PAPER_BACKBONE if self.is_paper else SMALL_BACKBONE)


@dataclass(frozen=True)
class Poses:
    """The most of each; a copy takes a random amount."""

    degrees: float
    shift: float
    zoom: float = 0
    mirror: bool = False


@dataclass(frozen=True)
class Stage:
    name: str
    epochs: int
    batch: int
    rate: float
    poses: Poses
    pruning: Pruning
    mixed_share: float = 0
    mixed_up_to: float = 0
    """That share of the clips take a threshold at random, from 0 up to this."""
    unpruned_share: float = 0
    """So much of the stage goes by before any patch is pruned."""
    as_paper: bool = True
    """A steady rate, and the best epoch on the validation clips. Otherwise, see `fitting`."""


def default_stages(settings: VitSettings, clips: int, pruning: Pruning, rotate: bool) -> list[Stage]:
    """As in the paper, all patches come first. Unlike there, no mirroring: it ruins digits, and a belt runs one way."""
    epochs = settings.epochs or min(max(CLIPS_SHOWN // clips, FEWEST_EPOCHS), MOST_EPOCHS)
    mixing = {"unpruned_share": 0.3, "mixed_share": 0.4, "mixed_up_to": pruning.threshold}
    poses = Poses(180 if rotate else 15, 0.08, 0.15)
    return [Stage("tuning", epochs, settings.batch or 16, 2e-4, poses, pruning, **mixing, as_paper=False)]


def paper_stages(settings: VitSettings) -> list[Stage]:
    """The baseline; then a fixed threshold if one is given, or else the mixed one."""
    epochs, poses, mixed = settings.epochs or PAPER_EPOCHS, Poses(15, 0.1, mirror=True), settings.threshold is None
    pruning = Pruning(PAPER_THRESHOLD).steered(settings.threshold, settings.max_tokens)
    baseline = Stage("baseline", epochs, 16, 5e-5, poses, Pruning(whole_frame=True))
    name = "mixed" if mixed else f"threshold-{pruning.threshold:g}"
    pruned = Stage(name, epochs, settings.batch or 1, 1e-5, poses, pruning, float(mixed), PAPER_MOST_MIXED)
    return [baseline, pruned] if pruning.threshold else [baseline]
