"""A model of photos on a back end: what `ecojet.load` returns for one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ecojet.backends.choose import choose_backend
from ecojet.errors import FrameError
from ecojet.files import PathLike
from ecojet.frames import Frame
from ecojet.frames.decode import read_photo
from ecojet.frames.prepare import prepare
from ecojet.model.jet_model import JetModel
from ecojet.model.verdict import Verdict
from ecojet.parallel import batched_map

UINT8 = np.dtype(np.uint8)
BATCH_BYTES = 256 * 2**20


class Model:
    """Safe to call from several threads at once."""

    def __init__(self, definition: JetModel, backend: str = "auto") -> None:
        self.definition = definition
        self.labels = definition.decision.labels
        self._backend, self.backend_reason = choose_backend(definition, backend)
        self._asked_for = backend
        self._shape = definition.geometry.frame.shape
        self._verdict = definition.decision.judge(definition.familiarity.limit)

    @property
    def backend(self) -> str:
        """The one in use now: with `auto`, the CPU takes over while the FPGA is failing."""
        return self._backend.name

    def classify(self, frame: Any) -> Verdict:
        """One picture: uint8 or uint16, HxW or HxWx3 in RGB order. Another size is scaled first."""
        return self._verdict(self._backend.run(self._prepared(frame)))

    def classify_many(self, frames: Iterable[Any]) -> list[Verdict]:
        """Any iterable of pictures, or an array with one more axis. Large batches use every core."""
        if isinstance(frames, np.ndarray):
            if frames.dtype == UINT8 and frames.shape[1:] == self._shape:
                return list(map(self._verdict, self._backend.run_many(frames)))  # type: ignore[arg-type]
            if frames.ndim < 3 or (frames.ndim == 3 and frames.shape[2] <= 4):
                raise FrameError(f"the batch has the shape {frames.shape}; for one picture, call classify")
        # A generator may hand out one camera buffer again and again, so its frames are copied.
        keep = (lambda frame: frame) if isinstance(frames, (list, tuple, np.ndarray)) else np.array
        prepared = (keep(self._prepared(frame, index)) for index, frame in enumerate(frames))
        verdicts: list[Verdict] = []
        while batch := list(islice(prepared, BATCH_BYTES // int(np.prod(self._shape)) + 1)):
            verdicts += map(self._verdict, self._backend.run_many(batch))
        return verdicts

    def classify_files(self, paths: Sequence[PathLike]) -> Iterator[Verdict | FrameError]:
        """A verdict for each photo, in order, or the error that names it. Photos are decoded on every core."""
        return batched_map(self._classify_file, paths)

    def _classify_file(self, path: PathLike) -> Verdict | FrameError:
        try:
            pixels = read_photo(path)
        except FrameError as error:
            return error
        try:
            return self.classify(prepare(pixels, self.definition.geometry.frame))
        except FrameError as error:
            return FrameError(f"{path}: {error}")

    def _prepared(self, frame: Any, index: int | None = None) -> Frame:
        if type(frame) is np.ndarray and frame.dtype is UINT8 and frame.shape == self._shape:
            return frame
        try:
            return prepare(frame, self.definition.geometry.frame)
        except FrameError as error:
            raise FrameError(f"the frame {error}" if index is None else f"frame {index} {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        """For multiprocessing: the other process chooses and loads a back end for itself."""
        return Model, (self.definition, self._asked_for)

    def __repr__(self) -> str:
        return f"<ecojet.Model of {', '.join(self.labels)}; {self.definition.geometry.frame}; on {self.backend}>"
