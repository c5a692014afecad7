"""Percentile intervals from resampling recordings, and the spread between trainings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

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


@dataclass(frozen=True)
class Spread:
    """A figure over several trainings. The deviation divides by their number, as the thesis's does."""

    mean: float
    deviation: float


@dataclass(frozen=True)
class Resampled:
    """A figure under each row of `resample_weights`; NaN where it is undefined."""

    values: Doubles
    recordings: int

    def estimate(self) -> Estimate:
        low, high = np.nanpercentile(self.values[1:], [2.5, 97.5])
        return Estimate(float(self.values[0]), float(low), float(high), self.recordings)


@lru_cache(maxsize=2)
def resample_weights(recordings: int) -> NDArray[np.uint8]:
    """How often each recording is drawn: (1 + RESAMPLES, recordings). Row 0 is the data as it is.

    The seed is fixed, so that an evaluation repeats and two models get the same draws.
    """
    rng = np.random.default_rng(0)
    weights = np.ones((1 + RESAMPLES, recordings), np.uint8, order="F")
    for row in weights[1:] if recordings else ():
        row[:] = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
    weights.flags.writeable = False
    return weights


def resampled_mean(values: ArrayLike) -> Resampled:
    """The mean of one value a recording."""
    array = np.asarray(values, np.float64)
    sums = np.einsum("sr,r->s", resample_weights(len(array)), array)  # `@` would widen all the weights first
    return Resampled(sums / (len(array) or np.nan), len(array))


def estimates(figures: Mapping[str, Resampled]) -> dict[str, Estimate]:
    return {name: figure.estimate() for name, figure in figures.items()}


def differences(new: Mapping[str, Resampled], old: Mapping[str, Resampled]) -> dict[str, Estimate]:
    """New minus old, with paired intervals. Both must rest on the same recordings."""
    return estimates(
        {
            name: Resampled(new[name].values - old[name].values, old[name].recordings)
            for name in old
            if name in new
        }
    )


def spread_of(trainings: Sequence[Mapping[str, Estimate]]) -> dict[str, Spread]:
    shared = (name for name in trainings[0] if all(name in each for each in trainings))
    values = {name: [each[name].value for each in trainings] for name in shared}
    return {name: Spread(float(np.mean(each)), float(np.std(each))) for name, each in values.items()}
