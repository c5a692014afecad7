"""Learning a correction to the base's logits, as a penalised logistic regression on bags of pieces."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags
from earbird.evaluation.metrics import Numbers
from earbird.heads.examples import Bag
from earbird.heads.features import Features
from earbird.heads.folds import NEVER_TAUGHT
from earbird.heads.lbfgs import minimise
from earbird.models.head_graph import Head

# A block's arrays fit a core's cache.
_BLOCK_CELLS, _LEAST_BLOCK = 40_000, 256
_PIECE_WEIGHT, _BAG_WEIGHT = 2.0, 0.2
# An untimed label has the bag's term alone to teach it.
_UNTIMED_WEIGHT = 1.0
_SHARPNESS = 1.0
_SLOPE_PENALTY, _BIAS_PENALTY = 30.0, 1.0
# Before any learning, every class gets this logit for a piece that the base finds as likely as usual.
_START = -5.0
# How much of the correction is expected to be common to all classes, as a share of its variance.
_SHARED = 0.15
# A head learns beside a weakened base, or it would learn nothing from the calls that the base gets right.
_TAUGHT_SLOPE = 0.7
_TOLERANCE = 1e-3


def cross_entropy(logits: Numbers, truth: Flags, weights: Numbers) -> tuple[float, Numbers]:
    """Its weighted sum, and its gradient. NumPy's logaddexp would take most of a training's time."""
    losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - truth * logits
    return float(np.vdot(weights, losses)), weights * (0.5 + 0.5 * np.tanh(0.5 * logits) - truth)


@dataclass(frozen=True)
class _Block:
    """Bags of one fold. Arrays are of pieces or of bags, by classes; the last of `features` is 1."""

    places: Sequence[int]
    fold: int
    sizes: NDArray[np.intp]
    features: Floats
    heard: Floats
    present: Flags
    piece_weights: Floats
    somewhere: Flags
    bag_weights: Floats

    def logits(self, weights: Floats, slopes: Floats) -> Floats:
        return self.features @ weights + self.heard * slopes

    def loss(self, weights: Floats, slopes: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient by the weights with that by the slopes as a last row."""
        logits, starts = self.logits(weights, slopes), self.sizes.cumsum() - self.sizes
        best = np.maximum.reduceat(logits, starts)
        shares = np.exp(_SHARPNESS * (logits - best.repeat(self.sizes, axis=0)))
        totals = np.add.reduceat(shares, starts)
        means = totals / self.sizes[:, None].astype(np.float32)
        loss, errors = cross_entropy(best + np.log(means) / _SHARPNESS, self.somewhere, self.bag_weights)
        own, pieces = cross_entropy(logits, self.present, self.piece_weights)
        pieces += shares * np.repeat(errors / totals, self.sizes, axis=0)
        return loss + own, np.vstack([self.features.T @ pieces, np.einsum("pc,pc->c", pieces, self.heard)])


class Learner:
    """Fits heads to bags, each with a fold and a weight."""

    def __init__(
        self,
        bags: Sequence[Bag],
        folds: Sequence[int],
        weights: Sequence[float],
        known: Flags,
        pool: Executor,
    ) -> None:
        kept = [at for at, fold in enumerate(folds) if fold != NEVER_TAUGHT]
        self._pool, self._known = pool, known
        self._features = Features.of([bags[at].embeddings for at in kept], np.random.default_rng(0))
        self._usual = np.concatenate([bags[at].heard for at in kept]).mean(axis=0)
        counts = np.maximum(sum(weights[at] * bags[at].somewhere for at in kept), 1)
        # About the loss's curvature along each parameter, which spares the optimiser learning it.
        self._curvatures = np.r_[3 * self._features.variances, 1, 8][:, None] * 0.7 * counts.mean()
        self._sharing = np.float32(np.sqrt(1 + _SHARED * len(known)) - 1)

        def block(places: list[int]) -> _Block:
            return self._block(
                places, [bags[at] for at in places], folds[places[0]], np.take(weights, places)
            )

        self._blocks = list(pool.map(block, _batched(np.argsort(folds, kind="stable").tolist(), bags, folds)))

    def fit(self, penalty: ArrayLike, *, without: int | None, start: Floats | None = None) -> Floats:
        """For each class, a row a direction, then biases and slopes. Each may have its own penalty."""
        penalties = np.empty((len(self._curvatures), len(self._known)), np.float32)
        penalties[:-2], penalties[-2], penalties[-1] = penalty, _BIAS_PENALTY, _SLOPE_PENALTY
        scales = ((self._curvatures + penalties) ** -0.5).astype(np.float32)
        blocks = [each for each in self._blocks if each.fold not in (without, NEVER_TAUGHT)]

        def objective(scaled: Floats) -> tuple[float, Floats]:
            parameters = scaled * scales
            weights, slopes = self._unpacked(parameters, _TAUGHT_SLOPE)
            loss, gradient = 0.0, np.zeros_like(parameters)
            for own, part in self._pool.map(partial(_Block.loss, weights=weights, slopes=slopes), blocks):
                loss, gradient = loss + own, gradient + part
            gradient[:-1] += self._sharing * gradient[:-1].mean(axis=1, keepdims=True)
            pulls = penalties * parameters
            return loss + float(np.vdot(pulls, parameters)) / 2, (gradient + pulls) * scales

        first = np.zeros_like(scales) if start is None else start / scales
        return np.asarray(minimise(objective, first, tolerance=_TOLERANCE) * scales)

    def head(self, parameters: Floats) -> Head:
        weights, slopes = self._unpacked(parameters, 1)
        own = self._features.directions @ weights[:-1]
        biases = weights[-1] - self._features.usual @ own - slopes * self._usual
        return Head(self._features.landmarks, own, slopes, biases)

    def logits(self, parameters: Floats, fold: int, *, first: int) -> Iterator[tuple[int, Floats]]:
        """Each of the `first` bags that is in the fold: its place, and its logits."""
        weights, slopes = self._unpacked(parameters, 1)
        for block in (each for each in self._blocks if each.fold == fold and each.places[0] < first):
            parts = np.split(block.logits(weights, slopes), block.sizes.cumsum()[:-1])
            yield from ((at, each) for at, each in zip(block.places, parts, strict=True) if at < first)

    def _unpacked(self, parameters: Floats, slope: float) -> tuple[Floats, Floats]:
        weights = parameters[:-1] + self._sharing * parameters[:-1].mean(axis=1, keepdims=True)
        weights[-1] += _START
        return weights, (slope + parameters[-1]) * self._known

    def _block(self, places: Sequence[int], bags: Sequence[Bag], fold: int, weights: Floats) -> _Block:
        sizes = np.array([len(each.heard) for each in bags])
        embeddings, heard, present, absent = (
            np.concatenate([getattr(each, name) for each in bags])
            for name in ("embeddings", "heard", "present", "absent")
        )
        somewhere, nowhere = np.array([(each.somewhere, each.nowhere) for each in bags]).transpose(1, 0, 2)
        untimed = somewhere & ~np.array([each.present.any(axis=0) for each in bags])
        per_piece = (present | absent) * (weights / sizes).repeat(sizes)[:, None]
        per_bag = _BAG_WEIGHT * (somewhere | nowhere) + _UNTIMED_WEIGHT * untimed
        return _Block(
            places,
            fold,
            sizes,
            self._features(embeddings),
            heard - self._usual,
            present,
            (_PIECE_WEIGHT * per_piece).astype(np.float32),
            somewhere,
            (per_bag * weights[:, None]).astype(np.float32),
        )


def _batched(order: Sequence[int], bags: Sequence[Bag], folds: Sequence[int]) -> Iterator[list[int]]:
    most = max(_BLOCK_CELLS // len(bags[0].somewhere), _LEAST_BLOCK)
    batch, pieces = [order[0]], len(bags[order[0]].heard)
    for at in order[1:]:
        if pieces >= most or folds[at] != folds[batch[0]]:
            yield batch
            batch, pieces = [], 0
        batch.append(at)
        pieces += len(bags[at].heard)
    yield batch
