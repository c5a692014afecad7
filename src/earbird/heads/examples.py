"""What a head learns from: stretches of recordings, each a bag of pieces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbird.analysis.embedding import Embedded
from earbird.audio.blocks import Floats
from earbird.catalogue.recordings import Recording
from earbird.catalogue.timeline import Span, Timeline, combined_labels
from earbird.cutters.pieces import Flags
from earbird.heads.classes import HeadClasses
from earbird.models.pooling import Doubles

# A recording whose labels are all timed is judged in stretches of about this length.
STRETCH_S = 15


@dataclass(frozen=True)
class Bag:
    """The pieces' embeddings, the base's log-odds (pieces, classes), and what the labels say.

    A class is surely `present` in a piece, surely `absent` from it, or neither. `somewhere` (classes,)
    marks those that are in at least one piece, which is all that a label without times tells.
    """

    embeddings: Floats
    heard: Floats
    present: Flags
    absent: Flags
    somewhere: Flags

    @property
    def nowhere(self) -> Flags:
        return np.asarray(self.absent.all(axis=0))


class Truth:
    """What one recording's labels say about its pieces."""

    def __init__(self, recording: Recording, classes: HeadClasses) -> None:
        self._timeline, notes = Timeline(recording, classes.columns), recording.annotations
        width, columns = len(classes.labels), classes.columns
        self._width, self._timed = width, np.zeros(width, bool)
        self._timed[[columns[name] for n in notes if n.span_s for name in n.species if name in columns]] = (
            True
        )
        self._gaps = [
            (note.span_s, columns[name])
            for note in notes
            if note.span_s
            for name in note.absent
            if name in columns
        ]
        self.names_others = any(name not in columns for name in recording.species)
        self.divisible = all(self._timed[columns[name]] for name in recording.species if name in columns)

    def of(self, spans_s: Sequence[Span]) -> Flags:
        """Whether each class is (present, absent, possible) in a piece that joins these spans."""
        labels = combined_labels([self._timeline.label(*span) for span in spans_s])
        target, known = (each[: self._width] > 0 for each in labels)
        for (start_s, end_s), column in self._gaps:
            if not self._timed[column] and all(start_s <= a and b <= end_s for a, b in spans_s):
                target[column], known[column] = False, True
        return np.array([target & self._timed, known & ~target, target])


@dataclass(frozen=True)
class Example:
    """A bag, and the span of the recording that it covers. `key` is the hash of that file."""

    recording: Recording
    key: str
    span_s: Span
    truth: Truth
    bag: Bag


def class_shares(examples: Sequence[Example]) -> Doubles:
    """The share that each example is of each class's, and in a last column of those without any."""
    has = np.array([[*each.bag.somewhere, not each.bag.somewhere.any()] for each in examples])
    return np.asarray(has / np.maximum(has.sum(axis=0), 1))


def make_bag(embeddings: Floats, heard: Floats, said: Flags) -> Bag:
    """`said` has what `Truth.of` gives for each piece."""
    return Bag(embeddings, heard, said[:, 0], said[:, 1], np.asarray(said[:, 2].any(axis=0)))


def examples_of(
    recording: Recording, key: str, embedded: Embedded, heard: Floats, classes: HeadClasses
) -> list[Example]:
    """The recording whole, or in stretches if its labels hold for each. None of which nothing is said."""
    truth, spans_s = Truth(recording, classes), embedded.spans_s
    said = np.array([truth.of([(start_s, end_s)]) for start_s, end_s in spans_s.tolist()])
    count = min(max(round(embedded.duration_s / STRETCH_S), 1), len(said)) if truth.divisible else 1
    return [
        Example(
            recording,
            key,
            (float(spans_s[rows].min()), float(spans_s[rows].max())),
            truth,
            make_bag(embedded.embeddings[rows], heard[rows], said[rows]),
        )
        for rows in np.array_split(np.arange(len(said)), count)
        if said[rows].any()
    ]
