"""Running a model's network in bfloat16, which OpenVINO can and ONNX Runtime cannot."""

import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.errors import MissingExtraError, require_extra
from earbird.models.metadata import EMBEDDING, IMAGE, INPUT, LOGITS
from earbird.models.pooling import logit
from earbird.models.runtime import Runtime, gpu_providers, open_session
from earbird.parallel import usable_cores
from earbird.progress import Listener
from earbird.storage import home, write_atomically

_CPU_INFO = Path("/proc/cpuinfo")
_NO_BFLOAT16 = "this processor has no bfloat16"
# Rounding moves BirdNET's log-odds by about this much, as a standard deviation.
_DOUBT = 0.05


def open_fast(path: Path, listener: Listener, device: str = "auto") -> Runtime:
    """In bfloat16 where that is faster, and otherwise exactly."""
    if gpu_providers(device) and (runtime := Runtime.open(path, device)).on_gpu:
        listener.notice("Computing in full precision: the GPU is faster")
        return runtime
    if obstacle := _obstacle():
        listener.notice(f"Computing in full precision: {obstacle}")
        return Runtime.open(path, "cpu")
    runtime = Bfloat16Runtime(path, source=str(path))
    if runtime.precision == Runtime.precision:
        listener.notice(f"Computing in full precision: {runtime.metadata.name} has no faster form")
    return runtime


def _obstacle() -> str:
    # Where the system tells, that saves the time that OpenVINO takes to load.
    if _CPU_INFO.exists() and "avx512_bf16" not in _CPU_INFO.read_text():
        return _NO_BFLOAT16
    try:
        require_extra("fast", ["openvino"], "--fast")
    except MissingExtraError as error:
        return str(error)
    # OpenVINO reports its use to its makers if it finds this package, and does without otherwise.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return "" if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else _NO_BFLOAT16


class Bfloat16Runtime(Runtime):
    """The spectrogram stays in float32, since rounding it would leak loud bands into quiet ones.

    A piece with a score so near the model's threshold that rounding could decide is computed again, exactly.
    """

    def __init__(self, model: Path, *, source: str) -> None:
        import openvino

        super().__init__(model, source=source, device="cpu")
        folder = home("cache") / "bfloat16" / "".join(filter(str.isalnum, self.metadata.identity[:32]))
        front, back = folder / "front.onnx", folder / "back.onnx"
        if not back.exists():
            from earbird.models.writing import split_at_image

            if not (parts := split_at_image(model)):
                return
            folder.mkdir(parents=True, exist_ok=True)
            for path, content in zip((front, back), parts, strict=True):
                with write_atomically(path) as file:
                    file.write(content)
            del parts, content
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "INFERENCE_NUM_THREADS": usable_cores(),
            "NUM_STREAMS": usable_cores(),
            "ENABLE_CPU_PINNING": False,
            "CACHE_DIR": str(folder),
        }
        self._front = open_session(front, source=str(front))
        self._back = openvino.Core().compile_model(back, "CPU", settings)
        self._own, self._thresholds = threading.local(), logit(self.metadata.thresholds)
        self.precision = "bfloat16"
        # OpenVINO's bindings set themselves up in their first call, and deadlock if two threads make it.
        self._infer(np.zeros((1, *self.metadata.cutter.shape), np.float32))

    def _infer(self, pieces: Floats) -> Sequence[Floats]:
        if self.precision == Runtime.precision:
            return super()._infer(pieces)
        if not hasattr(self._own, "request"):
            self._own.request = self._back.create_infer_request()
        outputs = self._own.request.infer(self._front.run([IMAGE], {INPUT: pieces}), share_inputs=True)
        logits, embeddings = outputs[LOGITS], outputs[EMBEDDING]
        if (near := (np.abs(self.metadata.log_odds(logits) - self._thresholds) < _DOUBT).any(axis=1)).any():
            logits[near], embeddings[near] = super()._infer(pieces[near])
        return logits, embeddings
