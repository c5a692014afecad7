"""The models that can be asked for by name."""

from pathlib import Path

from earbird.errors import UsageError
from earbird.storage import StrPath, home

DEFAULT = "starter"
RUN_MODEL = "model.onnx"


def installed_models() -> dict[str, Path]:
    """The embedded model, and every NAME.onnx in the folder of installed models."""
    own = {path.stem: path for path in sorted(home("models").glob("[!.]*.onnx"))}
    return own | {DEFAULT: Path(__file__).with_name("starter.onnx")}


def find_model(model: StrPath | None) -> Path:
    """The file of a model given by name, by path or by the folder of its training run."""
    model, installed = DEFAULT if model is None else model, installed_models()
    if isinstance(model, str) and model in installed:
        return installed[model]
    for path in (Path(model), Path(model, RUN_MODEL)):
        if path.is_file():
            return path
    raise UsageError(f"{model}: no such model. Give a model file, or one of: {', '.join(installed)}")
