"""What a recording's labels teach about each stretch of it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from earbird.audio.blocks import Floats
from earbird.catalogue.recordings import Recording

type Span = tuple[float, float]

_WHOLE = (0.0, math.inf)
_PRESENT, _UNSURE, _ABSENT, _COMPLETE = range(4)
# A crop has a timed sound if it holds half of it, or this much of a long one.
_ENOUGH_S = 0.5


def combined_labels(parts: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The (target, known) of stretches that are joined or mixed."""
    if len(parts) == 1:
        return parts[0]
    targets, known = np.stack(parts, axis=1)
    return (target := targets.max(axis=0)), np.maximum(known.min(axis=0), target)


class Timeline:
    """What a recording's annotations say about any stretch of it."""

    def __init__(self, recording: Recording, outputs: Mapping[str, int]) -> None:
        notes = recording.annotations
        self.timed = any(note.span_s for note in notes)
        timed = {name for note in notes if note.span_s for name in note.species}
        self.spans: dict[str, list[Span]] = defaultdict(list)
        marks = []
        for note in notes:
            span = note.span_s or _WHOLE
            present = [name for name in note.species if note.span_s or name not in timed]
            for name in present:
                self.spans[name].append(span)
            for role, names in ((_PRESENT, present), (_UNSURE, note.background), (_ABSENT, note.absent)):
                marks += [(*span, role, outputs[name]) for name in names if name in outputs]
            if note.complete:
                marks.append((*span, _COMPLETE, 0))
        self._start_s, self._end_s, self._role, output = np.array(marks).reshape(-1, 4).T
        self._output, self._width = output.astype(int), len(outputs)
        empty = [note.span_s or _WHOLE for note in notes if not note.species]
        if free := [span for span in empty if not (self._overlap_s(*span) > 0)[self._role == _PRESENT].any()]:
            self.spans[""] = free

    def label(self, start_s: float, end_s: float) -> tuple[Floats, Floats]:
        """The (target, known) of a stretch."""
        overlap_s, role = self._overlap_s(start_s, end_s), self._role
        touched = overlap_s >= 0
        held = overlap_s >= np.minimum(
            np.minimum(self._end_s - self._start_s, end_s - start_s) / 2, _ENOUGH_S
        )
        target = np.zeros(self._width, np.float32)
        target[self._output[held & (role == _PRESENT)]] = 1
        known = np.full(self._width, (held & (role == _COMPLETE)).any(), np.float32)
        known[self._output[held & (role == _ABSENT)]] = 1
        known[self._output[touched & (role <= _UNSURE)]] = 0
        return target, np.maximum(known, target)

    def _overlap_s(self, start_s: float, end_s: float) -> Floats:
        overlap_s: Floats = np.minimum(self._end_s, end_s) - np.maximum(self._start_s, start_s)
        return overlap_s
