"""From the scores of a recording's pieces to one score for the recording.

Each pooling turns log-odds (pieces, classes) into evidence of a fixed size. The evidence of two
stretches merges into that of both, so no recording's scores are ever held whole.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Doubles = NDArray[np.float64]


def sigmoid(logits: ArrayLike) -> Doubles:
    return np.exp(_log_sigmoid(logits))


def logit(scores: ArrayLike) -> Doubles:
    with np.errstate(divide="ignore"):
        log_odds: Doubles = np.log(np.asarray(scores, np.float64)) - np.log1p(np.negative(scores))
    return log_odds


def _log_sigmoid(logits: ArrayLike) -> Doubles:
    return -np.logaddexp(0.0, -np.asarray(logits, np.float64))


def softmax_log_odds(logits: ArrayLike) -> Doubles:
    """The numbers whose sigmoid is the softmax of logits (pieces, classes)."""
    values = np.asarray(logits, np.float64)
    log_chances = values - np.logaddexp.reduce(values, axis=1, keepdims=True)
    log_odds: Doubles = log_chances - np.log(np.maximum(-np.expm1(log_chances), np.finfo(np.float64).eps))
    return log_odds


@dataclass(frozen=True)
class LogMeanExp:
    """The mean of the log-odds at a sharpness near 0, their maximum at a large one.

    A maximum grows with every minute of chance matches. A mean does not, so a longer recording of
    the same scene gets the same score. Each piece is weighted by its best score, so that minutes
    without a bird hardly dilute one clear song.
    """

    sharpness: float
    kind: Literal["weighted_log_mean_exp"] = "weighted_log_mean_exp"

    def __post_init__(self) -> None:
        if not self.sharpness > 0:
            raise ValueError(f"no pooling is {self}")

    def evidence(self, log_odds: Doubles) -> Doubles:
        terms = np.pad(self.sharpness * log_odds, ((0, 0), (0, 1)))
        log_sums: Doubles = np.logaddexp.reduce(terms + _log_sigmoid(log_odds.max(axis=1))[:, None], axis=0)
        return log_sums

    def merge(self, first: Doubles, second: Doubles) -> Doubles:
        return np.logaddexp(first, second)

    def scores(self, evidence: Doubles) -> Doubles:
        return sigmoid((evidence[:-1] - evidence[-1]) / self.sharpness)


@dataclass(frozen=True)
class Mean:
    """The mean of the pieces' scores, as in both papers."""

    kind: Literal["mean"] = "mean"

    def evidence(self, log_odds: Doubles) -> Doubles:
        return np.append(sigmoid(log_odds).sum(axis=0), len(log_odds))

    def merge(self, first: Doubles, second: Doubles) -> Doubles:
        return first + second

    def scores(self, evidence: Doubles) -> Doubles:
        return evidence[:-1] / float(evidence[-1])


@dataclass(frozen=True)
class TopVariance:
    """The mean of the pieces whose scores vary most between classes (Tóth and Czeba 2016, run 4)."""

    pieces: int
    kind: Literal["top_variance"] = "top_variance"

    def __post_init__(self) -> None:
        if self.pieces < 1:
            raise ValueError(f"no pooling is {self}")

    def evidence(self, log_odds: Doubles) -> Doubles:
        return self._top(sigmoid(log_odds))

    def merge(self, first: Doubles, second: Doubles) -> Doubles:
        return self._top(np.concatenate([first, second]))

    def scores(self, evidence: Doubles) -> Doubles:
        return np.asarray(evidence.mean(axis=0))

    def _top(self, scores: Doubles) -> Doubles:
        return scores[np.argsort(-scores.var(axis=1), kind="stable")[: self.pieces]]


@dataclass(frozen=True)
class Maximum:
    """The best piece's score, for a model whose threshold is meant for single windows."""

    kind: Literal["maximum"] = "maximum"

    def evidence(self, log_odds: Doubles) -> Doubles:
        return np.asarray(log_odds.max(axis=0))

    def merge(self, first: Doubles, second: Doubles) -> Doubles:
        return np.maximum(first, second)

    def scores(self, evidence: Doubles) -> Doubles:
        return sigmoid(evidence)


type Pooling = LogMeanExp | Mean | TopVariance | Maximum

POOLINGS: dict[str, type[Pooling]] = {
    "weighted_log_mean_exp": LogMeanExp,
    "mean": Mean,
    "top_variance": TopVariance,
    "maximum": Maximum,
}
