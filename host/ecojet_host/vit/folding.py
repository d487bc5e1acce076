"""The same function with weights that quantise well.

A few of a ViT's channels are far larger than the rest, and one int8 scale would leave the rest no levels. Turning
the residual stream, and each head's space, by a random rotation spreads them over all channels and changes no output.
A few neurons, too, are a hundred times louder than the rest, on a few tokens. They get an MLP of their own.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ecojet.events.patches import Tokens
from ecojet_host.vit.network import Block, Mlp, Network
from ecojet_host.vit.ranges import watch

LOUD, AMONG = 2.5, 0.9
"""A neuron is loud if it peaks so many times higher than this share of them do."""


@torch.no_grad()
def folded(network: Network, clips: Sequence[Tokens]) -> Network:
    """Its norms have no weights, its stream has a mean of zero, and its keys and values have no bias."""
    result, generator = copy.deepcopy(network).cpu().double(), torch.Generator().manual_seed(0)
    width = network.encoder.width
    # Within the plane of zero mean, so that the rotation commutes with each norm.
    plane = torch.linalg.qr(torch.eye(width, dtype=torch.float64)[:, 1:] - 1 / width).Q
    turn = plane @ _rotation(width - 1, generator) @ plane.T
    for embedding in (result.class_token, result.positions.weight):
        embedding.copy_(embedding @ turn.T)
    _turn_output(result.projection, turn)
    for block in result.each_block():
        _absorb(block.norm1, block.qkv, turn)
        (mlp,) = block.each_mlp()
        _absorb(block.norm2, mlp.fc1, turn)
        _turn_heads(block, generator)
        _turn_output(block.proj, turn)
        _turn_output(mlp.fc2, turn)
    _absorb(result.norm, result.head, turn)
    _set_loud_neurons_apart(result.float(), clips)
    return result


def _set_loud_neurons_apart(network: Network, clips: Sequence[Tokens]) -> None:
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, _: Tensor, output: Tensor) -> None:
        peaks[layer] = torch.maximum(output.amax(dim=0), peaks.get(layer, torch.zeros(())))

    watch(network, clips, note)
    for block in network.each_block():
        (mlp,) = block.each_mlp()
        loud = peaks[mlp.fc1] > LOUD * peaks[mlp.fc1].quantile(AMONG)
        if loud.any():
            block.mlps = nn.ModuleList([_part(mlp, ~loud, mlp.fc2.bias), _part(mlp, loud, 0 * mlp.fc2.bias)])


def _part(mlp: Mlp, neurons: Tensor, bias: Tensor) -> Mlp:
    part = Mlp(len(bias), int(neurons.sum()))
    first, second = mlp.fc1, mlp.fc2
    part.fc1.load_state_dict({"weight": first.weight[neurons], "bias": first.bias[neurons]})
    part.fc2.load_state_dict({"weight": second.weight[:, neurons], "bias": bias})
    return part


def _rotation(size: int, generator: torch.Generator) -> Tensor:
    return torch.linalg.qr(torch.randn(size, size, generator=generator, dtype=torch.float64)).Q


def _turn_output(layer: nn.Linear, turn: Tensor) -> None:
    layer.weight.copy_(turn @ layer.weight)
    layer.bias.copy_(turn @ layer.bias)


def _absorb(norm: nn.LayerNorm, layer: nn.Linear, turn: Tensor) -> None:
    layer.bias.add_(layer.weight @ norm.bias)
    layer.weight.copy_(layer.weight * norm.weight @ turn.T)
    norm.reset_parameters()


def _turn_heads(block: Block, generator: torch.Generator) -> None:
    # Attention's shares sum to one, so a bias on the values passes through. One on the keys cancels in the softmax.
    _, key_bias, value_bias = block.qkv.bias.chunk(3)
    block.proj.bias.add_(block.proj.weight @ value_bias)
    key_bias.zero_()
    value_bias.zero_()
    turn = torch.block_diag(*[_rotation(len(key_bias) // block.heads, generator)] * block.heads)
    _turn_output(block.qkv, torch.block_diag(turn, turn, turn))
    block.proj.weight.copy_(block.proj.weight @ turn.T)
