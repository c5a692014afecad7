"""A model's scores for labelled recordings, side by side with the truth."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from earbird.catalogue.recordings import Recording
from earbird.cutters.pieces import Flags
from earbird.evaluation.scores import Key, Scores
from earbird.labels import Label, LabelIndex
from earbird.models.pooling import Doubles


@dataclass(frozen=True)
class Judged:
    """Arrays of shape (recordings, classes), and then three of shape (recordings,).

    `known` is false where a catalogue says nothing, as for most classes of a row with `absent`.
    """

    scores: Doubles
    present: Flags
    background: Flags
    known: Flags
    has_bird: Flags
    soundscape: Flags
    silent: Flags

    @property
    def in_scope(self) -> Flags:
        """The recordings that have a species among the classes."""
        return np.asarray(self.present.any(axis=1))

    @property
    def ranked(self) -> Flags:
        """The recordings whose species have a rank: every other class is known not to be one of them."""
        return self.in_scope & self.known.all(axis=1)

    @property
    def wrong(self) -> Flags:
        """The pairs of recording and class for which a claim is false."""
        return self.known & ~self.present & ~self.background

    @property
    def negatives(self) -> dict[str, Flags]:
        """The two kinds of recording that have none of the classes."""
        none = ~self.in_scope & self.known.all(axis=1)
        return {"other_birds": none & self.has_bird, "no_birds": none & ~self.has_bird}


def judge(
    scores: Scores, examples: Mapping[Key, Recording], classes: Sequence[int], labels: Sequence[Label] = ()
) -> Judged:
    """Some classes of a system on the examples. `labels` has the other names of the examples' species."""
    index, named = LabelIndex([scores.labels[at] for at in classes]), {each.id: each for each in labels}

    def columns(names: Iterable[str]) -> list[int]:
        found = (index.match(named.get(name) or Label(name)) for name in names)
        return [at for at in found if at is not None]

    present, background, known = np.zeros((3, len(examples), len(classes)), bool)
    for row, recording in enumerate(examples.values()):
        present[row, columns(recording.species)] = True
        background[row, columns(recording.background)] = True
        known[row] = recording.complete
        known[row, columns(recording.species + recording.absent)] = True
    values = np.reshape([scores.rows[key] for key in examples], (len(examples), len(scores.labels)))
    facts = [(bool(each.species), each.is_soundscape, key in scores.silent) for key, each in examples.items()]
    has_bird, soundscape, silent = np.array(facts, bool).reshape(-1, 3).T
    return Judged(values[:, classes], present, background, known, has_bird, soundscape, silent)
