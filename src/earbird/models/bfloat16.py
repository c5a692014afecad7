"""Running a model's network in bfloat16, which OpenVINO can and ONNX Runtime cannot."""

import sys
import threading
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earbird.audio.blocks import Floats
from earbird.models.metadata import EMBEDDING, IMAGE, INPUT, LOGITS
from earbird.models.runtime import Runtime, gpu_providers, read_model
from earbird.parallel import usable_cores
from earbird.progress import Listener

if TYPE_CHECKING:
    import onnx

_BATCH = 8
_CPU_INFO = Path("/proc/cpuinfo")


def open_fast(path: Path, listener: Listener) -> Runtime:
    """In bfloat16 where that is faster, and otherwise exactly."""
    content = read_model(path)
    if not (obstacle := _obstacle()):
        import onnx

        model = onnx.load_from_string(content)
        if any(IMAGE in node.output for node in model.graph.node):
            del content
            return Bfloat16Runtime(model, source=str(path))
        obstacle = "this model has no faster form"
    listener.notice(f"Computing in full precision: {obstacle}")
    return Runtime(content, source=str(path))


def _obstacle() -> str:
    if gpu_providers():
        return "the GPU is faster"
    # Where the system tells, that saves the time that OpenVINO takes to load.
    if _CPU_INFO.exists() and "avx512_bf16" not in _CPU_INFO.read_text():
        return "this processor has no bfloat16"
    if not find_spec("openvino"):
        return '--fast needs the extra `fast`. In earbird\'s source folder, run: pip install ".[fast]"'
    # OpenVINO reports its use to its makers if it finds this package, and does without otherwise.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    able = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "" if able else "this processor has no bfloat16"


class Bfloat16Runtime(Runtime):
    """The spectrogram stays in float32: rounding it would leak loud bands into quiet ones."""

    precision = "bfloat16"

    def __init__(self, model: "onnx.ModelProto", *, source: str) -> None:
        import openvino

        cut = 1 + next(at for at, node in enumerate(model.graph.node) if IMAGE in node.output)
        front = _part(model, slice(cut), {INPUT: None}, [IMAGE])
        front.metadata_props.extend(model.metadata_props)
        super().__init__(front.SerializeToString(), source=source)
        self.batch, self._own = _BATCH, threading.local()
        shape = self._image(np.zeros((1, *self.metadata.cutter.shape), np.float32)).shape
        back = _part(model, slice(cut, None), {IMAGE: ["batch", *shape[1:]]}, [LOGITS, EMBEDDING])
        core = openvino.Core()
        network = core.read_model(back.SerializeToString(), b"")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "INFERENCE_NUM_THREADS": usable_cores(),
            "NUM_STREAMS": usable_cores(),
            "ENABLE_CPU_PINNING": False,
        }
        self._network = core.compile_model(network, "CPU", settings)

    def _image(self, pieces: Floats) -> Floats:
        image: Floats = self._session.run([IMAGE], {INPUT: pieces})[0]
        return image

    def _infer(self, pieces: Floats) -> Sequence[Floats]:
        if not hasattr(self._own, "request"):
            self._own.request = self._network.create_infer_request()
        outputs = self._own.request.infer([self._image(pieces)], share_inputs=True)
        return outputs[LOGITS], outputs[EMBEDDING]


def _part(
    model: "onnx.ModelProto",
    nodes: slice,
    first: Mapping[str, Sequence[int | str] | None],
    last: Sequence[str],
) -> "onnx.ModelProto":
    from onnx import TensorProto, helper

    part = helper.make_model(
        helper.make_graph(model.graph.node[nodes], "part", [], []),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )
    used = {name for node in part.graph.node for name in node.input}
    part.graph.initializer.extend(each for each in model.graph.initializer if each.name in used)
    part.graph.input.extend(helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in first.items())
    part.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in last)
    return part
