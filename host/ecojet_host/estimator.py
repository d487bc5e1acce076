"""Training and classifying arrays of images through scikit-learn's interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ecojet import DatasetError, FrameError, Model, Verdict
from ecojet.files import PathLike
from ecojet.frames import Pixels
from ecojet.frames.prepare import checked_pixels
from ecojet.model.file import save_model
from ecojet.model.geometry import Box
from ecojet_host.training.photos import Source
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train


class JetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`ecojet train` as an estimator. Its parameters are that command's options; `backend` runs `predict`.

    Images are uint8 or uint16, HxW or HxWx3 in RGB order: an array with one more axis, or a list of any sizes.
    After `fit`, `classes_` holds the labels, `model_` the integer model and `held_out_` its measured figures.
    """

    def __init__(
        self,
        method: str = Settings.method,
        *,
        good: Any = None,
        max_escapes: float | None = None,
        crop: Sequence[int] | None = None,
        rotate: bool = False,
        binning: int | None = None,
        n_jets: int | None = None,
        n_trees: int | None = None,
        max_depth: int = Settings.depth,
        n_taps: int = Settings.taps,
        n_units: int = Settings.units,
        max_delta: int = Settings.max_delta,
        max_sigma: int = Settings.max_sigma,
        population: int = Settings.population,
        patience: int = Settings.patience,
        random_state: Any = Settings.seed,
        backend: str = "auto",
        cluster: str | None = None,
    ) -> None:
        self.method = method
        self.good = good
        self.max_escapes = max_escapes
        self.crop = crop
        self.rotate = rotate
        self.binning = binning
        self.n_jets = n_jets
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.n_taps = n_taps
        self.n_units = n_units
        self.max_delta = max_delta
        self.max_sigma = max_sigma
        self.population = population
        self.patience = patience
        self.random_state = random_state
        self.backend = backend
        self.cluster = cluster

    def fit(self, X: Any, y: Any) -> "JetClassifier":
        labels = column_or_1d(y)
        if len(labels) != len(X) or not len(labels):
            raise DatasetError(f"there are {len(X)} images and {len(labels)} labels; each image needs one")
        check_classification_targets(labels)
        images = list(X)

        def read(index: int) -> Pixels:
            try:
                return checked_pixels(images[index])
            except FrameError as error:
                raise FrameError(f"image {index} {error}") from error

        classes, numbers = np.unique(labels, return_inverse=True)
        source = Source([f"image {index}" for index in range(len(images))], read)
        self.model_ = train(source, [str(label) for label in classes], numbers, self._settings())
        if self.model_.anomaly:
            good, bad = self.model_.decision.labels
            classes = np.array([classes[0] if len(classes) == 1 else good, bad], object)
        self.classes_ = classes
        self.held_out_ = self.model_.training["held_out"]
        self._device: Model | None = None
        return self

    def classify(self, X: Any) -> list[Verdict]:
        """Whole verdicts. Only these say whether a frame is familiar and whether it passes."""
        check_is_fitted(self)
        if self._device is None or self.backend not in ("auto", self._device.backend):
            self._device = Model(self.model_, self.backend)
        return self._device.classify_many(X)

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def decision_function(self, X: Any) -> NDArray[np.int64]:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return softmax(self._scores(X) * self.model_.decision.confidence_slope, axis=1)

    def save(self, path: PathLike) -> "JetClassifier":
        check_is_fitted(self)
        save_model(self.model_, path)
        return self

    def _scores(self, X: Any) -> NDArray[np.int64]:
        return np.array([verdict.scores for verdict in self.classify(X)], np.int64).reshape(-1, len(self.classes_))

    def _settings(self) -> Settings:
        if self.crop is not None and len(self.crop) != 4:
            raise DatasetError(f"the crop must be (x, y, width, height), not {self.crop!r}")
        seed = _plain(self.random_state)
        return Settings(
            method=self.method,
            good=() if self.good is None else tuple(map(str, np.atleast_1d(self.good))),
            max_escapes=self.max_escapes,
            crop=None if self.crop is None else Box(*map(int, self.crop)),
            rotate=bool(self.rotate),
            seed=seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31 - 1)),
            binning=_plain(self.binning),
            jets=_plain(self.n_jets),
            trees=_plain(self.n_trees),
            depth=_plain(self.max_depth),
            taps=_plain(self.n_taps),
            units=_plain(self.n_units),
            max_delta=_plain(self.max_delta),
            max_sigma=_plain(self.max_sigma),
            population=_plain(self.population),
            patience=_plain(self.patience),
            cluster=self.cluster,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A loaded kernel cannot be pickled; the next `predict` loads it again."""
        state = super().__getstate__()
        return {**state, "_device": None} if "_device" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _plain(value: Any) -> Any:
    """Grids are often made with numpy, whose integers are not `int`."""
    return value.item() if isinstance(value, np.generic) else value
