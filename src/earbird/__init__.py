"""earbird names birds from their sound: `earbird.load_model().identify("a.wav")`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earbird.analysis.identification import Identification
    from earbird.analysis.model import Model, load_model
    from earbird.errors import EarbirdError
    from earbird.evaluation.prediction import predict
    from earbird.evaluation.results import Comparison, Evaluation
    from earbird.evaluation.run import compare, evaluate
    from earbird.survey.judging import evaluate_survey
    from earbird.survey.rescoring import rescore
    from earbird.survey.scanning import scan
    from earbird.survey.searching import search
    from earbird.survey.view import Survey, open_survey
    from earbird.trainers import train
    from earbird.training.finish import Training

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "EarbirdError",
    "Evaluation",
    "Identification",
    "Model",
    "Survey",
    "Training",
    "compare",
    "evaluate",
    "evaluate_survey",
    "load_model",
    "open_survey",
    "predict",
    "rescore",
    "scan",
    "search",
    "train",
]

# Loaded on first use, so that each command imports only what it runs.
_MODULES = {
    "Comparison": "earbird.evaluation.results",
    "EarbirdError": "earbird.errors",
    "Evaluation": "earbird.evaluation.results",
    "Identification": "earbird.analysis.identification",
    "Model": "earbird.analysis.model",
    "Survey": "earbird.survey.view",
    "Training": "earbird.training.finish",
    "compare": "earbird.evaluation.run",
    "evaluate": "earbird.evaluation.run",
    "evaluate_survey": "earbird.survey.judging",
    "load_model": "earbird.analysis.model",
    "open_survey": "earbird.survey.view",
    "predict": "earbird.evaluation.prediction",
    "rescore": "earbird.survey.rescoring",
    "scan": "earbird.survey.scanning",
    "search": "earbird.survey.searching",
    "train": "earbird.trainers",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'earbird' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
