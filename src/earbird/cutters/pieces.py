"""Pieces, and the way back from them to the recording."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

type Flags = NDArray[np.bool_]
type Interval = tuple[int, int]


@dataclass(frozen=True)
class Piece:
    """What a network takes, and the (start, stop) sample ranges of the recording that it came from."""

    values: Floats
    intervals: tuple[Interval, ...]

    def moved(self, samples: int) -> Piece:
        return Piece(self.values, tuple((start + samples, stop + samples) for start, stop in self.intervals))


def runs_of(flags: Flags) -> NDArray[np.int64]:
    """The (start, stop) of each run of true values, in an array of shape (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).astype(np.int64)


def merge_intervals(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """The same positions, as intervals in order that neither overlap nor touch."""
    merged: list[Interval] = []
    for start, stop in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], stop))
        else:
            merged.append((start, stop))
    return tuple(merged)


class Splice:
    """Runs of positions (runs, 2) joined end to end."""

    def __init__(self, runs: NDArray[np.int64]) -> None:
        self._runs = runs
        self._ends = np.cumsum(runs[:, 1] - runs[:, 0])

    def __len__(self) -> int:
        return int(self._ends[-1]) if len(self._ends) else 0

    def sources(self, start: int, stop: int) -> list[Interval]:
        """Where a range of the joined positions came from."""
        stop = min(stop, len(self))
        if start >= stop:
            return []
        first, last = self._ends.searchsorted([start, stop - 1], side="right")
        runs = self._runs[first : last + 1].copy()
        runs[0, 0] = runs[0, 1] - (self._ends[first] - start)
        runs[-1, 1] -= self._ends[last] - stop
        return [(begin, end) for begin, end in runs.tolist()]
