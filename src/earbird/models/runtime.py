"""Running a model file with ONNX Runtime."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.errors import ModelError, UsageError
from earbird.models.devices import parse_device
from earbird.models.metadata import EMBEDDING, INPUT, KEY, LOGITS, NAMES_KEY, Metadata

# ONNX Runtime reads this as it loads, and would otherwise report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# TensorFloat-32, which is on by default, would round the spectrogram.
_GPU_PROVIDERS = {
    "CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "MIGraphXExecutionProvider": {},
}
# On a processor, a batch saves fetching the weights, until its activations outgrow the cache.
_CPU_BATCH, _GPU_BATCH = 5, 40
_SURELY_ABSENT = -100.0


def gpu_providers(device: str = "auto") -> list[tuple[str, dict[str, str]]]:
    """ONNX Runtime's providers for a GPU that `device` allows."""
    kind, number = parse_device(device)
    offered = [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
    if kind == "mps":
        raise UsageError("device mps: an Apple GPU can train, but not run a model. Use cpu")
    if kind == "cuda" and not offered:
        raise UsageError(
            f"device {device}: this ONNX Runtime was built without GPU support. Replace it: "
            'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    chosen = {"device_id": str(number or 0)}
    return [] if kind == "cpu" else [(name, _GPU_PROVIDERS[name] | chosen) for name in offered]


def open_session(model: bytes | Path, *, source: str, device: str = "cpu") -> onnxruntime.InferenceSession:
    """On a processor, each call keeps to one core, and many threads may call at once."""
    # From a path it needs less time and memory, but it takes only paths that are valid Unicode.
    given = (
        model if isinstance(model, bytes) else str(model) if str(model).isprintable() else model.read_bytes()
    )
    obstacle = ""
    if providers := gpu_providers(device):
        try:
            return _gpu_session(given, providers)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            obstacle = str(error).strip()
    try:
        session = _session(given, [])
    except Exception as error:
        raise ModelError(f"{source}: not an ONNX file, or a damaged one ({error})") from None
    if obstacle and device != "auto":
        raise UsageError(f"device {device}: ONNX Runtime cannot use this GPU: {obstacle}")
    return session


def _gpu_session(model: bytes | str, providers: Sequence[object]) -> onnxruntime.InferenceSession:
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip put them
    session = _session(model, providers)
    if session.get_providers()[0] not in _GPU_PROVIDERS:
        raise OSError("the libraries of CUDA or cuDNN did not load; its own message above names the file")
    return session


def _session(model: bytes | str, gpus: Sequence[object]) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, [*gpus, "CPUExecutionProvider"], enable_fallback=0)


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

    def __init__(self, model: bytes | Path, *, source: str, device: str = "auto") -> None:
        self._session = open_session(model, source=source, device=device)
        self.metadata, self.names = _described(
            self._session.get_modelmeta().custom_metadata_map, source=source
        )
        self.on_gpu = self._session.get_providers()[0] in _GPU_PROVIDERS
        most = _GPU_BATCH if self.on_gpu else _CPU_BATCH
        self.batch = 1 if self._session.get_inputs()[0].shape[:1] == [1] else most

    @staticmethod
    def open(path: Path, device: str = "auto") -> Runtime:
        return Runtime(path, source=str(path), device=device)

    @cached_property
    def extras(self) -> Mapping[str, str]:
        """The file's further ONNX metadata. It is read when first asked for, since it can be large."""
        declared = self._session.get_modelmeta().custom_metadata_map
        return {key: text for key, text in declared.items() if key != KEY}

    def run(self, pieces: Floats) -> tuple[Floats, Floats]:
        """Logits (pieces, classes) and embeddings (pieces, width) of a batch of pieces."""
        logits, embeddings = self._infer_whole_batches(pieces) if self.on_gpu else self._infer(pieces)
        # Some published models answer digital silence with NaN.
        return np.where(np.isnan(logits), np.float32(_SURELY_ABSENT), logits), embeddings

    def _infer_whole_batches(self, pieces: Floats) -> Sequence[Floats]:
        """A GPU plans every convolution anew whenever a batch's size changes."""
        count = len(pieces)
        if spare := -count % self.batch:
            pieces = np.concatenate([pieces, np.zeros((spare, *pieces.shape[1:]), np.float32)])
        parts = (self._infer(pieces[at : at + self.batch]) for at in range(0, len(pieces), self.batch))
        return [np.concatenate(each)[:count] for each in zip(*parts, strict=True)]

    def _infer(self, pieces: Floats) -> Sequence[Floats]:
        outputs: Sequence[Floats] = self._session.run([LOGITS, EMBEDDING], {INPUT: pieces})
        return outputs
