"""The models that can be asked for by name."""

from pathlib import Path

from earbird.errors import UsageError
from earbird.storage import StrPath, home

DEFAULT = "starter"
RUN_MODEL, RUN_SPLIT = "model.onnx", "split.csv"


def installed_models() -> dict[str, Path]:
    """The embedded model, and every NAME.onnx in the folder of installed models."""
    own = {path.stem: path for path in sorted(home("models").glob("[!.]*.onnx"))}
    return own | {DEFAULT: Path(__file__).with_name("starter.onnx")}


def seed_folder(run: Path, seed: int) -> Path:
    return run / f"seed-{seed}"


def run_name(run: Path) -> str:
    folder = run.resolve()
    return f"{folder.parent.name}/{folder.name}" if folder.name.startswith("seed-") else folder.name


def seed_models(run: StrPath) -> list[Path]:
    """The models of a training that was repeated with several seeds."""
    if Path(run, RUN_MODEL).exists() or (isinstance(run, str) and run in installed_models()):
        return []
    return sorted(Path(run).glob(f"seed-*/{RUN_MODEL}"), key=lambda path: (len(str(path)), path))


def find_model(model: StrPath | None) -> Path:
    """The file of a model given by name, by path or by the folder of its training run."""
    model, installed = DEFAULT if model is None else model, installed_models()
    if isinstance(model, str) and model in installed:
        return installed[model]
    for path in (Path(model), Path(model, RUN_MODEL)):
        if path.is_file():
            return path
    if seeds := seed_models(model):
        raise UsageError(f"{model} holds several seeds. Give one of them, such as {seeds[0].parent}")
    raise UsageError(f"{model}: no such model. Give a model file, or one of: {', '.join(installed)}")
