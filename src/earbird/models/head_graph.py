"""A head on a base model's embedding, and the graph of the two together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from earbird.audio.blocks import Floats
from earbird.models.importers.graphs import Graph
from earbird.models.metadata import EMBEDDING, LOGITS, Metadata

# A head hears the base's log-odds within this range. Beyond it they tell nothing more.
LOG_ODDS = (-15.0, 12.0)
_TINY = 1e-12


def directions_from(centre: Floats, embeddings: Floats) -> Floats:
    """Rows of length 1."""
    away = embeddings - centre
    return np.asarray(away / np.sqrt(np.square(away).sum(axis=1, keepdims=True) + np.float32(_TINY)))


@dataclass(frozen=True)
class Landmarks:
    """The `directions` (width, landmarks) in which some embeddings lie from the `centre` of all."""

    centre: Floats
    directions: Floats

    def likeness(self, embeddings: Floats) -> Floats:
        """The exponential of the cosine with each, which is a Gaussian kernel on the sphere, less 1."""
        return np.asarray(np.exp(directions_from(self.centre, embeddings) @ self.directions) - 1)

    def add_likeness(self, graph: Graph, embeddings: str) -> str:
        away = graph.add("Sub", embeddings, self.centre)
        squares = graph.add("MatMul", graph.add("Mul", away, away), np.ones((len(self.centre), 1)))
        unit = graph.add("Div", away, graph.add("Sqrt", graph.add("Add", squares, _TINY)))
        return graph.add("Sub", graph.add("Exp", graph.add("MatMul", unit, self.directions)), 1.0)


@dataclass(frozen=True)
class Head:
    """Its logits are `likeness @ weights + slopes * base + biases`.

    `base` is the base's log-odds for each class, within LOG_ODDS. A class that it lacks has no slope.
    """

    landmarks: Landmarks
    weights: Floats
    slopes: Floats
    biases: Floats

    def logits(self, embeddings: Floats, base: Floats) -> Floats:
        logits: Floats = self.landmarks.likeness(embeddings) @ self.weights + self.slopes * base + self.biases
        return logits


def attach_head(
    base: Path, about: Metadata, head: Head, sources: Sequence[int | None], order: Sequence[int] | None
) -> onnx.ModelProto:
    """The base's graph, with the head's logits in place of its own. `sources` has each class's in the base.

    With an `order`, the logits are those places of the base's classes followed by the head's.
    """
    model = onnx.load(base, format="protobuf")
    graph, own = Graph(model.graph), f"base/{about.identity[:16]}/{LOGITS}"
    for names in (each for node in model.graph.node for each in (node.input, node.output)):
        names[:] = [own if name == LOGITS else name for name in names]
    for each in model.graph.value_info:
        each.name = own if each.name == LOGITS else each.name
    columns = [at or 0 for at in sources]
    if about.output == "softmax":
        own = _softmax_log_odds(graph, own)
    if order is not None or not _narrow(model.graph, own, columns):
        heard = graph.add("Gather", own, columns, axis=1)
    else:
        heard = own
    heard = graph.add("Min", graph.add("Max", heard, LOG_ODDS[0]), LOG_ODDS[1])
    correction = graph.add("Gemm", head.landmarks.add_likeness(graph, EMBEDDING), head.weights, head.biases)
    logits = graph.add("Add", correction, graph.add("Mul", heard, head.slopes))
    if order is not None:
        logits = graph.add("Gather", graph.add("Concat", own, logits, axis=1), order, axis=1)
    graph.add("Identity", logits, name=LOGITS)
    [output] = (each for each in model.graph.output if each.name == LOGITS)
    output.type.tensor_type.shape.dim[1].dim_value = len(sources if order is None else order)
    return model


def _softmax_log_odds(graph: Graph, logits: str) -> str:
    log_chances = graph.add("LogSoftmax", logits, axis=1)
    rest = graph.add("Max", graph.add("Sub", 1.0, graph.add("Exp", log_chances)), 1e-7)
    return graph.add("Sub", log_chances, graph.add("Log", rest))


def _narrow(graph: onnx.GraphProto, logits: str, columns: Sequence[int]) -> bool:
    """Keep only these classes, if a plain layer gives the logits. That layer is half of BirdNET's file."""
    [layer] = (node for node in graph.node if logits in node.output)
    constants = [each for each in graph.initializer if each.name in layer.input[1:]]
    by_row = any(each.name == "transB" and each.i for each in layer.attribute)
    if layer.op_type != "Gemm" or len(constants) != 2 or not by_row:
        return False
    for each in constants:
        each.CopyFrom(numpy_helper.from_array(np.take(numpy_helper.to_array(each), columns, 0), each.name))
    return True
