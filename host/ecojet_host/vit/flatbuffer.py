"""Writing a TFLite file, operator by operator, through LiteRT's own schema."""

from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SCHEMA_VERSION = 3


class Format(NamedTuple):
    """A level q stands for (q - zero) x scale. Without a scale, it is a plain integer."""

    dtype: type
    scale: Any = None
    zero: int = 0


class Operand(NamedTuple):
    number: int
    format: Format


class Flatbuffer:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._model = schema.ModelT(SCHEMA_VERSION, [], [self._graph], "ecojet", [schema.BufferT()])

    def tensor(self, format: Format, shape: tuple[int, ...] = (), name: str | None = None) -> Operand:
        """A side of -1 varies. Only inputs need a shape, since the interpreter works out the others."""
        kind = getattr(schema.TensorType, np.dtype(format.dtype).name.upper())
        tensor = schema.TensorT([abs(side) for side in shape], kind, name=name or f"t{len(self._graph.tensors)}")
        tensor.shapeSignature = list(shape)
        if format.scale is not None:
            scales = np.atleast_1d(format.scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[format.zero] * len(scales))
        self._graph.tensors.append(tensor)
        return Operand(len(self._graph.tensors) - 1, format)

    def constant(self, levels: Any, format: Format = Format(np.int32)) -> Operand:  # noqa: B008 (a tuple)
        values: np.ndarray = np.asarray(levels, format.dtype)
        operand = self.tensor(format, values.shape)
        self._graph.tensors[-1].buffer = len(self._model.buffers)
        self._model.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return operand

    def apply(self, operator: str, *inputs: Operand, to: Format | None = None, options: Any = None) -> Operand:
        """The result has the first input's format, unless `to` gives another."""
        code, codes = getattr(schema.BuiltinOperator, operator), self._model.operatorCodes
        if code not in (each.builtinCode for each in codes):
            codes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        result = self.tensor(to or inputs[0].format)
        index = [each.builtinCode for each in codes].index(code)
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")) if options else 0
        self._graph.operators.append(
            schema.OperatorT(index, [each.number for each in inputs], [result.number], kind, options)
        )
        return result

    def serialised(self, inputs: list[Operand], output: Operand) -> bytes:
        self._graph.inputs, self._graph.outputs = [each.number for each in inputs], [output.number]
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
