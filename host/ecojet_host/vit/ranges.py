"""How large each of a network's values gets on real clips, for a graph whose scales are fixed."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ecojet.events.patches import Tokens
from ecojet_host.vit.network import Batch, Network

CLIPS_COVERED = 0.9
"""One odd clip must not coarsen the scale for all the others."""


@torch.no_grad()
def watch(network: Network, clips: Iterable[Tokens], note: Callable[[nn.Module, Tensor, Tensor], None]) -> None:
    """Runs each clip alone, and shows `note` what goes into and out of each layer."""
    layers = [layer for layer in network.modules() if isinstance(layer, (nn.Linear, nn.LayerNorm))]
    hooks = [
        each.register_forward_hook(lambda layer, inputs, output: note(layer, inputs[0], output)) for each in layers
    ]
    for tokens in clips:
        network(Batch.of([tokens]))
    for hook in hooks:
        hook.remove()


class Ranges:
    """Keyed by a layer, and by what was seen there."""

    def __init__(self, network: Network, clips: Iterable[Tokens]) -> None:
        self._seen: dict[tuple[nn.Module, str], list[tuple[float, float]]] = defaultdict(list)
        self._heads = network.encoder.heads
        self._attentions = {block.qkv for block in network.each_block()}
        watch(network, clips, self._note)

    def _note(self, layer: nn.Module, rows: Tensor, output: Tensor) -> None:
        values = {"input": rows, "output": output}
        if isinstance(layer, nn.LayerNorm):
            values["mean magnitude"] = output.abs().mean()
        if layer in self._attentions:
            query, key, value = output.unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3)
            query = query * query.shape[2] ** -0.5
            values |= {"query": query, "key": key, "value": value, "affinity": query @ key.mT}
        for name, each in values.items():
            self._seen[layer, name].append((float(each.min()), float(each.max())))

    def usual(self, layer: nn.Module, name: str) -> tuple[float, float]:
        lows, highs = zip(*self._seen[layer, name], strict=True)
        return float(np.quantile(lows, 1 - CLIPS_COVERED)), float(np.quantile(highs, CLIPS_COVERED))

    def largest(self, layer: nn.Module, name: str) -> float:
        return float(np.abs(self._seen[layer, name]).max())

    def mean(self, layer: nn.Module, name: str) -> float:
        return float(np.mean(self._seen[layer, name]))
