"""A model of events on a back end: what `ecojet.load` returns for one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ecojet.backends.vit_runtimes import choose_runtime
from ecojet.classifier import Model
from ecojet.errors import FrameError
from ecojet.events import Events
from ecojet.events.cells import Cells
from ecojet.events.columns import Reader
from ecojet.events.patches import Patches, picture_of
from ecojet.events.windows import Window, clips_of
from ecojet.files import PathLike
from ecojet.model.event_format import EventFormat
from ecojet.model.file import Definition
from ecojet.model.jet_model import JetModel
from ecojet.model.verdict import Verdict
from ecojet.model.vit_model import VitModel
from ecojet.parallel import thread_map


class EventModel(ABC):
    """Safe to call from several threads at once."""

    backend_reason: str

    def __init__(self, definition: Definition, events: EventFormat, backend: str) -> None:
        self.definition, self.labels, self.format = definition, definition.decision.labels, events
        self.window_us, self._asked_for = events.window_us, backend

    @property
    @abstractmethod
    def backend(self) -> str: ...

    @abstractmethod
    def _verdict(self, cells: Cells, familiar: bool) -> Verdict: ...

    def classify(self, events: Any) -> Verdict:
        """One window: a structured array or a mapping with t, x, y and p, or a plain array of those four columns."""
        return self.classify_clip(events, "the window")

    def classify_clip(self, events: Any, name: str) -> Verdict:
        """`name` starts any error's message."""
        try:
            cells = self.format.cells(Reader().read(events))
        except FrameError as error:
            raise FrameError(f"{name} {error}") from error
        return self._verdict(cells, self.format.is_familiar(cells))

    def classify_many(self, windows: Iterable[Any]) -> list[Verdict]:
        if isinstance(windows, Events) or (
            isinstance(windows, np.ndarray) and windows.dtype.names and windows.ndim == 1
        ):
            raise FrameError("these are the events of one window; for that, call classify")
        return [self.classify_clip(events, f"window {index}") for index, events in enumerate(windows)]

    def classify_recording(self, path: PathLike) -> Iterator[tuple[tuple[int, int] | None, Verdict]]:
        """A verdict for each window, with its start and end in microseconds; or with None, if it is all one clip."""
        for clip in clips_of(path, *self.format.lengths_us):
            span, events = (clip[:2], clip.events) if isinstance(clip, Window) else (None, clip)
            yield span, self.classify_clip(events, f"{path}:")

    def classify_files(self, paths: Sequence[PathLike]) -> Iterator[Verdict | FrameError]:
        """A verdict for each recording of one clip, in order, or the error that names it."""
        return thread_map(self._classify_file, paths)

    def _classify_file(self, path: PathLike) -> Verdict | FrameError:
        try:
            span, verdict = next(self.classify_recording(path))
        except FrameError as error:
            return error
        return FrameError(f"{path}: is longer than one clip; call classify_recording") if span else verdict

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.definition, self._asked_for)

    def __repr__(self) -> str:
        return f"<ecojet.EventModel of {', '.join(self.labels)}; {self.window_us / 1000:g} ms; on {self.backend}>"


class CountModel(EventModel):
    """Jets, on an image of the ON and OFF counts."""

    def __init__(self, definition: JetModel, backend: str = "auto") -> None:
        assert definition.events
        super().__init__(definition, definition.events, backend)
        self._jets = Model(definition, backend)
        self.backend_reason = self._jets.backend_reason

    @property
    def backend(self) -> str:
        return self._jets.backend

    def _verdict(self, cells: Cells, familiar: bool) -> Verdict:
        verdict = self._jets.classify(cells.count_image(self.format.count_gain))
        return verdict if familiar else verdict._replace(confidence=0.0, familiar=False, passes=False)


class VitClassifier(EventModel):
    """`threshold` and `max_tokens` can be set at any time."""

    definition: VitModel

    def __init__(self, definition: VitModel, backend: str = "auto") -> None:
        super().__init__(definition, definition.events, backend)
        self._runtime, self.backend_reason = choose_runtime(definition, backend)
        self._judge = definition.decision.judge(familiar_limit=0)

    @property
    def backend(self) -> str:
        return self._runtime.name

    @property
    def threshold(self) -> float:
        return self.definition.pruning.threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        self.definition = self.definition.steered(threshold, None)

    @property
    def max_tokens(self) -> int:
        return self.definition.pruning.max_tokens

    @max_tokens.setter
    def max_tokens(self, max_tokens: int) -> None:
        self.definition = self.definition.steered(None, max_tokens)

    def _verdict(self, cells: Cells, familiar: bool) -> Verdict:
        scores = self._runtime.run(Patches(picture_of(cells)).pruned(self.definition.pruning))
        return self._judge([*scores, not familiar])
