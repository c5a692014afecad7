"""A model's scores for labelled recordings, side by side with the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from earbird.analysis.identification import Identification
from earbird.catalogue.recordings import Recording
from earbird.evaluation.metrics import Flags
from earbird.labels import Label, LabelIndex
from earbird.models.pooling import Doubles


@dataclass(frozen=True)
class Judged:
    """Arrays of shape (recordings, classes), but for `has_bird`, which is (recordings,).

    `known` is false where a catalogue says nothing, as for most classes of a row with `absent`.
    """

    scores: Doubles
    present: Flags
    background: Flags
    known: Flags
    has_bird: Flags

    @property
    def in_scope(self) -> Flags:
        """The recordings that have a species among the classes."""
        return np.asarray(self.present.any(axis=1))

    @property
    def wrong(self) -> Flags:
        """The pairs of recording and class for which a claim is false."""
        return self.known & ~self.present & ~self.background

    @property
    def negatives(self) -> dict[str, Flags]:
        """The two kinds of recording that have none of the classes."""
        none = ~self.in_scope & self.known.all(axis=1)
        return {"other_birds": none & self.has_bird, "no_birds": none & ~self.has_bird}


def judge(pairs: Iterable[tuple[Recording, Identification]], labels: Sequence[Label]) -> Judged:
    index, scores, recordings = LabelIndex(labels), [], []
    for recording, result in pairs:
        by_id = {species.scientific_name: species.score for species in result.species}
        scores.append(np.array([by_id[label.id] for label in labels]))
        recordings.append(recording)
    present, background, known = np.zeros((3, len(recordings), len(labels)), bool)
    for row, recording in enumerate(recordings):
        present[row, index.find_all(recording.species)] = True
        background[row, index.find_all(recording.background)] = True
        known[row] = recording.complete
        known[row, index.find_all(recording.species + recording.absent)] = True
    has_bird = np.array([bool(recording.species) for recording in recordings], bool)
    return Judged(np.reshape(scores, present.shape), present, background, known, has_bird)
