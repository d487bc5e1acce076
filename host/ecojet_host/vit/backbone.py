"""An ImageNet ViT from the model hub or a folder, adapted to voxel grids."""

import math
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ecojet.errors import DatasetError
from ecojet.events.patches import COLUMNS, PATCH, ROWS
from ecojet.model.vit_model import Encoder
from ecojet_host.vit.network import Network

WEIGHTS = "model.safetensors"
HEAD_WIDTH = 64
# Brightness and the two opponent colours, each about as strong as it is in a photo.
AS_COLOURS = np.array([(1, 1, 1), (1, 0, -1), (-0.5, 1, -0.5)]) * [[0.25], [0.12], [0.05]]


def read_backbone(name: str) -> dict[str, Tensor]:
    """Safetensors only: a pickled checkpoint could run anything."""
    try:
        path = Path(name, WEIGHTS) if Path(name).is_dir() else name if Path(name).is_file() else None
        return load_file(path or hf_hub_download(name, WEIGHTS))
    except (OSError, ValueError, SafetensorError) as error:
        raise DatasetError(
            f"the backbone {name} cannot be read ({str(error).strip().splitlines()[0]}); "
            f"with no way to the model hub, give --backbone a folder that holds a timm ViT's {WEIGHTS}"
        ) from error


def adapted(name: str, classes: int, components: NDArray[np.float64]) -> Network:
    """`components` are three mixes of the grid's channels, which the patch projection starts by seeing as colours."""
    weights = {
        key.replace("attn.", "").replace("mlp.", "mlps.0."): value.float() for key, value in read_backbone(name).items()
    }
    try:
        width, hidden = weights["blocks.0.mlps.0.fc2.weight"].shape
        depth = sum(key.endswith("fc2.weight") for key in weights)
        network = Network(Encoder(width, depth, max(width // HEAD_WIDTH, 1), hidden), classes)
        positions, filters = weights.pop("pos_embed")[0], weights.pop("patch_embed.proj.weight")
        colours = torch.from_numpy(AS_COLOURS.T @ components).float()
        weights |= {
            "projection.weight": torch.einsum("wryx,rc->wyxc", filters.view(width, 3, PATCH, PATCH), colours).flatten(
                1
            ),
            "projection.bias": weights.pop("patch_embed.proj.bias"),
            "class_token": weights.pop("cls_token")[0, 0] + positions[0],
            "positions.weight": _stretched(positions[1:]),
            "head.weight": torch.zeros(classes, width),
            "head.bias": torch.zeros(classes),
        }
        network.load_state_dict(weights)
    except (KeyError, RuntimeError, ValueError) as error:
        raise DatasetError(f"the backbone {name} is not one of timm's plain ViTs with patches of {PATCH}") from error
    return network


def _stretched(positions: Tensor) -> Tensor:
    side = math.isqrt(len(positions))
    square = positions.T.unflatten(1, (side, side))[None]
    return functional.interpolate(square, (ROWS, COLUMNS), mode="bicubic")[0].flatten(1).T
