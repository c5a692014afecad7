"""A species' precision against its score, from verdicts on some of its detections.

The chance that a detection is right is logistic in the score's log-odds, under a ceiling: a sound that fools
the model at any score must not be fitted away. The posterior gives the uncertainty, and unlike a maximum
of the likelihood it exists when all verdicts agree or the score separates them.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from earbird.errors import UsageError
from earbird.models.pooling import Doubles, logit, sigmoid

FEWEST_VERDICTS = 10
SCORES = np.r_[np.arange(1, 99) / 100, 0.985, 0.99, 0.993, 0.995, 0.997, 0.999]

_EDGES = logit(SCORES)
_MIDDLES = np.r_[(_EDGES[:-1] + _EDGES[1:]) / 2, _EDGES[-1] + 0.5]
# Normal priors of the log-odds at a score of 0.5, the logarithm of the slope and the ceiling's log-odds.
_MEANS, _DEVIATIONS = np.array([0.0, 0.0, 4.0]), np.array([3.0, 0.7, 2.0])
_ROUNDS, _PROPOSALS, _DRAWS, _LEAST_EFFECTIVE = 5, 2000, 800, 60
_BAND = (0.05, 0.5, 0.95)
_FEWEST_ABOVE = 5


@dataclass(frozen=True)
class Threshold:
    """From `score` up there are `kept` detections, with this `precision` and at least `precision_low`."""

    status: Literal["ok", "more verdicts needed", "out of reach"]
    score: float | None = None
    kept: int | None = None
    precision: float | None = None
    precision_low: float | None = None


@dataclass(frozen=True)
class Curve:
    """At each of `SCORES`: the `detections`, `right` and `wrong` ones up to the next, and two bands.

    `chance` is that of a detection with this score, and `precision` the share of right ones from it up. Each
    has the shape (3, scores): the 5% quantile, the median and the 95% quantile.
    """

    detections: NDArray[np.intp]
    right: NDArray[np.intp]
    wrong: NDArray[np.intp]
    chance: Doubles
    precision: Doubles

    def threshold(self, precision: float) -> Threshold:
        """The lowest score from which this precision is 95% certain. It lies among the judged scores."""
        check_precision(precision)
        judged, kept = self.right + self.wrong, _from_each_up(self.detections)
        if judged.sum() < FEWEST_VERDICTS and judged.sum() < max(kept[0], 1):
            return Threshold("more verdicts needed")
        supported = (np.cumsum(judged) > 0) & (_from_each_up(judged) >= _FEWEST_ABOVE)
        if len(reached := np.flatnonzero(supported & (self.precision[0] >= precision))):
            low, middle, _ = self.precision[:, at := reached[0]].round(4).tolist()
            return Threshold("ok", float(SCORES[at]), int(kept[at]), middle, low)
        hopeful = (
            np.any((kept >= _FEWEST_ABOVE) & (self.precision[2] >= precision)) and judged.sum() < kept[0]
        )
        return Threshold("more verdicts needed" if hopeful else "out of reach")

    def pointwise(self, chance: float) -> float | None:
        """The stricter score at which a single detection is right with this chance, by the median curve."""
        reached = (self.chance[1] >= chance) & (np.cumsum(self.right + self.wrong) > 0)
        return float(SCORES[reached][0]) if reached.any() else None


def check_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise UsageError(f"the precision is {precision:g}, not a share between 0 and 1 such as 0.9")


def fit_curve(log_odds: Doubles, right: NDArray[np.bool_], wrong: NDArray[np.bool_]) -> Curve:
    """From all detections of a species, and which of them were judged right and wrong."""
    bins = (_EDGES.searchsorted(log_odds, "right") - 1).clip(0)
    detections, rights, wrongs = (
        np.bincount(each, minlength=len(SCORES)) for each in (bins, bins[right], bins[wrong])
    )
    chances = _posterior(tuple(rights.tolist()), tuple(wrongs.tolist()))
    # What was judged is known. Only the rest is left to chance.
    rest = np.random.default_rng(0).binomial(detections - rights - wrongs, chances)
    shares = _from_each_up(rights + rest) / _from_each_up(detections).clip(1)
    return Curve(detections, rights, wrongs, np.quantile(chances, _BAND, 0), np.quantile(shares, _BAND, 0))


def _from_each_up(counts: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1]


def _chances(standard: Doubles, log_odds: Doubles) -> Doubles:
    """(draws, scores), from parameters (draws, 3) in units of their priors."""
    middle, slope, ceiling = (_MEANS + _DEVIATIONS * standard).T[..., None]
    steep = np.exp(-(middle + np.exp(slope) * log_odds).clip(-50, 50))
    return np.asarray((sigmoid(ceiling) / (1 + steep)).clip(1e-12, 1 - 1e-12))


@lru_cache(64)
def _posterior(right: tuple[int, ...], wrong: tuple[int, ...]) -> Doubles:
    """Curves (draws, scores), by importance sampling from a normal that closes in on the posterior."""
    rng, mean, root = np.random.default_rng(0), np.zeros(3), np.eye(3)
    used = np.flatnonzero(np.add(right, wrong))
    for _ in range(_ROUNDS):
        steps = rng.standard_normal((_PROPOSALS, 3))
        draws = mean + steps @ root.T
        chances = _chances(draws, _MIDDLES[used])
        logs = np.log(chances) @ np.take(right, used) + np.log1p(-chances) @ np.take(wrong, used)
        weights = _weights(logs + (np.square(steps) - np.square(draws)).sum(axis=1) / 2)
        mean, root = weights @ draws, math.sqrt(2) * np.linalg.cholesky(np.cov(draws.T, aweights=weights))
    picked = np.cumsum(weights).searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS)
    return _chances(draws[picked], _MIDDLES)


def _weights(logs: Doubles) -> Doubles:
    """Flattened for as long as a few draws would carry all the weight."""
    while True:
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        if 1 / np.square(weights).sum() >= _LEAST_EFFECTIVE:
            return np.asarray(weights)
        logs = logs / 1.5
