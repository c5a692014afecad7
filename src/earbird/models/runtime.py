"""Running a model file with ONNX Runtime."""

import os
from pathlib import Path

from earbird.audio.blocks import Floats
from earbird.errors import ModelError
from earbird.models.metadata import EMBEDDING, INPUT, KEY, LOGITS, Metadata

# ONNX Runtime reads this as it loads, and would otherwise report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Runtime:
    """A loaded model. Each call keeps to one core, and many threads may call at once."""

    def __init__(self, content: bytes, *, source: str) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise ModelError(f"{source}: not an ONNX file, or a damaged one ({error})") from None
        declared = self._session.get_modelmeta().custom_metadata_map
        if KEY not in declared:
            raise ModelError(f"{source}: an ONNX file, but not an earbird model: it has no earbird metadata")
        self.metadata = Metadata.from_json(declared[KEY], source=source)

    @staticmethod
    def open(path: Path) -> "Runtime":
        try:
            return Runtime(path.read_bytes(), source=str(path))
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from None

    def run(self, pieces: Floats) -> tuple[Floats, Floats]:
        """Logits (pieces, classes) and embeddings (pieces, width) of a batch of pieces."""
        logits, embeddings = self._session.run([LOGITS, EMBEDDING], {INPUT: pieces})
        return logits, embeddings
