"""The network's shape for one clip, which each export format fills in with its own operators."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from ecojet_host.vit.network import Block, Mlp, Network

Value = TypeVar("Value")


class Graph(ABC, Generic[Value]):
    """Of a network that has been `folded`."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def logits(self) -> Value:
        blocks, stream = self.network.each_block(), self.embedded()
        for block in blocks:
            asking = seen = self.norm(stream, block.norm1)
            if block is blocks[-1]:
                asking, stream = self.first_row(seen), self.first_row(stream)
            stream = self.plus(stream, self.linear(self.attention(asking, seen, block), block.proj), block.norm2)
            normalised = self.norm(stream, block.norm2)
            following = self.network.norm if block is blocks[-1] else blocks[blocks.index(block) + 1].norm1
            for mlp in block.each_mlp():
                stream = self.plus(stream, self.linear(self.hidden(normalised, mlp), mlp.fc2), following)
        return self.linear(self.norm(stream, self.network.norm), self.network.head)

    @abstractmethod
    def embedded(self) -> Value:
        """The class token, then a row for each patch."""

    @abstractmethod
    def norm(self, stream: Value, layer: nn.LayerNorm) -> Value: ...

    @abstractmethod
    def linear(self, rows: Value, layer: nn.Linear) -> Value: ...

    @abstractmethod
    def attention(self, asking: Value, seen: Value, block: Block) -> Value: ...

    @abstractmethod
    def hidden(self, rows: Value, mlp: Mlp) -> Value:
        """The first layer and its GELU."""

    @abstractmethod
    def plus(self, stream: Value, change: Value, reader: nn.LayerNorm) -> Value: ...

    @abstractmethod
    def first_row(self, rows: Value) -> Value: ...


def array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().numpy()


def quantised_rows(weight: Tensor, levels: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each output's weights as whole numbers up to `levels`, and its scale."""
    scales = np.maximum(np.abs(array(weight)).max(axis=1), 1e-6) / np.float32(levels)
    return np.rint(array(weight) / scales[:, None]).astype(np.int8), scales


def query_key_value(block: Block) -> list[tuple[Tensor, Tensor]]:
    """Each one's weight and bias. The query's include the scale of the attention."""
    (query, key, value), biases = block.qkv.weight.chunk(3), block.qkv.bias.chunk(3)
    scale = (len(query) // block.heads) ** -0.5
    return [(query * scale, biases[0] * scale), (key, biases[1]), (value, biases[2])]
