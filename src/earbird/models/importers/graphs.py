"""Writing ONNX graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

type Value = str | float | Sequence[int] | NDArray[Any]
type Shapes = Mapping[str, Sequence[int]]

OPSET, IR_VERSION = 18, 9


class Graph:
    """Adds nodes to a graph, whose own names must not begin with `earbird/`."""

    def __init__(self, graph: onnx.GraphProto | None = None, opset: int = OPSET) -> None:
        self.proto = onnx.GraphProto(name="earbird") if graph is None else graph
        self._opset = opset

    def add(self, operator: str, *inputs: Value, name: str = "", **attributes: Any) -> str:
        """The name of a new node's output. Inputs are such names, or constants."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = name or f"earbird/{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def over_samples(self, reduction: str, pieces: str) -> str:
        """One value for each piece. Since opset 18, the axes are an input."""
        return (
            self.add(reduction, pieces, [1]) if self._opset >= 18 else self.add(reduction, pieces, axes=[1])
        )

    def constant(self, values: ArrayLike) -> str:
        array, name = np.asarray(values), f"earbird/constant{len(self.proto.initializer)}"
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name

    def declare(self, inputs: Shapes, outputs: Shapes, *, batch: int | str = "batch") -> None:
        """Make these the graph's ends: float32, with a batch axis before each shape."""
        for ends, shapes in ((self.proto.input, inputs), (self.proto.output, outputs)):
            del ends[:]
            for name, shape in shapes.items():
                ends.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch, *shape]))

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self.proto, opset_imports=opsets, ir_version=IR_VERSION)
