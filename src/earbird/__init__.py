"""earbird names birds from their sound: `earbird.load_model().identify("a.wav")`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earbird.analysis.identification import Identification
    from earbird.analysis.model import Model, load_model
    from earbird.errors import EarbirdError
    from earbird.evaluation.run import Evaluation, evaluate
    from earbird.training.run import Training, train

__version__ = "0.1.0"
__all__ = [
    "EarbirdError",
    "Evaluation",
    "Identification",
    "Model",
    "Training",
    "evaluate",
    "load_model",
    "train",
]

# Loaded on first use, so that each command imports only what it runs.
_MODULES = {
    "EarbirdError": "earbird.errors",
    "Evaluation": "earbird.evaluation.run",
    "Identification": "earbird.analysis.identification",
    "Model": "earbird.analysis.model",
    "Training": "earbird.training.run",
    "evaluate": "earbird.evaluation.run",
    "load_model": "earbird.analysis.model",
    "train": "earbird.training.run",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'earbird' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
