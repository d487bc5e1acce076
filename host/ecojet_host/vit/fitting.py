"""One stage of fine-tuning.

Beyond the paper, a stage may warm up and then decay its rate, teach the head faster, smooth its labels, leave
out tokens at random, and show rare classes more often.
"""

import copy
import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ecojet.errors import DatasetError
from ecojet.events.patches import Patches, Tokens
from ecojet.parallel import thread_map
from ecojet_host.progress import progress
from ecojet_host.training.photos import Indices
from ecojet_host.vit.augment import posed
from ecojet_host.vit.checkpoint import Checkpoint
from ecojet_host.vit.examples import Examples
from ecojet_host.vit.network import Batch, Network
from ecojet_host.vit.recipe import Stage

log = logging.getLogger(__name__)

WARM_UP, WEIGHT_DECAY, SMOOTHING, MOST_LEFT_OUT = 0.08, 0.05, 0.1, 0.3
# The projection has so many small weights that the usual rate would erase what it has learnt.
RATE_FACTORS = {"head": 10, "projection": 0.2}
JUDGED_AT_ONCE = 8


def fit(
    network: Network, examples: Examples, kept: Indices, validation: Indices, stage: Stage, seed: int, saved: Checkpoint
) -> None:
    """Each epoch's chances depend only on its number, so a run that was stopped ends as an unbroken one would."""
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    optimiser = _optimiser(network, stage)
    state = saved.load() or {"epochs": 0, "weights": network.state_dict(), "best": None, "best_accuracy": -1.0}
    network.load_state_dict(state["weights"])
    if state.get("optimiser"):
        optimiser.load_state_dict(state["optimiser"])
    shown = kept if stage.as_paper else _evened(kept, examples.labels)
    bar = progress(None, "training", stage.epochs * len(shown))
    bar.update(state["epochs"] * len(shown))
    for epoch in range(state["epochs"], stage.epochs):
        for share_done, batch, labels in _batches(examples, shown, stage, (seed, epoch)):
            _step(network, optimiser, stage, (epoch + share_done) / stage.epochs, batch, labels)
            bar.update(len(labels))
        if stage.as_paper:
            guesses = logits(network, examples.tokens(validation, stage.pruning)).argmax(axis=1)
            if (accuracy := float(np.mean(guesses == examples.labels[validation]))) > state["best_accuracy"]:
                state |= {"best": copy.deepcopy(network.state_dict()), "best_accuracy": accuracy}
        state |= {"epochs": epoch + 1, "optimiser": optimiser.state_dict()}
        if epoch + 1 == stage.epochs:
            network.load_state_dict(state["best"] or network.state_dict())
            state |= {"best": None, "optimiser": None}
        state["weights"] = network.state_dict()
        saved.save(**state)
    bar.close()


@torch.no_grad()
def logits(network: Network, clips: Iterable[Tokens]) -> NDArray[np.float32]:
    clips, rows = iter(clips), []
    while batch := list(islice(clips, JUDGED_AT_ONCE)):
        rows.append(network(Batch.of(batch)).cpu().numpy())
    return np.concatenate(rows)


def _optimiser(network: Network, stage: Stage) -> torch.optim.Optimizer:
    if stage.as_paper:
        return torch.optim.AdamW(network.parameters(), stage.rate, fused=True)
    groups = [
        {
            "params": [each],
            "factor": RATE_FACTORS.get(name.split(".")[0], 1),
            "weight_decay": WEIGHT_DECAY * (each.ndim > 1),
        }
        for name, each in network.named_parameters()
    ]
    return torch.optim.AdamW(groups, stage.rate, fused=True)


def _evened(kept: Indices, labels: Indices) -> Indices:
    sizes = np.bincount(labels[kept])
    return np.repeat(kept, np.rint(np.sqrt(sizes.max() / sizes[labels[kept]])).astype(int))


def _batches(
    examples: Examples, shown: Indices, stage: Stage, seed: tuple[int, int]
) -> Iterable[tuple[float, Batch, torch.Tensor]]:
    order = np.random.default_rng(seed).permutation(shown)

    def tokens(place: int) -> Tokens:
        rng, pruning = np.random.default_rng([*seed, place]), stage.pruning
        if (seed[1] + place / len(order)) / stage.epochs < stage.unpruned_share:
            pruning = replace(pruning, threshold=0)
        elif rng.random() < stage.mixed_share:
            pruning = replace(pruning, threshold=rng.uniform(0, stage.mixed_up_to))
        patches, positions = Patches(posed(examples.picture(order[place]), stage.poses, rng)).pruned(pruning)
        left_out = 0 if stage.as_paper else int(len(positions) * rng.uniform(0, MOST_LEFT_OUT))
        left_in = rng.permutation(len(positions))[left_out:]
        return Tokens(patches[left_in], positions[left_in])

    made = thread_map(tokens, range(len(order)))
    for places in np.array_split(np.arange(len(order)), math.ceil(len(order) / stage.batch)):
        batch = Batch.of(list(islice(made, len(places))))
        yield (places.mean() + 0.5) / len(order), batch, torch.from_numpy(examples.labels[order[places]])


def _step(
    network: Network, optimiser: torch.optim.Optimizer, stage: Stage, done: float, batch: Batch, labels: torch.Tensor
) -> None:
    output = network(batch)
    loss = functional.cross_entropy(
        output, labels.to(output.device), label_smoothing=0 if stage.as_paper else SMOOTHING
    )
    if not loss.isfinite():
        raise DatasetError("training diverged; try another --seed, or check the backbone's weights")
    optimiser.zero_grad()
    loss.backward()
    if not stage.as_paper:
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
        rate = stage.rate * min(done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        for group in optimiser.param_groups:
            group["lr"] = rate * group["factor"]
    optimiser.step()
