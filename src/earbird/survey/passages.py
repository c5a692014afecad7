"""A recording's stored scores, in parts of a bounded size that know their surroundings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PIECES = np.dtype([("start", "<i8"), ("stop", "<i8")])
SCORES = np.dtype([("piece", "<u4"), ("label", "<u4"), ("log_odds", "<f4")])
_PIECES_AT_ONCE, _SCORES_AT_ONCE = 4000, 200_000


@dataclass(frozen=True)
class Stored:
    """Consecutive pieces, the gate's verdict on each, and their scores from the survey's floor up."""

    pieces: NDArray[Any]
    fates: NDArray[np.uint8]
    scores: NDArray[Any]

    @staticmethod
    def joined(parts: Sequence[Stored]) -> Stored:
        if len(parts) == 1:
            return parts[0]
        pieces, fates, scores = map(
            np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)
        )
        firsts = np.cumsum([0, *(len(each.pieces) for each in parts[:-1])], dtype=np.uint32)
        scores["piece"] += firsts.repeat([len(each.scores) for each in parts])
        return Stored(pieces, fates, scores)

    def from_piece(self, first: int) -> Stored:
        scores = self.scores[self.scores["piece"] >= first]
        scores["piece"] -= first
        return Stored(self.pieces[first:], self.fates[first:], scores)


def passages(units: Iterable[Stored], *, reach: int) -> Iterator[tuple[Stored, slice]]:
    """Each piece is in the slice of one passage, which holds all within `reach` samples of it too."""
    held: list[Stored] = []
    done = pieces = scores = 0
    for unit in units:
        held.append(unit)
        pieces, scores = pieces + len(unit.pieces), scores + len(unit.scores)
        if pieces >= _PIECES_AT_ONCE or scores >= _SCORES_AT_ONCE:
            stored, pieces, scores = Stored.joined(held), 0, 0
            starts = stored.pieces["start"]
            if (ready := int(starts.searchsorted(starts[-1] - reach, "right"))) > done:
                yield stored, slice(done, ready)
                first = int(starts.searchsorted(starts[ready - 1] - reach))
                held, done = [stored.from_piece(first)], ready - first
    if held and len((stored := Stored.joined(held)).pieces) > done:
        yield stored, slice(done, len(stored.pieces))
