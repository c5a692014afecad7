"""From the scores of a recording's pieces to one score for the recording."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles: TypeAlias = NDArray[np.float64]


def sigmoid(logits: ArrayLike) -> Doubles:
    return np.exp(_log_sigmoid(logits))


def _log_sigmoid(logits: ArrayLike) -> Doubles:
    return -np.logaddexp(0.0, -np.asarray(logits, np.float64))


@dataclass(frozen=True)
class Evidence:
    """What pooling keeps of any number of pieces. That of two stretches adds up to that of both."""

    log_sums: Doubles
    log_weight: float

    @staticmethod
    def none(classes: int) -> "Evidence":
        return Evidence(np.full(classes, -np.inf), -np.inf)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            np.logaddexp(self.log_sums, other.log_sums), np.logaddexp(self.log_weight, other.log_weight)
        )


@dataclass(frozen=True)
class Pooling:
    """Log-mean-exp of logits: their mean at a sharpness near 0, their maximum at a large one.

    A maximum grows with every minute of chance matches. A mean does not, so a longer recording of
    the same scene gets the same score. Each piece is weighted by its best score, so that minutes
    without a bird hardly dilute one clear song.
    """

    sharpness: float
    kind: Literal["weighted_log_mean_exp"] = "weighted_log_mean_exp"

    def __post_init__(self) -> None:
        if self.kind != "weighted_log_mean_exp" or not self.sharpness > 0:
            raise ValueError(f"no pooling is {self}")

    def evidence(self, logits: NDArray[np.floating]) -> Evidence:
        """Summarise logits of shape (pieces, classes)."""
        log_weights = _log_sigmoid(logits.max(axis=1))
        terms = self.sharpness * logits.astype(np.float64) + log_weights[:, None]
        return Evidence(np.logaddexp.reduce(terms, axis=0), np.logaddexp.reduce(log_weights))

    def scores(self, evidence: Evidence) -> Doubles:
        """One score from 0 to 1 for each class."""
        return sigmoid((evidence.log_sums - evidence.log_weight) / self.sharpness)
