"""One system's scores for recordings, or for the intervals of soundscapes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from earbird.analysis.intervals import INTERVAL_S, score_intervals
from earbird.analysis.model import Model
from earbird.catalogue.recordings import Annotation, Recording
from earbird.errors import AudioError
from earbird.labels import Label
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles, Maximum
from earbird.progress import Listener

# A recording, and the number of one of its intervals or None for the whole.
type Key = tuple[Path, int | None]


@dataclass(frozen=True)
class Scores:
    """For each example, one score a label. `model` is None for a run file.

    `in_context` has the rows that the context of a whole recording changes.
    """

    name: str
    labels: tuple[Label, ...]
    rows: Mapping[Key, Doubles]
    model: Metadata | None = None
    failures: tuple[str, ...] = ()
    silent: frozenset[Key] = field(default_factory=frozenset)
    in_context: Mapping[Key, Doubles] = field(default_factory=dict)

    @property
    def provenance(self) -> Mapping[str, Any]:
        return self.model.provenance if self.model else {}


def score_model(
    model: Model,
    recordings: Sequence[Recording],
    listener: Listener,
    *,
    intervals: bool = False,
    raw: bool = False,
) -> Scores:
    """Score recordings just as `identify` does."""
    rows: dict[Key, Doubles] = {}
    in_context: dict[Key, Doubles] = {}
    failures, silent = [], set()
    if intervals:
        for done, recording in enumerate(recordings, start=1):
            try:
                scored = score_intervals(model, recording.path, listener, raw=raw)
                rows |= {(recording.path, at): row for at, row in enumerate(scored)}
            except AudioError as error:
                listener.notice(str(error))
                failures.append(str(error))
            listener.advance("Listening", done / len(recordings), f"{done} of {len(recordings)} files")
    else:
        paths = [each.path for each in recordings]
        for tally, path in zip(model.tally_all(paths, listener, raw=raw), paths, strict=True):
            if tally.message:
                listener.notice(tally.message)
            if tally.status == "failed":
                failures.append(tally.message)
                continue
            rows[path, None] = tally.scores()
            if not raw and isinstance(model.metadata.pooling, Maximum):
                in_context[path, None] = tally.scores_in_context()
            if tally.silent:
                silent.add((path, None))
    return Scores(
        model.name, model.labels, rows, model.metadata, tuple(failures), frozenset(silent), in_context
    )


def whole_examples(recordings: Sequence[Recording]) -> dict[Key, Recording]:
    """A species that is absent from one span may still be in the recording, so such rows are dropped."""
    return {
        (each.path, None): replace(
            each, annotations=tuple(n for n in each.annotations if n.species or not (n.span_s and n.absent))
        )
        for each in recordings
    }


def interval_examples(recordings: Sequence[Recording]) -> dict[Key, Recording]:
    """Each interval that a timed row overlaps, as a recording with those rows alone."""
    examples: dict[Key, Recording] = {}
    for recording in recordings:
        notes: dict[int, list[Annotation]] = defaultdict(list)
        for note in recording.annotations:
            if note.span_s:
                first, stop = np.divide(note.span_s, INTERVAL_S)
                for at in range(int(first), max(math.ceil(stop), int(first) + 1)):
                    notes[at].append(note)
        examples |= {
            (recording.path, at): replace(recording, annotations=tuple(notes[at])) for at in sorted(notes)
        }
    return examples
