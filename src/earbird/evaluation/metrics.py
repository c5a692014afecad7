"""Ranking metrics. Scores and truths have the shape (recordings, classes); ties count against the model."""

import numpy as np
from numpy.typing import NDArray

from earbird.cutters.pieces import Flags
from earbird.models.pooling import Doubles

_ROWS_AT_ONCE = 256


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


def micro_average_precision(
    scores: NDArray[np.floating], truth: Flags, known: Flags, weights: NDArray[np.floating]
) -> Doubles:
    """The average precision of all known pairs pooled, under each row of `weights` (samples, recordings)."""
    # Only the true pairs' scores matter, so each recording is a histogram over the steps between them.
    steps = np.unique(-scores[truth])
    totals = np.zeros((2, len(weights), len(steps) + 1))
    for first in range(0, len(scores), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        places = steps.searchsorted(-scores[rows])
        for total, chosen in zip(totals, (truth[rows], known[rows]), strict=True):
            histogram = np.zeros((len(places), len(steps) + 1), np.float32)
            np.add.at(histogram, (chosen.nonzero()[0], places[chosen]), np.float32(1))
            total += weights[:, rows] @ histogram
    true_so_far, all_so_far = totals.cumsum(axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.nansum(totals[0] * true_so_far / all_so_far, axis=1) / true_so_far[:, -1])


def class_metrics(scores: Doubles, truth: Flags, weights: NDArray[np.floating]) -> tuple[Doubles, Doubles]:
    """One class's average precision and AUROC under each row of `weights` (samples, recordings).

    `scores` and `truth` have the shape (recordings,). A value is NaN where it is undefined.
    """
    order = np.argsort(-scores, kind="stable")
    descending, truth, weights = -scores[order], truth[order], weights.take(order, axis=1)
    own = weights[:, truth]
    everyone, positives = _running_totals(weights), _running_totals(own)
    sums = []
    for side in ("left", "right"):  # the weight above each positive, without and then with its ties
        sums.append(
            (
                everyone[:, descending.searchsorted(descending[truth], side)],
                positives[:, descending[truth].searchsorted(descending[truth], side)],
            )
        )
    (all_above, true_above), (all_level, true_level) = sums
    false_ahead = (all_above - true_above + all_level - true_level) / 2
    total_true, total_false = positives[:, -1], everyone[:, -1] - positives[:, -1]
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = np.nansum(own * true_level / all_level, axis=1) / total_true
        return precision, 1 - (own * false_ahead).sum(axis=1) / (total_true * total_false)


def _running_totals(weights: NDArray[np.floating]) -> Doubles:
    totals = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals
