"""Choosing the score from which a model claims a species."""

import math
from collections.abc import Mapping

import numpy as np

from earbird.cutters.pieces import Flags
from earbird.evaluation.judged import Judged
from earbird.models.pooling import Doubles, logit, sigmoid

WITHOUT_EVIDENCE = 0.5
# A model that has learnt little must claim nothing, not whatever makes its poor F1 best.
_LOWEST = 0.1
LEAST_FOR_OWN = 5
# The pooled threshold counts as much as this many of a class's own examples.
_POOLED_WEIGHT = 10


def choose_threshold(judged: Judged, *, false_claims: Mapping[str, float]) -> float:
    """The threshold with the best F1 among those that keep false claims within the given shares.

    `false_claims` has a share for each kind of `Judged.negatives`.
    """
    floor = _floor(judged, false_claims)
    return _best_f1(judged.scores[judged.present], judged.scores[judged.wrong], floor)


def choose_thresholds(judged: Judged, *, false_claims: Mapping[str, float]) -> tuple[Doubles, Flags]:
    """For calibrated scores, each class's threshold, and whether it is the pooled one, for want of examples.

    A class's own best F1 rests on few of them, so its threshold lies between that and the pooled one.
    """
    # One bird that was missed in a recording "without birds" must not silence every class.
    floor = min(_floor(judged, false_claims), WITHOUT_EVIDENCE)
    present, wrong = judged.present, judged.wrong
    pooled = _best_f1(judged.scores[present], judged.scores[wrong], floor)
    counts = np.minimum(present.sum(axis=0), wrong.sum(axis=0))
    thresholds = np.full(len(counts), pooled)
    for at in np.flatnonzero(counts >= LEAST_FOR_OWN):
        own = _best_f1(judged.scores[present[:, at], at], judged.scores[wrong[:, at], at], floor)
        thresholds[at] = sigmoid(np.average(logit([own, pooled]), weights=[counts[at], _POOLED_WEIGHT]))
    return thresholds, counts < LEAST_FOR_OWN


def _floor(judged: Judged, false_claims: Mapping[str, float]) -> float:
    worst = np.where(judged.wrong & ~judged.silent[:, None], judged.scores, 0).max(axis=1, initial=0)
    return max(
        _LOWEST, *(_least_safe(worst[rows], false_claims[kind]) for kind, rows in judged.negatives.items())
    )


def _best_f1(right: Doubles, wrong: Doubles, floor: float) -> float:
    right, wrong = np.sort(right), np.sort(wrong)
    if not len(right) or not len(wrong):
        return max(floor, WITHOUT_EVIDENCE)
    # A candidate lies halfway from a true score down to the next false one, to favour neither.
    below = np.r_[0, wrong][wrong.searchsorted(right)]
    candidates = np.maximum((right + below) / 2, floor)
    hits, false_hits = (len(scores) - scores.searchsorted(candidates) for scores in (right, wrong))
    f1 = 2 * hits / (hits + false_hits + len(right))
    return float(candidates[f1.argmax()])


def _least_safe(worst: Doubles, share: float) -> float:
    """The least threshold that a new negative reaches with a chance of at most `share`.

    A new score is as likely to take any of n + 1 places among n known ones. With too few to show
    that the share is met, the threshold lies just above them all.
    """
    if not len(worst):
        return 0.0
    place = max(math.floor(share * (len(worst) + 1)), 1)
    return float(np.nextafter(np.sort(worst)[-min(place, len(worst))], 1))
