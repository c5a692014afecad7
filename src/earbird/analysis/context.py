"""Context in time: a window's score moves towards those of the same class around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.models.pooling import Doubles
from earbird.priors.prior import CLEAR, FAINTEST

# How far a score moves towards its better neighbour, and towards the best that is still remembered.
_NEIGHBOUR, _BEST = 0.2, 0.3
_FADE_A_SECOND = 1 / 60
REACH_S = (CLEAR - FAINTEST) / _FADE_A_SECOND


def context_shifts(log_odds: Doubles, pieces: NDArray[Any], *, rate_hz: int) -> Doubles:
    """What to add to the log-odds (pieces, classes) of consecutive pieces. No clear call is lowered."""
    heard = log_odds.clip(FAINTEST, CLEAR)
    shifts = _NEIGHBOUR * (_better_neighbour(heard, pieces) - heard)
    shifts += _BEST * (remembered(heard, pieces, rate_hz=rate_hz) - heard)
    # Rounding must not depend on where a recording was divided.
    return np.asarray(np.where(shifts < 0, shifts * ((CLEAR - heard) / CLEAR).clip(0, 1), shifts).round(8))


def remembered(log_odds: Doubles, pieces: NDArray[Any], *, rate_hz: int) -> Doubles:
    """For each piece and class, the best log-odds around it, which fade with their distance."""
    heard, faded = log_odds.clip(FAINTEST, CLEAR), pieces["start"][:, None] * (_FADE_A_SECOND / rate_hz)
    earlier = np.maximum.accumulate(heard + faded) - faded
    return np.asarray(np.maximum(earlier, np.maximum.accumulate((heard - faded)[::-1])[::-1] + faded))


def seconded(two_best: Doubles) -> Doubles:
    """Each class's best log-odds in a recording, lowered unless its second best window bears them out."""
    heard = two_best.clip(FAINTEST, CLEAR)
    return np.asarray(two_best[-1] + _NEIGHBOUR * (heard[0] - heard[-1]))


def _better_neighbour(heard: Doubles, pieces: NDArray[Any]) -> Doubles:
    """Of the nearest pieces that share no audio with it. A piece without any is its own."""
    before = np.maximum.accumulate(pieces["stop"]).searchsorted(pieces["start"], "right") - 1
    after = pieces["start"].searchsorted(pieces["stop"])
    padded = np.concatenate([heard, np.full((1, heard.shape[1]), -np.inf)])
    better = np.maximum(padded[before], padded[after])
    return np.where(np.isinf(better), heard, better)
