"""From an ONNX graph to the bytes of a model file."""

import copy
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from earbird.models.metadata import KEY, Metadata

_LEAST_HALVED = 256


def serialise(graph: onnx.ModelProto, metadata: Metadata, extras: Mapping[str, str] = {}) -> bytes:
    """The graph with its metadata, its identity, and further ONNX metadata."""
    model = copy.deepcopy(graph)
    identity = metadata.identify_graph(model.graph.SerializeToString(deterministic=True))
    helper.set_model_props(model, {**extras, KEY: replace(metadata, identity=identity).to_json()})
    content: bytes = model.SerializeToString()
    return content


def halve_weights(graph: onnx.GraphProto, *, but: tuple[str, ...] = ()) -> None:
    """Store weights as float16, `but` those whose names begin so. The runtime widens them as it loads."""
    casts = []
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < _LEAST_HALVED or tensor.name.startswith(but):
            continue
        if np.abs(values).max() < np.finfo(np.float16).max:
            half = f"{tensor.name}.half"
            casts.append(helper.make_node("Cast", [half], [tensor.name], to=onnx.TensorProto.FLOAT))
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), half))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
