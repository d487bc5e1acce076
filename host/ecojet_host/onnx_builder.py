"""An ONNX graph, written a node at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 9


class OnnxBuilder:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input that is no name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [f"{operator}{len(self._nodes)}.{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0] if outputs == 1 else results

    def _constant(self, values: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values), f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def model(self, name: str, inputs: Sequence[ValueInfoProto], output: ValueInfoProto) -> bytes:
        """The last node gives the output."""
        self._nodes[-1].output[0] = output.name
        graph = helper.make_graph(self._nodes, name, inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="ecojet")
        return model.SerializeToString()
