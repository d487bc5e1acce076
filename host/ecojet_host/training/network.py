"""Fitting the network in floats, on the device's own levels, and rounding it to integers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from ecojet.backends.reference import levels
from ecojet.model.checks import INT16_MAX, INT16_MIN
from ecojet.model.jet import shift_to_fit
from ecojet.model.network import MAX_ACTIVATION, MAX_BIAS, MAX_SHIFT, MAX_VOTE, MAX_WEIGHT, UNIT, VOTE_SHIFT, Network
from ecojet_host.progress import progress
from ecojet_host.training.photos import Indices
from ecojet_host.training.pool_reader import Values

EPOCHS, LEAST_STEPS, BATCH = 18, 200, 256
LEARNING_RATE, WARM_UP, DECAY = 3e-3, 0.1, 0.05
NOISE, DROPOUT, SMOOTHING = 0.15, 0.15, 0.05
NOISE_ROWS = 1024
ROWS_SAMPLED = 4000
HEADROOM = 2
"""How much further than in training a unit may go before it is clipped."""

Floats = NDArray[np.float32]


def one_blas_thread() -> Any:
    """More would gain nothing at these sizes, and could round differently on another number of cores."""
    return threadpool_limits(1, "blas")


class Layers(NamedTuple):
    weights: Floats
    biases: Floats
    votes: Floats
    class_biases: Floats


class FittedNetwork:
    def __init__(self, values: Values, labels: Indices, n_classes: int, units: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        inputs = _levels(values)
        self._sample = inputs[rng.permutation(len(inputs))[:ROWS_SAMPLED]].astype(np.float32)
        self._mean, deviation = self._sample.mean(axis=0), self._sample.std(axis=0)
        # A pool that hardly moves must not be magnified until its noise decides.
        self._scale = 1 / np.maximum(deviation, np.median(deviation) / 3 + 1)
        with one_blas_thread():
            self._layers = self._descend(inputs, labels, n_classes, units, rng)

    def _descend(self, inputs: Values, labels: Indices, n_classes: int, units: int, rng: np.random.Generator) -> Layers:
        """AdamW, with a rate that rises briefly and then falls to nothing."""

        def drawn(rows: int, columns: int, deviation: float) -> Floats:
            return rng.standard_normal((rows, columns), np.float32) * np.float32(deviation)

        width, steps = inputs.shape[1], max(EPOCHS * len(inputs) // BATCH, LEAST_STEPS)
        first, second = drawn(width, units, 0.5 / width**0.5), drawn(units, n_classes, 0.5 / units**0.5)
        layers = Layers(first, np.zeros(units, np.float32), second, np.zeros(n_classes, np.float32))
        moments = [(np.zeros_like(each), np.zeros_like(each)) for each in layers]
        offsets = drawn(NOISE_ROWS + BATCH, width, NOISE) - self._mean * self._scale
        kept = ((rng.random((NOISE_ROWS + BATCH, units)) > DROPOUT) / (1 - DROPOUT)).astype(np.float32)
        targets = (np.eye(n_classes) * (1 - SMOOTHING) + SMOOTHING / n_classes).astype(np.float32)

        for step in progress(range(1, steps + 1), "fitting the network"):
            rows, start = rng.integers(len(inputs), size=BATCH), rng.integers(NOISE_ROWS)
            batch = inputs[rows].astype(np.float32)
            batch *= self._scale
            batch += offsets[start : start + BATCH]
            gradients = _gradients(layers, batch, targets[labels[rows]], kept[start : start + BATCH])
            rate = LEARNING_RATE * min(step / steps / WARM_UP, (1 - step / steps) / (1 - WARM_UP))
            for value, gradient, (mean, square) in zip(layers, gradients, moments, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                value *= 1 - rate * DECAY
                value -= rate * (1 - 0.99**step) ** 0.5 * mean / (np.sqrt(square) + 1e-8)
        return layers

    def log_odds(self, values: Values) -> Floats:
        layers, inputs = self._layers, (_levels(values) - self._mean) * self._scale
        with one_blas_thread():
            return np.maximum(inputs @ layers.weights + layers.biases, 0) @ layers.votes + layers.class_biases

    def rounded(self, score_scale: int) -> tuple[Network, tuple[int, ...]]:
        """And what it adds to each class's bias. A unit of log odds becomes `score_scale`."""
        layers = self._layers
        folded = layers.weights.T * self._scale
        gains = MAX_WEIGHT / np.abs(folded).max(axis=1)
        weights, units = np.rint(folded * gains[:, None]).astype(np.int32), np.zeros(len(gains), UNIT)
        units["bias"] = np.rint(layers.biases * gains - weights @ self._mean.astype(float)).clip(-MAX_BIAS, MAX_BIAS)
        peaks = (self._sample @ weights.T + units["bias"]).max(axis=0)
        units["shift"] = [min(shift_to_fit(int(HEADROOM * peak), MAX_ACTIVATION), MAX_SHIFT) for peak in peaks]
        votes = layers.votes * ((score_scale << VOTE_SHIFT) * 2.0 ** units["shift"] / gains)[:, None]
        network = Network(units, weights, np.rint(votes).clip(-MAX_VOTE, MAX_VOTE).astype(np.int32))
        return network, tuple(round(score_scale * bias) for bias in layers.class_biases.tolist())


def _levels(values: Values) -> Values:
    return levels(np.arange(INT16_MIN, INT16_MAX + 1)).astype(np.int16)[values.view(np.uint16) ^ 0x8000]


def _gradients(layers: Layers, batch: Floats, targets: Floats, kept: Floats) -> Layers:
    """Of the summed cross-entropy."""
    sums = batch @ layers.weights + layers.biases
    slopes = (sums > 0) * kept
    active = sums * slopes
    errors = softmax(active @ layers.votes + layers.class_biases, axis=1) - targets
    blames = errors @ layers.votes.T * slopes
    return Layers(batch.T @ blames, blames.sum(axis=0), active.T @ errors, errors.sum(axis=0))
