"""From a torch network to an ONNX graph."""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch

from earbird.errors import ModelError
from earbird.models.metadata import EMBEDDING, INPUT, LOGITS
from earbird.models.runtime import Runtime
from earbird.models.writing import halve_weights
from earbird.training.features.base import PowerSpectrum
from earbird.training.networks.network import Network
from earbird.training.recipe import Recipe

# The largest difference of a logit from torch's that each kind of stored weights may cause.
TOLERANCES = {"float32": 0.01, "float16": 0.25}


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
        # Rounding the spectrogram's waves would leak loud bands into quiet ones.
        halve_weights(model.graph, but=("features.",))
    return model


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
    parts: list[Any] = [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
        part.ClearField("doc_string")
