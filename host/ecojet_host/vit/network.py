"""The ViT in torch. Its layers are named much as timm names them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ecojet.events.patches import LEVELS_A_SIGMA, PATCH_VALUES, PATCHES, Tokens
from ecojet.model.vit_model import Encoder

NORM_EPSILON = 1e-6


class Batch(NamedTuple):
    """Clips with different numbers of tokens, end to end. Only attention ever sees padding."""

    patches: Tensor
    positions: Tensor
    present: Tensor
    """Clips x places, with each class token first: which places are not padding."""

    @classmethod
    def of(cls, clips: Sequence[Tokens]) -> "Batch":
        lengths = torch.tensor([len(each.positions) + 1 for each in clips])
        patches, positions = (torch.from_numpy(np.concatenate(each)) for each in zip(*clips, strict=True))
        return cls(patches, positions, torch.arange(int(lengths.max())) < lengths[:, None])


class Packing:
    """Between the rows of all tokens, and the padded clips x places."""

    def __init__(self, present: Tensor) -> None:
        self.mask = None if present.all() else present[:, None, None]
        self._shape, self._places = present.shape, present.flatten().nonzero()[:, 0]
        self.is_first = self._places % present.shape[1] == 0

    def padded(self, rows: Tensor) -> Tensor:
        if self.mask is not None:
            rows = rows.new_zeros(self._shape.numel(), rows.shape[1]).index_copy_(0, self._places, rows)
        return rows.unflatten(0, self._shape)

    def packed(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1) if self.mask is None else padded.flatten(0, 1).index_select(0, self._places)


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, rows: Tensor) -> Tensor:
        return self.fc2(functional.gelu(self.fc1(rows)))


class Block(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        width, self.heads = encoder.width, encoder.heads
        self.norm1, self.norm2 = nn.LayerNorm(width, NORM_EPSILON), nn.LayerNorm(width, NORM_EPSILON)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlps = nn.ModuleList([Mlp(width, encoder.hidden)])
        """Export may deal the neurons out over two."""

    def each_mlp(self) -> list[Mlp]:
        return [mlp for mlp in self.mlps if isinstance(mlp, Mlp)]

    def forward(self, stream: Tensor, packing: Packing, is_last: bool) -> Tensor:
        """The last gives only the class tokens, as nothing reads the others."""
        by_head = packing.padded(self.qkv(self.norm1(stream))).unflatten(2, (3, self.heads, -1))
        query, key, value = (each.transpose(1, 2) for each in by_head.unbind(2))
        if is_last:
            query, stream = query[:, :, :1], stream[packing.is_first]
        mixed = functional.scaled_dot_product_attention(query, key, value, packing.mask).transpose(1, 2).flatten(2)
        stream = stream + self.proj(mixed[:, 0] if is_last else packing.packed(mixed))
        normalised = self.norm2(stream)
        return sum((mlp(normalised) for mlp in self.mlps), stream)


class Network(nn.Module):
    def __init__(self, encoder: Encoder, classes: int) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.width
        self.projection = nn.Linear(PATCH_VALUES, width)
        self.class_token, self.positions = nn.Parameter(torch.zeros(width)), nn.Embedding(PATCHES, width)
        self.blocks = nn.ModuleList(Block(encoder) for _ in range(encoder.depth))
        self.norm, self.head = nn.LayerNorm(width, NORM_EPSILON), nn.Linear(width, classes)

    def each_block(self) -> list[Block]:
        return [block for block in self.blocks if isinstance(block, Block)]

    def forward(self, batch: Batch) -> Tensor:
        patches, positions, present = (each.to(self.class_token.device) for each in batch)
        packing = Packing(present)
        stream = self.class_token.repeat(len(packing.is_first), 1)
        stream[~packing.is_first] = self.projection(patches / LEVELS_A_SIGMA) + self.positions(positions)
        for block in self.blocks:
            stream = block(stream, packing, block is self.blocks[-1])
        return self.head(self.norm(stream))
