"""From a torch network to the bytes of a model file."""

import copy
import logging
import warnings
from dataclasses import replace

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from earbird.errors import ModelError
from earbird.models.metadata import EMBEDDING, INPUT, KEY, LOGITS, Metadata
from earbird.models.runtime import Runtime
from earbird.training.features.base import PowerSpectrum
from earbird.training.networks.network import Network
from earbird.training.recipe import Recipe

# The largest difference of a logit from torch's that each kind of stored weights may cause.
TOLERANCES = {"float32": 0.01, "float16": 0.25}
_LEAST_HALVED = 256


def export_graph(network: Network, recipe: Recipe, *, classes: int) -> onnx.ModelProto:
    """The network with its first `classes` outputs, as an ONNX graph without metadata."""
    portable = copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    for module in portable.modules():
        if isinstance(module, PowerSpectrum):
            module.make_portable()
    portable.head.weight = torch.nn.Parameter(portable.head.weight[:classes].clone())
    portable.head.bias = torch.nn.Parameter(portable.head.bias[:classes].clone())
    # The exporter warns of its own internals. What it makes is checked against torch anyway.
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            portable,
            (torch.zeros(2, *recipe.cutter.build().shape),),
            input_names=[INPUT],
            output_names=[LOGITS, EMBEDDING],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    _strip_notes(model.graph)
    if recipe.model.weights == "float16":
        _halve_weights(model.graph)
    return model


def serialise(graph: onnx.ModelProto, metadata: Metadata) -> bytes:
    """The graph with its metadata and identity."""
    model = copy.deepcopy(graph)
    identity = metadata.identify_graph(model.graph.SerializeToString(deterministic=True))
    helper.set_model_props(model, {KEY: replace(metadata, identity=identity).to_json()})
    content: bytes = model.SerializeToString()
    return content


def compare_with_torch(
    runtime: Runtime, network: Network, samples: torch.Tensor, *, tolerance: float
) -> float:
    """The largest difference between the two's logits for these windows. Too large a one is an error."""
    exported, _ = runtime.run(samples.numpy())
    with torch.no_grad():
        expected = network.cpu().eval()(samples)[0][:, : exported.shape[1]].numpy()
    difference = float(np.abs(exported - expected).max())
    if not difference <= tolerance:
        raise ModelError(
            f"the exported model's logits differ from torch's by {difference:.3g}, so it was not written. "
            'The checkpoint is kept: set model.weights = "float32" in the recipe and repeat the command'
        )
    return difference


def _strip_notes(graph: onnx.GraphProto) -> None:
    """The exporter's notes hold stack traces, and so the paths of whoever trained the model."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
        part.ClearField("doc_string")


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store the learnt weights as float16. The runtime widens them once, as it loads."""
    casts = []
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        # Rounding the spectrogram's waves would leak loud bands into quiet ones.
        if values.dtype != np.float32 or values.size < _LEAST_HALVED or tensor.name.startswith("features."):
            continue
        if np.abs(values).max() < np.finfo(np.float16).max:
            half = f"{tensor.name}.half"
            casts.append(helper.make_node("Cast", [half], [tensor.name], to=onnx.TensorProto.FLOAT))
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), half))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
