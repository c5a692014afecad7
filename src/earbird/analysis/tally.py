"""Summing up each recording as its units come, without keeping their scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from earbird.analysis.method import Method
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import cut_recording
from earbird.audio.reader import Audio
from earbird.cutters.pieces import Interval, merge_intervals
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles, logit
from earbird.models.runtime import Runtime
from earbird.parallel import usable_cores
from earbird.progress import Listener


class Tally:
    """One recording. `heard` has, for each class, the samples whose pieces reach its threshold."""

    def __init__(self, file: str, model: Metadata, thresholds: Doubles) -> None:
        self._model, self._least = model, logit(np.minimum(thresholds, 1))
        self._evidence: Doubles | None = None
        self.file, self.message = file, ""
        self.status: Literal["ok", "partial", "failed"] = "ok"
        self.heard: dict[int, list[Interval]] = defaultdict(list)
        self.duration_s, self.silent = 0.0, True

    def add(self, scored: ScoredUnit) -> None:
        cut, pooling = scored.cut, self._model.pooling
        if cut.error:
            self.status, self.message = "failed", str(cut.error)
            return
        if cut.damage:
            self.status, self.message = "partial", f"{self.file}: {cut.damage}"
        self.duration_s, self.silent = cut.stop / self._model.rate_hz, self.silent and cut.silent
        log_odds = self._model.log_odds(scored.logits)
        evidence = pooling.evidence(log_odds)
        self._evidence = evidence if self._evidence is None else pooling.merge(self._evidence, evidence)
        reached = log_odds >= self._least
        for label in np.flatnonzero(reached.any(axis=0)).tolist():
            pieces = (cut.pieces[at] for at in np.flatnonzero(reached[:, label]))
            self.heard[label] += merge_intervals(each for piece in pieces for each in piece.intervals)

    def scores(self) -> Doubles:
        """One score from 0 to 1 for each class."""
        assert self._evidence is not None
        return self._model.pooling.scores(self._evidence)


def tally_recordings(
    recordings: Sequence[Audio], runtime: Runtime, thresholds: Doubles, listener: Listener
) -> Iterator[Tally]:
    """One tally for each recording, in order, those that cannot be read included."""
    tally, done, method = None, 0, Method.of(runtime.metadata)
    cuts = (cut for audio in recordings for cut in cut_recording(audio, method))
    for scored in score_units(cuts, runtime, method, workers=usable_cores()):
        tally = tally or Tally(str(scored.cut.unit.audio), runtime.metadata, thresholds)
        tally.add(scored)
        if scored.cut.final:
            yield tally
            tally, done = None, done + 1
        detail = f"at {tally.duration_s / 60:.0f} min" if tally else f"{done} of {len(recordings)} files"
        listener.advance("Listening", done / len(recordings), detail)
