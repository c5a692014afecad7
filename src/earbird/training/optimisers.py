"""The optimisers, and the course of their learning rate."""

from collections.abc import Callable, Iterable
from functools import partial

from torch import Tensor, optim

from earbird.training.settings import OptimiserSettings

# The defaults of Keras 1.2.1, all spelt out: torch's differ for RMSprop, Adadelta and Adagrad.
_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_OPTIMISERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adamw": partial(optim.AdamW, betas=_BETAS, eps=_EPSILON, fused=True),
    "adadelta": partial(optim.Adadelta, rho=0.95, eps=_EPSILON),
    "adagrad": partial(optim.Adagrad, eps=_EPSILON),
    "adam": partial(optim.Adam, betas=_BETAS, eps=_EPSILON, fused=True),
    "adamax": partial(optim.Adamax, betas=_BETAS, eps=_EPSILON),
    "nadam": partial(optim.NAdam, betas=_BETAS, eps=_EPSILON, momentum_decay=0.004),
    "rmsprop": partial(optim.RMSprop, alpha=0.9, eps=_EPSILON),
}


def make_optimiser(parameters: Iterable[Tensor], settings: OptimiserSettings) -> optim.Optimizer:
    nesterov = settings.nesterov and settings.momentum > 0
    sgd = partial(optim.SGD, momentum=settings.momentum, nesterov=nesterov, fused=True)
    make = sgd if settings.kind == "sgd" else _OPTIMISERS[settings.kind]
    return make(parameters, lr=settings.learning_rate, weight_decay=settings.weight_decay)


def learning_rate(settings: OptimiserSettings, *, updates: int, done: float) -> float:
    """After this many updates, with the share `done` of the schedule behind."""
    rate = settings.learning_rate / (1 + settings.decay * updates)
    if done < settings.warmup:
        return rate * (0.01 + 0.99 * done / settings.warmup)
    return rate * (1 - done) / (1 - settings.warmup) if settings.to_zero else rate
