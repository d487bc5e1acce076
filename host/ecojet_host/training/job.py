"""What every training method is given."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ecojet.model.verdict import Decision
from ecojet_host.training.photos import Indices, PhotoSet
from ecojet_host.training.settings import Settings


@dataclass(frozen=True)
class Job:
    photos: PhotoSet
    groups: Indices
    """Copies of one picture share a number."""
    strays: NDArray[np.bool_]
    """Photos that must not widen what is familiar."""
    decision: Decision
    """The class names; not yet calibrated."""
    settings: Settings
