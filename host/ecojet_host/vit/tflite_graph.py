"""The ViT in integers alone, since TFLite's float kernels use instructions that the Cortex-A9 lacks.

Products are int8. The residual stream is int16, as some tokens are many times larger than others.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, nn

from ecojet.events.patches import LEVELS_A_SIGMA, PATCH_VALUES
from ecojet_host.vit.flatbuffer import Flatbuffer, Format, Operand
from ecojet_host.vit.graph import Graph, array, quantised_rows, query_key_value
from ecojet_host.vit.network import Block, Mlp, Network
from ecojet_host.vit.ranges import Ranges

STREAM_HEADROOM, LOGIT_HEADROOM = 1.5, 1.5
RECIPROCAL_ONE = 2**20
LEAST_MAGNITUDE = RECIPROCAL_ONE // 2**15 + 1  # so that its reciprocal fits int16
NORMALISED = Format(np.int16, 2**-12)
SHARES = Format(np.int8, 1 / 256, -128)  # the only format that TFLite's softmax gives
GELU_FLAT_BELOW = -3.5


def to_tflite(network: Network, ranges: Ranges) -> bytes:
    return _TfliteGraph(network, ranges).serialised()


def _int8(low: float, high: float) -> Format:
    low, high = min(low, 0), max(high, 1e-3)
    return Format(np.int8, (high - low) / 255, round(-low * 255 / (high - low)) - 128)


def _int16(largest: float) -> Format:
    return Format(np.int16, STREAM_HEADROOM * largest / 2**15)


class _TfliteGraph(Graph[Operand]):
    def __init__(self, network: Network, ranges: Ranges) -> None:
        super().__init__(network)
        self._ranges, self._file = ranges, Flatbuffer()
        self._apply, self._constant = self._file.apply, self._file.constant
        self._patches = self._file.tensor(Format(np.int8, 1 / LEVELS_A_SIGMA), (-1, PATCH_VALUES), "patches")
        self._positions = self._file.tensor(Format(np.int32), (-1,), "positions")

    def serialised(self) -> bytes:
        return self._file.serialised([self._patches, self._positions], self.logits())

    def _usual(self, layer: nn.Module, name: str) -> Format:
        return _int8(*self._ranges.usual(layer, name))

    def _product(self, rows: Operand, weight: Tensor, bias: Tensor, to: Format) -> Operand:
        levels, scales = quantised_rows(weight, 127)
        bias_scales = scales * np.float32(rows.format.scale)
        weights = self._constant(levels, Format(np.int8, scales))
        biases = self._constant(np.rint(array(bias) / bias_scales).clip(-(2**30), 2**30), Format(np.int32, bias_scales))
        return self._apply("FULLY_CONNECTED", rows, weights, biases, to=to, options=schema.FullyConnectedOptionsT())

    def embedded(self) -> Operand:
        network, first_norm = self.network, self.network.each_block()[0].norm1
        largest = max(self._ranges.largest(first_norm, "input"), np.abs(array(network.positions.weight)).max())
        stream = _int16(float(largest))
        table, class_token = (
            self._constant(np.rint(array(each) / stream.scale), stream)
            for each in (network.positions.weight, network.class_token[None])
        )
        places = self._apply("GATHER", table, self._positions, options=schema.GatherOptionsT())
        rows = self._sum(places, self.linear(self._patches, network.projection), stream)
        return self._apply("CONCATENATION", class_token, rows, options=schema.ConcatenationOptionsT())

    def norm(self, stream: Operand, layer: nn.LayerNorm) -> Operand:
        """By the mean magnitude, as squares would not fit. In a rotated stream, that follows the RMS within 2%."""
        axis, kept = self._constant([1]), schema.ReducerOptionsT(keepDims=True)
        magnitude = self._apply("MEAN", self._apply("ABS", stream), axis, options=kept)
        magnitude = self._apply("CAST", magnitude, to=Format(np.int32))
        magnitude = self._apply("MAXIMUM", magnitude, self._constant([[LEAST_MAGNITUDE]]))
        reciprocal = self._apply("DIV", self._constant([[RECIPROCAL_ONE]]), magnitude, options=schema.DivOptionsT())
        scale = self._ranges.mean(layer, "mean magnitude") / RECIPROCAL_ONE / stream.format.scale
        reciprocal = self._apply("CAST", reciprocal, to=Format(np.int16, scale))
        normalised = self._apply("MUL", stream, reciprocal, to=NORMALISED, options=schema.MulOptionsT())
        return self._apply("QUANTIZE", normalised, to=self._usual(layer, "output"))

    def linear(self, rows: Operand, layer: nn.Linear) -> Operand:
        """With no zero point, so that a cast widens it. tflite-runtime cannot requantise to int16."""
        largest = max(*map(abs, self._ranges.usual(layer, "output")), 1e-3)
        if layer is self.network.head:
            largest = LOGIT_HEADROOM * max(self._ranges.largest(layer, "output"), 1)
        return self._product(rows, layer.weight, layer.bias, Format(np.int8, largest / 127))

    def attention(self, asking: Operand, seen: Operand, block: Block) -> Operand:
        width, swap, by_head = block.proj.in_features, self._constant([1, 0, 2]), []
        names, inputs = ("query", "key", "value"), (asking, seen, seen)
        for name, rows, layer in zip(names, inputs, query_key_value(block), strict=True):
            product = self._product(rows, *layer, self._usual(block.qkv, name))
            split = self._apply("RESHAPE", product, self._constant([-1, block.heads, width // block.heads]))
            by_head.append(self._apply("TRANSPOSE", split, swap))
        query, key, value = by_head
        transposed, plain = schema.BatchMatMulOptionsT(adjY=True), schema.BatchMatMulOptionsT()
        affinity = self._apply("BATCH_MATMUL", query, key, to=self._usual(block.qkv, "affinity"), options=transposed)
        shares = self._apply("SOFTMAX", affinity, to=SHARES, options=schema.SoftmaxOptionsT(beta=1))
        mixed = self._apply("BATCH_MATMUL", shares, value, to=self._usual(block.proj, "input"), options=plain)
        return self._apply("RESHAPE", self._apply("TRANSPOSE", mixed, swap), self._constant([-1, width]))

    def hidden(self, rows: Operand, mlp: Mlp) -> Operand:
        low, high = self._ranges.usual(mlp.fc1, "output")
        product = self._product(rows, mlp.fc1.weight, mlp.fc1.bias, _int8(max(low, GELU_FLAT_BELOW), high))
        return self._apply("GELU", product, to=self._usual(mlp.fc2, "input"), options=schema.GeluOptionsT())

    def plus(self, stream: Operand, change: Operand, reader: nn.LayerNorm) -> Operand:
        return self._sum(stream, change, _int16(self._ranges.largest(reader, "input")))

    def _sum(self, stream: Operand, change: Operand, to: Format) -> Operand:
        widened = self._apply("CAST", change, to=Format(np.int16, change.format.scale))
        return self._apply("ADD", stream, widened, to=to, options=schema.AddOptionsT(potScaleInt16=False))

    def first_row(self, rows: Operand) -> Operand:
        return self._apply("SLICE", rows, self._constant([0, 0]), self._constant([1, -1]))
