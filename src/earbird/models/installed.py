"""The models that can be asked for by name, and which of them is the default."""

import re
from pathlib import Path

from earbird.errors import UsageError
from earbird.storage import StrPath, home, write_atomically, write_text

STARTER, BIRDNET, PERCH = "starter", "birdnet", "perch"
RUN_MODEL, RUN_SPLIT = "model.onnx", "split.csv"
_CHOICE = "default.txt"


def installed_models() -> dict[str, Path]:
    """The embedded model, and every NAME.onnx in the folder of installed models."""
    own = {path.stem: path for path in sorted(home("models").glob("[!.]*.onnx"))}
    return own | {STARTER: Path(__file__).with_name("starter.onnx")}


def chosen_model() -> str:
    """The name that the user made the default, or ""."""
    choice = home("models") / _CHOICE
    return choice.read_text(encoding="utf-8").strip() if choice.exists() else ""


def default_model() -> str:
    return chosen_model() or (BIRDNET if BIRDNET in installed_models() else STARTER)


def choose_model(name: str) -> None:
    _check_installed(name)
    home("models").mkdir(parents=True, exist_ok=True)
    write_text(home("models") / _CHOICE, f"{name}\n")


def check_new_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a model. Use letters, digits, dots and dashes")
    if taken := [each for each in installed_models() if each.casefold() == name.casefold()]:
        raise UsageError(
            f"a model named {taken[0]} is installed already. Choose another name, or remove that model first"
        )


def install_model(name: str, content: bytes) -> Path:
    home("models").mkdir(parents=True, exist_ok=True)
    with write_atomically(path := home("models") / f"{name}.onnx") as file:
        file.write(content)
    return path


def remove_model(name: str) -> None:
    _check_installed(name)
    if name == STARTER:
        raise UsageError(f"{STARTER} is part of earbird, and cannot be removed")
    if chosen_model() == name:
        (home("models") / _CHOICE).unlink()
    installed_models()[name].unlink()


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
    installed = installed_models()
    if model is None:
        model = default_model()
        if model not in installed:
            raise UsageError(f"the default model, {model}, is gone. Choose another with `earbird models use`")
    if isinstance(model, str) and model in installed:
        return installed[model]
    for path in (Path(model), Path(model, RUN_MODEL)):
        if path.is_file():
            return path
    if seeds := seed_models(model):
        raise UsageError(f"{model} holds several seeds. Give one of them, such as {seeds[0].parent}")
    raise _unknown(str(model), "Give a model file, or one of")


def _check_installed(name: str) -> None:
    if name not in installed_models():
        raise _unknown(name, "These are installed")


def _unknown(name: str, advice: str) -> UsageError:
    if name in (BIRDNET, PERCH):
        return UsageError(f"{name} is not installed. Run: earbird models add {name}")
    return UsageError(f"{name}: no such model. {advice}: {', '.join(installed_models())}")
