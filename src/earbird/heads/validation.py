"""Cross-validation: it chooses the penalties, and calibrates the scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags
from earbird.heads.examples import Bag
from earbird.heads.fitting import Learner, cross_entropy
from earbird.heads.folds import FOLDS, NEVER_TAUGHT, Folds
from earbird.heads.lbfgs import minimise
from earbird.models.head_graph import Head
from earbird.models.pooling import Doubles, Pooling, logit
from earbird.progress import Listener

PENALTIES = (1.0, 0.4, 0.16, 0.06, 0.025, 0.01, 0.004)
_USUAL_PENALTY = 0.025
# What a step from the usual penalty must gain in log-likelihood, so that a few examples do not decide.
_STEP_COST = 1.0
# The precisions of the priors on calibration's log-scale, its offset, and a class's own offset.
_SCALE_PRIOR, _OFFSET_PRIOR, _CLASS_PRIOR = 4.0, 0.25, 4.0


@dataclass(frozen=True)
class Validated:
    """The calibrated head, and each bag's `scores` from a head that never heard it.

    They are `tested` for the classes that such a head had been taught.
    """

    head: Head
    penalties: Doubles
    scores: Doubles
    tested: Flags


@dataclass(frozen=True)
class _Calibration:
    loss: float
    scale: float
    offsets: Floats


def cross_validate(
    learner: Learner, bags: Sequence[Bag], folds: Folds, known: Flags, pooling: Pooling, listener: Listener
) -> Validated:
    """The classes that the base knows and those that it does not each get a penalty and a scale."""
    somewhere, nowhere = np.array([(each.somewhere, each.nowhere) for each in bags]).transpose(1, 0, 2)
    held, tested = _HeldBack(learner, folds, pooling), np.zeros_like(somewhere)
    for fold in held.parameters:
        taught = (folds != fold) & (folds != NEVER_TAUGHT)
        tested[folds == fold] = somewhere[taught].any(axis=0)

    def calibrated(penalty: float | Doubles) -> list[_Calibration]:
        held.fit(penalty)
        log_odds, counted = logit(held.scores(1.0, 0.0)).clip(-30, 30), tested & (somewhere | nowhere)
        return [_calibrate(log_odds[:, each], somewhere[:, each], counted[:, each]) for each in kinds]

    kinds, costs = [each for each in (known, ~known) if each.any()], []
    for at, penalty in enumerate(PENALTIES):
        listener.advance("Learning", at / (len(PENALTIES) + 1))
        steps = abs(at - PENALTIES.index(_USUAL_PENALTY))
        costs.append([each.loss + _STEP_COST * steps for each in calibrated(penalty)])
        if at and np.greater(costs[-1], costs[-2]).all():
            break
    penalties, scales, offsets = np.zeros((3, len(known)))
    for kind, best in zip(kinds, np.argmin(costs, axis=0), strict=True):
        penalties[kind] = PENALTIES[best]
    for kind, calibration in zip(kinds, calibrated(penalties), strict=True):
        scales[kind], offsets[kind] = calibration.scale, calibration.offsets
    start = np.mean(list(held.parameters.values()), axis=0)
    head = learner.head(learner.fit(penalties, without=None, start=start))
    arrays = head.weights * scales, head.slopes * scales, head.biases * scales + offsets
    return Validated(
        Head(head.landmarks, *(each.astype(np.float32) for each in arrays)),
        penalties,
        held.scores(scales, offsets),
        tested,
    )


class _HeldBack:
    """A head for each fold, and its logits for that fold's bags."""

    def __init__(self, learner: Learner, folds: Folds, pooling: Pooling) -> None:
        self._learner, self._count, self._pooling = learner, len(folds), pooling
        self._logits: dict[int, Floats] = {}
        self.parameters: dict[int, Floats] = {}
        self._numbers = [fold for fold in (*range(FOLDS), NEVER_TAUGHT) if fold in folds]
        self.fit(PENALTIES[0])

    def fit(self, penalty: float | Doubles) -> None:
        for fold in self._numbers:
            self.parameters[fold] = self._learner.fit(penalty, without=fold, start=self.parameters.get(fold))
            self._logits.update(self._learner.logits(self.parameters[fold], fold, first=self._count))

    def scores(self, scales: float | Doubles, offsets: float | Doubles) -> Doubles:
        rows = (self._logits[at].astype(np.float64) * scales + offsets for at in range(self._count))
        return np.array([self._pooling.scores(self._pooling.evidence(each)) for each in rows])


def _calibrate(log_odds: Doubles, truth: Flags, counted: Flags) -> _Calibration:
    """Platt's scaling, with priors that leave the scores as they are where there is little to go by."""
    if not (truth & counted).any() or not (~truth & counted).any():
        return _Calibration(0.0, 1.0, np.zeros(truth.shape[1], np.float32))
    values, weights = log_odds.astype(np.float32), counted.astype(np.float32)
    priors = np.r_[_SCALE_PRIOR, _OFFSET_PRIOR, np.full(truth.shape[1], _CLASS_PRIOR)].astype(np.float32)
    counts = (truth & counted).sum(axis=0)
    units = (np.r_[4 * counts.sum(), counts.sum(), counts] / 2 + priors).astype(np.float32) ** -0.5

    def objective(point: Floats) -> tuple[float, Floats]:
        own = point * units
        scaled = values * np.exp(min(own[0], 5))
        loss, errors = cross_entropy(scaled + own[1] + own[2:], truth, weights)
        gradient = np.r_[np.vdot(errors, scaled), errors.sum(), errors.sum(axis=0)] + priors * own
        return loss + float(np.vdot(priors, own**2)) / 2, gradient * units

    best = minimise(objective, np.zeros_like(units), tolerance=1e-6)
    log_scale, offset, *offsets = best * units
    return _Calibration(objective(best)[0], float(np.exp(log_scale)), offset + np.array(offsets))
