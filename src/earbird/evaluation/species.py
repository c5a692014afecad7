"""The papers' analyses of single species: accuracy, confusion, attraction and imbalance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import class_metrics
from earbird.labels import Label

_GROUPS = 20


@dataclass(frozen=True)
class SpeciesResult:
    """`average_precision` rests on all recordings; the rest on those with one true species.

    `predicted` counts those in which this species ranks first, and `attracted` the wrong ones of them.
    """

    scientific_name: str
    common_name: str
    recordings: int
    accuracy: float | None
    reciprocal_rank: float | None
    average_precision: float | None
    predicted: int
    attracted: int
    training_pieces: int | None


def confusion_matrix(judged: Judged) -> NDArray[np.int64]:
    """Counts of (true, predicted) classes. A false class wins a tie with the true one."""
    scores, true = _single_species(judged)
    best = scores == scores.max(axis=1, keepdims=True)
    best[np.arange(len(true)), true] &= best.sum(axis=1) == 1
    counts = np.zeros((scores.shape[1], scores.shape[1]), np.int64)
    np.add.at(counts, (true, best.argmax(axis=1)), 1)
    return counts


def species_results(
    judged: Judged, labels: Sequence[Label], training_pieces: Mapping[str, int]
) -> tuple[SpeciesResult, ...]:
    confusion, (scores, true) = confusion_matrix(judged), _single_species(judged)
    ranks = (scores >= scores[np.arange(len(true)), true, None]).sum(axis=1)
    results = []
    for at, label in enumerate(labels):
        count, right, predicted = (
            int(confusion[at].sum()),
            int(confusion[at, at]),
            int(confusion[:, at].sum()),
        )
        [precision], _ = class_metrics(
            judged.scores[:, at], judged.present[:, at], judged.known[None, :, at].astype(float)
        )
        results.append(
            SpeciesResult(
                label.id,
                label.common_name,
                count,
                right / count if count else None,
                float(np.mean(1 / ranks[true == at])) if count else None,
                None if np.isnan(precision) else float(precision),
                predicted,
                predicted - right,
                training_pieces.get(label.id),
            )
        )
    return tuple(results)


def hardest_first(results: Sequence[SpeciesResult]) -> list[SpeciesResult]:
    """Those with recordings, by accuracy. Many tie at 0, so then by reciprocal rank, and then by name."""
    return sorted(
        (each for each in results if each.recordings),
        key=lambda each: (each.accuracy, each.reciprocal_rank, each.scientific_name),
    )


def imbalance(results: Sequence[SpeciesResult]) -> NDArray[np.float64]:
    """Mean (training pieces, predictions received, predictions expected) of groups, largest species first."""
    counts = [
        (e.training_pieces, e.predicted, e.recordings) for e in results if e.training_pieces is not None
    ]
    counts.sort(key=lambda each: -each[0])
    size = max(math.ceil(len(counts) / _GROUPS), 1)
    return np.array([np.mean(counts[at : at + size], axis=0) for at in range(0, len(counts), size)])


def _single_species(judged: Judged) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    rows = judged.ranked & (judged.present.sum(axis=1) == 1)
    return judged.scores[rows], judged.present[rows].argmax(axis=1)
