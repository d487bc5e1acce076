"""The ViT in standard ONNX operators: int8 products, with their inputs' ranges taken as it runs."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from torch import Tensor, nn

from ecojet.events.patches import LEVELS_A_SIGMA, PATCH_VALUES
from ecojet_host.onnx_builder import OnnxBuilder
from ecojet_host.vit.graph import Graph, array, quantised_rows, query_key_value
from ecojet_host.vit.network import NORM_EPSILON, Block, Mlp, Network

# AVX2 adds two products in 16 bits, and 2 x 255 x 63 fits. With 127 it would saturate, on some CPUs only.
WEIGHT_LEVELS = 63


def to_onnx(network: Network) -> bytes:
    return _OnnxGraph(network).serialised()


class _OnnxGraph(Graph[str]):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._builder = OnnxBuilder()
        self._node = self._builder.node

    def serialised(self) -> bytes:
        self.logits()
        inputs = [
            helper.make_tensor_value_info("patches", TensorProto.INT8, ["tokens", PATCH_VALUES]),
            helper.make_tensor_value_info("positions", TensorProto.INT32, ["tokens"]),
        ]
        output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, self.network.head.out_features])
        return self._builder.model("dvs-vit", inputs, output)

    def _product(self, levels: str, scale: Any, zero: Any, weight: Tensor, bias: Tensor) -> str:
        """onnxruntime fuses this pattern into one kernel."""
        weights, scales = quantised_rows(weight, WEIGHT_LEVELS)
        sums = self._node("MatMulInteger", levels, weights.T, zero, np.zeros(len(scales), np.int8))
        scaled = self._node("Mul", self._node("Cast", sums, to=TensorProto.FLOAT), self._node("Mul", scale, scales))
        return self._node("Add", scaled, array(bias))

    def _quantised(self, rows: str) -> list[str]:
        return self._node("DynamicQuantizeLinear", rows, outputs=3)

    def embedded(self) -> str:
        network, middle = self.network, np.uint8(128)
        unsigned = self._node("BitwiseXor", self._node("Cast", "patches", to=TensorProto.UINT8), middle)
        layer = network.projection
        rows = self._product(unsigned, np.float32(1 / LEVELS_A_SIGMA), middle, layer.weight, layer.bias)
        rows = self._node("Add", rows, self._node("Gather", array(network.positions.weight), "positions"))
        return self._node("Concat", array(network.class_token)[None], rows, axis=0)

    def norm(self, stream: str, layer: nn.LayerNorm) -> str:
        return self._node("LayerNormalization", stream, array(layer.weight), epsilon=NORM_EPSILON)

    def linear(self, rows: str, layer: nn.Linear) -> str:
        levels, scale, zero = self._quantised(rows)
        return self._product(levels, scale, zero, layer.weight, layer.bias)

    def attention(self, asking: str, seen: str, block: Block) -> str:
        width, inputs = block.proj.in_features, {rows: self._quantised(rows) for rows in dict.fromkeys((asking, seen))}
        by_head, orders = [], ([1, 0, 2], [1, 2, 0], [1, 0, 2])
        for rows, layer, order in zip((asking, seen, seen), query_key_value(block), orders, strict=True):
            levels, scale, zero = inputs[rows]
            split = self._node(
                "Reshape", self._product(levels, scale, zero, *layer), [-1, block.heads, width // block.heads]
            )
            by_head.append(self._node("Transpose", split, perm=order))
        query, key, value = by_head
        mixed = self._node("MatMul", self._node("Softmax", self._node("MatMul", query, key)), value)
        return self._node("Reshape", self._node("Transpose", mixed, perm=[1, 0, 2]), [-1, width])

    def hidden(self, rows: str, mlp: Mlp) -> str:
        return self._node("Gelu", self.linear(rows, mlp.fc1))

    def plus(self, stream: str, change: str, reader: nn.LayerNorm) -> str:
        return self._node("Add", stream, change)

    def first_row(self, rows: str) -> str:
        return self._node("Slice", rows, [0], [1])
