"""A stage's progress on disk, so that training which was stopped goes on from its last whole epoch."""

import hashlib
import logging
import pickle
from pathlib import Path
from typing import Any

import torch

from ecojet.errors import DatasetError
from ecojet.files import writing_atomically

log = logging.getLogger(__name__)


class Checkpoint:
    def __init__(self, path: Path, *all_that_matters: object) -> None:
        self.path = path
        self.fingerprint = hashlib.sha256(repr(all_that_matters).encode()).hexdigest()

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, "cpu", weights_only=True)
            fingerprint = state["fingerprint"]
        except (OSError, RuntimeError, EOFError, LookupError, TypeError, ValueError, pickle.UnpicklingError) as error:
            raise DatasetError(f"{self.path}: is in the way of a checkpoint, and is not one; move it") from error
        if fingerprint != self.fingerprint:
            log.info("%s is from other clips or settings, so training starts afresh", self.path)
            return None
        log.info("going on from epoch %d in %s", state["epochs"], self.path)
        return state

    def save(self, **state: Any) -> None:
        with writing_atomically(self.path) as file:
            torch.save({**state, "fingerprint": self.fingerprint}, file)
