"""Ranking metrics. Scores and truths have the shape (recordings, classes); ties count against the model."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from earbird.models.pooling import Doubles

Flags: TypeAlias = NDArray[np.bool_]


def true_ranks(scores: Doubles, truth: Flags) -> list[NDArray[np.intp]]:
    """For each recording, the ranks of its true classes, best first.

    A class's rank is the number of classes that score at least as high.
    """
    return [np.sort((row >= row[true, None]).sum(axis=1)) for row, true in zip(scores, truth, strict=True)]


def average_precision(ranks: NDArray[np.intp]) -> float:
    """Of one recording, from the sorted ranks of its true classes."""
    return float(np.mean(np.searchsorted(ranks, ranks, side="right") / ranks))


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
