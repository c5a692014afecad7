"""Ranking metrics. Scores and truths have the shape (recordings, classes); ties count against the model."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from earbird.cutters.pieces import Flags
from earbird.models.pooling import Doubles

type Numbers = NDArray[np.floating]
type Weights = NDArray[np.floating] | NDArray[np.uint8]

# So many bytes cannot overflow a sum of 16 bits.
_PAIRS_AT_ONCE = 256


def true_ranks(scores: Doubles, truth: Flags) -> list[NDArray[np.intp]]:
    """For each recording, the ranks of its true classes, best first.

    A class's rank is the number of classes that score at least as high.
    """
    return [np.sort((row >= row[true, None]).sum(axis=1)) for row, true in zip(scores, truth, strict=True)]


def average_precision(ranks: NDArray[np.intp]) -> float:
    """Of one recording, from the sorted ranks of its true classes."""
    return float(np.mean(np.searchsorted(ranks, ranks, side="right") / ranks))


def ranking_loss(ranks: NDArray[np.intp], classes: int) -> float:
    """The share of pairs of a true and a false class in which the false one scores at least as high."""
    false_ahead = ranks - np.searchsorted(ranks, ranks, side="right")
    return float(false_ahead.mean()) / max(classes - len(ranks), 1)


def micro_average_precision(scores: Numbers, truth: Flags, known: Flags, weights: Weights) -> Doubles:
    """The average precision of all known pairs pooled, under each row of `weights` (samples, recordings)."""
    steps = np.unique(-scores[truth])
    return _precision(*(_weight_by_step(scores, each, steps, weights) for each in (truth, known & ~truth)))


def class_metrics(scores: Numbers, truth: Flags, weights: Weights) -> tuple[Doubles, Doubles]:
    """One class's average precision and AUROC under each row of `weights` (samples, recordings).

    `scores` and `truth` have the shape (recordings,). A value is NaN where it is undefined.
    """
    # A step just above each true score tells the false scores that beat it from those that tie.
    true_steps = -scores[truth]
    steps = np.unique([true_steps, np.nextafter(true_steps, -np.inf)])
    true = _weight_by_step(scores[truth, None], truth[truth, None], steps, weights[:, truth])
    false = _weight_by_step(scores[:, None], ~truth[:, None], steps, weights)
    false_ahead = false.cumsum(axis=1) - false / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        auroc = 1 - (true * false_ahead).sum(axis=1) / (true.sum(axis=1) * false.sum(axis=1))
    return _precision(true, false), auroc


def _weight_by_step(scores: Numbers, chosen: Flags, steps: Numbers, weights: Weights) -> Doubles:
    """For each sample, the weight of the chosen pairs whose negated score first fits under each step.

    Only the true scores matter to a ranking, so the pairs between two of them are summed at once, for
    all samples. That is quickest if a recording's weights lie side by side in memory.
    """
    values = -scores[chosen]
    order = values.argsort()
    rows = np.repeat(np.arange(len(scores), dtype=np.int32), chosen.sum(axis=1))[order]
    edges = [0, *values[order].searchsorted(steps, side="right").tolist(), len(rows)]
    totals, exact = np.zeros((len(steps) + 1, len(weights))), np.result_type(weights, np.uint16)
    for total, (start, stop) in zip(totals, pairwise(edges), strict=True):
        for first in range(start, stop, _PAIRS_AT_ONCE):
            total += weights.T[rows[first : min(first + _PAIRS_AT_ONCE, stop)]].sum(axis=0, dtype=exact)
    return totals.T


def _precision(true: Doubles, false: Doubles) -> Doubles:
    hits = true.cumsum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.nansum(true * hits / (hits + false.cumsum(axis=1)), axis=1) / hits[:, -1])
