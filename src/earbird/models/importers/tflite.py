"""Translating the TensorFlow Lite operators that BirdNET uses into ONNX, without TensorFlow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from earbird.cutters.pieces import Flags
from earbird.errors import ModelError
from earbird.models.importers.graphs import Graph, Value

_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_OPTIONS = {number: name for name, number in vars(tflite.BuiltinOptions).items() if name.endswith("Options")}
_ELEMENTWISE = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "SIN": "Sin", "LOGISTIC": "Sigmoid"}
_ELEMENTWISE |= {"GREATER": "Greater", "LESS": "Less", "SELECT_V2": "Where"}
_POOLS = {"MAX_POOL_2D": "MaxPool", "AVERAGE_POOL_2D": "AveragePool"}
# The runtime's fast layout needs full vectors: 8 channels with AVX2, and elsewhere up to 16.
_WIDEST = np.show_config("dicts")["SIMD Extensions"].get("found", [])[-1:]
_CHANNELS_AT_ONCE = 8 if _WIDEST == ["X86_V3"] else 16


@dataclass(frozen=True)
class Operator:
    name: str
    inputs: list[int]
    output: int
    options: Any


class Flatbuffer:
    """A TensorFlow Lite file. Tensors go by their numbers."""

    def __init__(self, content: bytes) -> None:
        self._model = tflite.Model.GetRootAsModel(content)
        self._graph = self._model.Subgraphs(0)
        self.input, self.output = int(self._graph.Inputs(0)), int(self._graph.Outputs(0))
        self.operators = [self._operator(at) for at in range(self._graph.OperatorsLength())]

    def constant(self, number: int) -> NDArray[Any]:
        tensor = self._graph.Tensors(number)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        shaped = values.reshape([tensor.Shape(at) for at in range(tensor.ShapeLength())])
        return np.asarray(shaped, np.float32 if shaped.dtype.kind == "f" else np.int64)

    def _operator(self, at: int) -> Operator:
        operator, options = self._graph.Operators(at), None
        code = self._model.OperatorCodes(operator.OpcodeIndex())
        if table := operator.BuiltinOptions():
            options = getattr(tflite, _OPTIONS[operator.BuiltinOptionsType()])()
            options.Init(table.Bytes, table.Pos)
        name = tflite.opcode2name(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
        return Operator(name, operator.InputsAsNumpy().tolist(), operator.Outputs(0), options)


@dataclass(frozen=True)
class Image:
    """A tensor with its channels first, where TensorFlow Lite has them last. Only some are `real`.

    `padding` (top, left, bottom, right) is left for the next convolution to add.
    """

    name: str
    real: Flags
    padding: Sequence[int] = ()

    def spread(self, weights: NDArray[Any], axis: int) -> NDArray[np.float32]:
        """Weights for its real channels, with zeros for the rest."""
        spread = np.zeros((len(self.real), *np.delete(weights.shape, axis)), np.float32)
        spread[self.real] = np.moveaxis(weights, axis, 0)
        return np.moveaxis(spread, 0, axis)


def translate_network(source: Flatbuffer, operators: Iterable[Operator], graph: Graph, first: Image) -> str:
    """Add operators on images, the first of which takes `first`. Gives the name of the last one's output."""
    images: dict[int, Image] = {}
    for operator in operators:
        # These only work out the shape for a RESHAPE that gives a MEAN its axes back. Here it keeps them.
        if operator.name not in ("SHAPE", "STRIDED_SLICE", "PACK"):
            images.setdefault(operator.inputs[0], first)
            image = _on_images(source, operator, graph, images)
            last = images[operator.output] = Image(
                _activated(image.name, operator, graph), image.real, image.padding
            )
    return last.name


def _on_images(source: Flatbuffer, operator: Operator, graph: Graph, images: dict[int, Image]) -> Image:
    image, name, options = images[operator.inputs[0]], operator.name, operator.options
    if name.endswith("CONV_2D"):
        return _convolution(source, operator, graph, image)
    if name == "PAD":
        return Image(image.name, image.real, source.constant(operator.inputs[1])[1:3].T.ravel().tolist())
    if name == "RESHAPE":
        return image
    if name == "MEAN":
        return Image(graph.add("GlobalAveragePool", image.name), image.real)
    if name == "CONCATENATION":
        parts = [images[each] for each in operator.inputs]
        joined = graph.add("Concat", *(each.name for each in parts), axis=1)
        return Image(joined, np.concatenate([each.real for each in parts]))
    if name in _POOLS:
        kernel, strides = (options.FilterHeight(), options.FilterWidth()), _strides(operator)
        return Image(graph.add(_POOLS[name], image.name, kernel_shape=kernel, strides=strides), image.real)
    inputs = (
        images[each].name if each in images else image.spread(source.constant(each), 0)[:, None, None]
        for each in operator.inputs
    )
    return Image(graph.add(_elementwise(operator), *inputs), image.real)


def _convolution(source: Flatbuffer, operator: Operator, graph: Graph, image: Image) -> Image:
    weights, bias = map(source.constant, operator.inputs[1:])
    settings: dict[str, Any] = {"strides": _strides(operator)}
    if image.padding:
        settings["pads"] = image.padding
    elif operator.options.Padding() == tflite.Padding.SAME:
        settings["auto_pad"] = "SAME_UPPER"
    if operator.name == "DEPTHWISE_CONV_2D":
        made, weights, settings["group"] = image, weights.transpose(3, 0, 1, 2), len(image.real)
    else:
        made = Image("", np.arange(len(bias) + -len(bias) % _CHANNELS_AT_ONCE) < len(bias))
        weights = image.spread(weights.transpose(0, 3, 1, 2), 1)
    return Image(
        graph.add("Conv", image.name, made.spread(weights, 0), made.spread(bias, 0), **settings), made.real
    )


def translate_dense(source: Flatbuffer, graph: Graph, first: str) -> str:
    """Add a whole model that works on rows of numbers. Gives the name of its output."""
    values: dict[int, Value] = {source.input: first}
    for operator in source.operators:
        inputs = [values[each] if each in values else source.constant(each) for each in operator.inputs]
        if operator.name == "DEQUANTIZE":
            values[operator.output] = inputs[0]
            continue
        if operator.name == "STRIDED_SLICE":
            made = graph.add("Gather", inputs[0], np.asarray(inputs[1])[1], axis=1)
        elif operator.name == "EXPAND_DIMS":
            made = graph.add("Unsqueeze", inputs[0], np.ravel(inputs[1]))
        elif operator.name == "CONCATENATION":
            made = graph.add("Concat", *inputs, axis=operator.options.Axis())
        elif operator.name == "FULLY_CONNECTED":
            made = graph.add("Gemm", *inputs, transB=1)
        else:
            made = graph.add(_elementwise(operator), *inputs)
        values[operator.output] = _activated(made, operator, graph)
    return str(values[source.output])


def _strides(operator: Operator) -> tuple[int, int]:
    return operator.options.StrideH(), operator.options.StrideW()


def _elementwise(operator: Operator) -> str:
    if operator.name not in _ELEMENTWISE:
        raise ModelError(f"earbird cannot translate TensorFlow Lite's operator {operator.name}")
    return _ELEMENTWISE[operator.name]


def _activated(name: str, operator: Operator, graph: Graph) -> str:
    """ReLU is the only fused activation in these files."""
    fused = getattr(operator.options, "FusedActivationFunction", None)
    return graph.add("Relu", name) if fused and fused() else name
