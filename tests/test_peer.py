"""The benchmark's peer must be the same model, or its ratio means nothing."""

import numpy as np
import pytest

from ecojet import BackendError
from ecojet.backends.reference import NumpyBackend
from ecojet_host.bench.command import measure
from ecojet_host.bench.peer import OpenCvModel
from random_models import random_model


@pytest.mark.parametrize("seed", range(30))
def test_the_peer_gives_the_references_scores(seed):
    rng = np.random.default_rng(seed)
    model, frames = random_model(rng, points=seed % 2, grouped=seed % 3 == 0, anomaly=seed % 5 == 4, units=seed % 4)
    peer = OpenCvModel(model)
    assert [peer.run(frame) for frame in frames] == NumpyBackend(model).run_many(frames)


def test_bench_refuses_to_time_a_peer_that_disagrees(rng, monkeypatch):
    monkeypatch.setattr(OpenCvModel, "run", lambda *_: [1, 2, 3])
    with pytest.raises(BackendError, match="cannot be compared"):
        measure(random_model(rng, anomaly=True)[0])
