"""Which clips to judge next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.models.pooling import logit
from earbird.review.index import Index, Rows
from earbird.review.session import RIGHT, UNJUDGED, UNSURE, Review
from earbird.review.views import EVERYTHING, Filter, View, described, lowest

# Scores crowd near 1, where a threshold for a high precision often lies.
_STRATA = logit([0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_TRIES_AHEAD = 3


@dataclass(frozen=True)
class Queue:
    """The next `clips`. Of `total` occasions or clips, `left` still wait and `confirmed` are right."""

    clips: list[dict[str, Any]]
    total: int
    left: int
    confirmed: int


def presence_queue(
    review: Review, chosen: Filter = EVERYTHING, *, count: int = 4, skipped: Sequence[str] = ()
) -> Queue:
    """The best clips of `count` occasions, each a species, site and day, that have no right one yet.

    Clips whose audio score alone passes come last. Histories count them, so review must reach them.
    """
    view = View(review, replace(chosen, verdict="any"))
    index, reviewed = view.index, view.reviewed
    rows = view.passing(np.maximum(index.claims, index.audio_claims))
    occasions, size = index.occasions.take(rows), int(index.occasions.max(initial=-1)) + 1
    one_row = np.full(size, -1)
    one_row[occasions] = rows
    asked = one_row[one_row >= 0]
    visits, numbers = index.effort.visits, index.label_numbers
    heard = [numbers[name] << 32 | int(visits[at]) for name, at in reviewed.confirmed if name in numbers]
    settled = np.zeros(size, bool)
    settled[one_row >= 0] = np.isin(index["label"][asked] << 32 | visits[index.stretches[asked]], heard)
    waiting = (reviewed.marks.take(rows) == UNJUDGED) & ~settled.take(occasions) & ~_in(index, rows, skipped)
    rows, occasions = rows[waiting], occasions[waiting]
    left, clips = np.flatnonzero(np.bincount(occasions)), []
    for occasion in left[:count].tolist():
        own = rows[occasions == occasion]
        ranks = np.where(np.isinf(claims := index.claims[own]), index["audio_log_odds"][own] - 1000, claims)
        clips += described(reviewed, own[lowest(-ranks, _TRIES_AHEAD)])

    return Queue(clips, len(asked), len(left), int(settled.sum()))


def sample_queue(review: Review, species: str, *, count: int = 6, skipped: Sequence[str] = ()) -> Queue:
    """Clips of one species by chance, each from the range of scores that has the fewest verdicts so far.

    The whole survey is sampled, since that is what a threshold will be used on.
    """
    index, label = (reviewed := review.now()).index, review.species_number(species)
    rows = np.flatnonzero((index["label"] == label) & (index.claims >= logit(index.least) - 1e-9))
    strata, marks = _STRATA.searchsorted(index.claims[rows]), reviewed.marks[rows]
    judged = Counter(strata[(marks != UNJUDGED) & (marks != UNSURE)].tolist())
    waiting = (marks == UNJUDGED) & ~_in(index, rows, skipped)
    turns: list[tuple[int, int, int]] = []
    for stratum in range(len(_STRATA) + 1):
        own = rows[(strata == stratum) & waiting]
        drawn = own[lowest(_lots(index, own), count)].tolist()
        # High and low scores take turns, so that a short sitting spans the range too.
        turns += [(judged[stratum] + at, (7 * stratum + 7) % 11, row) for at, row in enumerate(drawn)]
    clips = described(reviewed, [row for *_, row in sorted(turns)[:count]])
    return Queue(clips, len(rows), int(waiting.sum()), int(np.sum(marks == RIGHT)))


def _in(index: Index, rows: Rows, recordings: Sequence[str]) -> NDArray[np.bool_]:
    return np.isin(index["file"].take(rows), [index.file_keys.get(each, -1) for each in recordings])


def _lots(index: Index, rows: Rows) -> NDArray[np.uint64]:
    """Random numbers that stay with their windows, so that what was loaded ahead is what comes next."""
    mixed = index.keys[index["file"][rows]] + index["start"][rows].astype(np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(factor)
    return np.asarray(mixed)
