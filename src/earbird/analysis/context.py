"""Context in time: a window's score moves towards those of the same class around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.cutters.pieces import Flags
from earbird.models.pooling import Doubles
from earbird.priors.prior import CLEAR, FAINTEST

# How far a score moves towards its better neighbour, and towards the best that is still remembered.
_NEIGHBOUR, _BEST = 0.2, 0.3
_FADE_A_SECOND = 1 / 60
REACH_S = (CLEAR - FAINTEST) / _FADE_A_SECOND


class Cells:
    """Pairs of a class and a piece, in that order. A class has no score worth storing in any other piece."""

    def __init__(self, chosen: Flags, pieces: NDArray[Any], *, rate_hz: int) -> None:
        """`chosen` is of shape (pieces, classes), and the pieces are consecutive."""
        self._keys, self._pieces = np.flatnonzero(chosen.T), pieces
        self.column, self.piece = np.divmod(self._keys, len(pieces))
        # Each class gets a stretch of its own on one time line, so that one pass serves them all.
        room = pieces["start"].max() + 2 * round(REACH_S * rate_hz)
        self._times = self.column * room + pieces["start"][self.piece]
        self._fade = _FADE_A_SECOND / rate_hz

    def places(self, column: NDArray[Any], piece: NDArray[Any]) -> NDArray[np.intp]:
        """Of these cells. One that was not chosen gets another's."""
        return np.asarray(self._keys[:-1].searchsorted(column * len(self._pieces) + piece))

    def shifts(self, log_odds: Doubles) -> Doubles:
        """What context adds to each cell's log-odds. No clear call is lowered."""
        heard = log_odds.clip(FAINTEST, CLEAR)
        shifts = _NEIGHBOUR * (self._better_neighbour(heard) - heard)
        shifts += _BEST * (self.remembered(heard) - heard)
        # Rounding must not depend on where a recording was divided.
        shifts = np.where(shifts < 0, shifts * ((CLEAR - heard) / CLEAR).clip(0, 1), shifts)
        return np.asarray(shifts.round(8))

    def remembered(self, log_odds: Doubles) -> Doubles:
        """For each cell, its class's best log-odds around it, which fade with their distance."""
        heard, faded = log_odds.clip(FAINTEST, CLEAR), self._times * self._fade
        earlier, later = _leaders(heard + faded), len(heard) - 1 - _leaders((heard - faded)[::-1])[::-1]
        best = np.stack([earlier, later])
        return np.asarray((heard[best] - np.abs(self._times[best] - self._times) * self._fade).max(axis=0))

    def _better_neighbour(self, heard: Doubles) -> Doubles:
        """A piece without any is its own."""
        piece = _neighbours(self._pieces)[:, self.piece]
        at, exists = self.places(self.column, piece), piece < len(self._pieces)
        is_cell = (self.column[at] == self.column) & (self.piece[at] == piece)
        return np.where(exists.any(axis=0), np.where(is_cell, heard[at], FAINTEST).max(axis=0), heard)


def within_reach(scored: Flags, pieces: NDArray[Any], needed: Doubles) -> Flags:
    """The cells (pieces, classes) that are `scored`, and those to which context may add what is `needed`."""
    shares = needed / (CLEAR - FAINTEST) - 1e-6
    if shares.min() > _NEIGHBOUR + _BEST:
        return scored
    beside = np.pad(scored, ((0, 1), (0, 0)))[_neighbours(pieces)].any(axis=0)
    return np.asarray(scored | (beside & (shares <= _NEIGHBOUR + _BEST)) | (shares <= _BEST))


def seconded(two_best: Doubles) -> Doubles:
    """Each class's best log-odds in a recording, lowered unless its second best window bears them out."""
    heard = two_best.clip(FAINTEST, CLEAR)
    return np.asarray(two_best[-1] + _NEIGHBOUR * (heard[0] - heard[-1]))


def _neighbours(pieces: NDArray[Any]) -> NDArray[np.intp]:
    """The nearest before and after each that share no audio with it. Their count stands for none."""
    before = np.maximum.accumulate(pieces["stop"]).searchsorted(pieces["start"], "right") - 1
    return np.stack([before % (len(pieces) + 1), pieces["start"].searchsorted(pieces["stop"])])


def _leaders(values: Doubles) -> NDArray[np.intp]:
    """The place of the greatest value so far."""
    return np.maximum.accumulate(np.where(values == np.maximum.accumulate(values), np.arange(len(values)), 0))
