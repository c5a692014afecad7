"""From an ONNX graph to the bytes of a model file."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from earbird.models.metadata import IMAGE, KEY, Metadata

_LEAST_HALVED = 256
_TRANSLATION = "translation"


def serialise(
    graph: onnx.ModelProto, metadata: Metadata, extras: Mapping[str, str] = {}, *, translates: str = ""
) -> bytes:
    """The graph with its metadata, its identity, and further ONNX metadata.

    A graph that `translates` a published model takes that identity, and keeps it until it is changed.
    """
    model = copy.deepcopy(graph)
    digest = metadata.identify_graph(model.graph.SerializeToString(deterministic=True))
    if translates:
        metadata = replace(metadata, identity=translates, provenance={_TRANSLATION: digest})
    elif metadata.provenance.get(_TRANSLATION) != digest:
        metadata = replace(metadata, identity=digest)
    helper.set_model_props(model, {**extras, KEY: metadata.to_json()})
    content: bytes = model.SerializeToString()
    return content


def split_at_image(path: Path) -> list[bytes]:
    """The model up to the image that its graph declares, and the model from there on. None without one."""
    model = onnx.load(path, format="protobuf")
    if not (images := [each for each in model.graph.value_info if each.name == IMAGE]):
        return []
    nodes, parts = list(model.graph.node), []
    cut = 1 + next(at for at, node in enumerate(nodes) if IMAGE in node.output)
    for own, inputs, outputs in (
        (nodes[:cut], model.graph.input, images),
        (nodes[cut:], images, model.graph.output),
    ):
        used = {name for node in own for name in node.input}
        graph = helper.make_graph(
            own, "part", inputs, outputs, [each for each in model.graph.initializer if each.name in used]
        )
        part = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
        parts.append(part.SerializeToString())
    return parts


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
