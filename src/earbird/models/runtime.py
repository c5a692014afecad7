"""Running a model file with ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.errors import ModelError
from earbird.models.metadata import EMBEDDING, INPUT, KEY, LOGITS, NAMES_KEY, Metadata

# ONNX Runtime reads this as it loads, and would otherwise report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# TensorFloat-32, which is on by default, would round the spectrogram.
_GPU_PROVIDERS = {"CUDAExecutionProvider": {"use_tf32": "0"}, "MIGraphXExecutionProvider": {}}
# On a processor, a batch saves fetching the weights, until its activations outgrow the cache.
_CPU_BATCH, _GPU_BATCH = 5, 40
_SURELY_ABSENT = -100.0


def gpu_providers() -> list[tuple[str, dict[str, str]]]:
    return [each for each in _GPU_PROVIDERS.items() if each[0] in onnxruntime.get_available_providers()]


def open_session(model: bytes | Path, *, source: str) -> onnxruntime.InferenceSession:
    """On a GPU if there is one. Otherwise each call keeps to one core, and many threads may call at once."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    providers = [*gpu_providers(), "CPUExecutionProvider"]
    # From a path it needs less time and memory, but it takes only paths that are valid Unicode.
    given = (
        model if isinstance(model, bytes) else str(model) if str(model).isprintable() else model.read_bytes()
    )
    try:
        return onnxruntime.InferenceSession(given, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise ModelError(f"{source}: not an ONNX file, or a damaged one ({error})") from None


def _described(declared: Mapping[str, str], *, source: str) -> tuple[Metadata, dict[str, str]]:
    """From a file's ONNX metadata: its own, and for each language the classes' names, one a line."""
    if KEY not in declared:
        raise ModelError(
            f"{source}: an ONNX file, but not an earbird model. `earbird models add` can make one of it"
        )
    names = {key.removeprefix(NAMES_KEY): text for key, text in declared.items() if key.startswith(NAMES_KEY)}
    return Metadata.from_json(declared[KEY], source=source), names


class Runtime:
    """A loaded model, which runs best on up to `batch` pieces at a time."""

    precision = "float32"

    def __init__(self, model: bytes | Path, *, source: str) -> None:
        self._session = open_session(model, source=source)
        self.metadata, self.names = _described(
            self._session.get_modelmeta().custom_metadata_map, source=source
        )
        most = _GPU_BATCH if self._session.get_providers()[0] in _GPU_PROVIDERS else _CPU_BATCH
        self.batch = 1 if self._session.get_inputs()[0].shape[:1] == [1] else most

    @staticmethod
    def open(path: Path) -> "Runtime":
        return Runtime(path, source=str(path))

    def run(self, pieces: Floats) -> tuple[Floats, Floats]:
        """Logits (pieces, classes) and embeddings (pieces, width) of a batch of pieces."""
        logits, embeddings = self._infer(pieces)
        # Some published models answer digital silence with NaN.
        return np.where(np.isnan(logits), np.float32(_SURELY_ABSENT), logits), embeddings

    def _infer(self, pieces: Floats) -> Sequence[Floats]:
        outputs: Sequence[Floats] = self._session.run([LOGITS, EMBEDDING], {INPUT: pieces})
        return outputs
