"""Any ONNX network that takes samples and gives class scores, as an earbird graph."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import compose

from earbird.audio.blocks import Floats
from earbird.errors import ModelError, UsageError
from earbird.models.importers.graphs import Graph
from earbird.models.metadata import EMBEDDING, INPUT, LOGITS
from earbird.models.runtime import open_session

Step = Callable[[Graph, str], str]

_PREFIX = "source/"
_LEAST_CHANCE = 1e-30


@dataclass(frozen=True)
class Ends:
    """A network's input, and the outputs that it gave for one window of noise, by name."""

    input: str
    shape: list[int]
    one_at_a_time: bool
    outputs: dict[str, Floats]

    def output(self, name: str) -> str:
        if name not in self.outputs:
            raise UsageError(f"the network has no output {name!r}. It has: {', '.join(self.outputs)}")
        return name


def probe(model: onnx.ModelProto, *, window: int, source: str) -> Ends:
    session = open_session(model.SerializeToString(), source=source)
    if len(inputs := session.get_inputs()) != 1 or inputs[0].type != "tensor(float)":
        raise ModelError(f"{source}: it must have one input, of float32 samples")
    declared = [each if isinstance(each, int) and each > 0 else None for each in inputs[0].shape]
    batch, *rest = declared if len(declared) > 1 else [1, *declared] if declared else [None, None]
    # Of several free axes, the last holds the samples and the others one channel.
    free = [at for at, size in enumerate(rest) if size is None][-1:]
    shape = [size or (window if [at] == free else 1) for at, size in enumerate(rest)]
    if math.prod(shape) != window or max(shape) != window or batch not in (1, None):
        raise ModelError(
            f"{source}: its input has the shape {inputs[0].shape}, which is not a batch of windows of "
            f"{window} samples. Check --rate and --window"
        )
    shape = shape if len(declared) == 1 else [-1, *shape]
    noise = np.random.default_rng(0).normal(0, 0.1, window).astype(np.float32).reshape(shape)
    try:
        values = session.run(None, {inputs[0].name: noise})
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise ModelError(f"{source}: it does not run on a window of {window} samples ({error})") from None
    named = zip((each.name for each in session.get_outputs()), values, strict=True)
    outputs = {name: each for name, each in named if isinstance(each, np.ndarray) and each.dtype.kind == "f"}
    return Ends(inputs[0].name, shape, batch == 1, outputs)


def wrap(
    model: onnx.ModelProto,
    ends: Ends,
    *,
    scores: str,
    embedding: str,
    before: Step | None,
    after: Step | None,
) -> None:
    """Give the network earbird's input and outputs, in place, with a step `before` and one `after` it."""
    compose.add_prefix_graph(model.graph, _PREFIX, inplace=True)
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    graph, own = Graph(model.graph, opset), list(model.graph.node)
    del model.graph.node[:]
    graph.add("Reshape", before(graph, INPUT) if before else INPUT, ends.shape, name=_PREFIX + ends.input)
    model.graph.node.extend(own)

    def rows(output: str) -> str:
        floats = graph.add("Cast", _PREFIX + output, to=onnx.TensorProto.FLOAT)
        return graph.add("Reshape", floats, [-1, ends.outputs[output].size])

    graph.add("Identity", after(graph, rows(scores)) if after else rows(scores), name=LOGITS)
    graph.add("Identity", rows(embedding), name=EMBEDDING)
    widths = {LOGITS: [ends.outputs[scores].size], EMBEDDING: [ends.outputs[embedding].size]}
    graph.declare({INPUT: [max(ends.shape)]}, widths, batch=1 if ends.one_at_a_time else "batch")
    # Before version 4, every constant had to be an input too.
    model.ir_version = max(model.ir_version, 4)


def log_odds(graph: Graph, chances: str) -> str:
    """The step after a network that gives probabilities."""
    own, rest = chances, graph.add("Sub", 1.0, chances)
    logarithms = [
        graph.add("Log", graph.add("Add", graph.add("Relu", each), _LEAST_CHANCE)) for each in (own, rest)
    ]
    return graph.add("Sub", *logarithms)
