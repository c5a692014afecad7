"""Percentile intervals from resampling recordings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbird.models.pooling import Doubles

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure, its 95% bootstrap interval, and the number of recordings behind it."""

    value: float
    low: float
    high: float
    recordings: int

    @staticmethod
    def of(values: Doubles, recordings: int) -> "Estimate | None":
        """From one value for each row of `resample_weights`. None if the figure is undefined."""
        if np.isnan(values[0]):
            return None
        low, high = np.nanpercentile(values[1:], [2.5, 97.5])
        return Estimate(float(values[0]), float(low), float(high), recordings)


def resample_weights(recordings: int) -> NDArray[np.float32]:
    """How often each recording is drawn: (1 + RESAMPLES, recordings). Row 0 is the data as it is.

    The seed is fixed, so that an evaluation repeats and two models get the same draws.
    """
    rng = np.random.default_rng(0)
    weights = np.ones((1 + RESAMPLES, recordings), np.float32)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
    return weights


def estimate_mean(values: ArrayLike) -> Estimate | None:
    """The mean of one value a recording."""
    if not len(array := np.asarray(values, np.float64)):
        return None
    return Estimate.of(resample_weights(len(array)) @ array / len(array), len(array))
