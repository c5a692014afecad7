"""A model's logits from stored embeddings, without the audio."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from earbird.audio.blocks import Floats
from earbird.errors import ModelError
from earbird.models.metadata import EMBEDDING, INPUT, LOGITS
from earbird.models.runtime import Runtime, open_session

_RENAMING = ("Identity", "Cast", "Reshape", "Flatten")
_TOLERANCE = 1e-2


def open_rescorer(path: Path) -> Callable[[Floats], Floats]:
    """The function from this model's embeddings (pieces, width) to its logits (pieces, classes).

    Raises ModelError if the logits need more than the embedding, as Perch's do.
    """
    refusal = ModelError(f"{path}: its scores do not follow from its embedding alone, so it needs the audio")
    runtime = Runtime.open(path, "cpu")
    piece = np.random.default_rng(0).normal(0, 0.1, (1, *runtime.metadata.cutter.shape))
    logits, embedding = runtime.run(piece.astype(np.float32))
    if (part := _after_embedding(onnx.load(path, format="protobuf"))) is None:
        raise refusal
    try:
        session = open_session(part.SerializeToString(), source=str(path))
        [again] = session.run([LOGITS], {EMBEDDING: embedding.repeat(2, axis=0)})
    except Exception:  # ONNX Runtime's errors have no narrower base
        raise refusal from None
    if again.shape != (2, logits.shape[1]) or not np.allclose(again, logits, atol=_TOLERANCE):
        raise refusal

    def rescore(embeddings: Floats) -> Floats:
        rescored: Floats = session.run([LOGITS], {EMBEDDING: np.asarray(embeddings, np.float32)})[0]
        return rescored

    return rescore


def _after_embedding(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """The nodes that lead to the logits from the embedding, under any of the names that it has."""
    aliases = {EMBEDDING}
    for node in reversed(model.graph.node):
        if node.op_type in _RENAMING and node.output[0] in aliases:
            aliases.add(node.input[0])
    needed, nodes = {LOGITS}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) - aliases:
            node.input[:] = [EMBEDDING if name in aliases else name for name in node.input]
            needed.update(node.input)
            nodes.append(node)
    if INPUT in needed:
        return None
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ("pieces", None))]
        for name in (EMBEDDING, LOGITS)
    )
    constants = [each for each in model.graph.initializer if each.name in needed]
    graph = helper.make_graph(nodes[::-1], "rescoring", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
