"""Summing up each recording as its units come, without keeping their scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from earbird.analysis.context import seconded
from earbird.analysis.gate import DOUBTED, Fate
from earbird.analysis.method import Method
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import cut_recording
from earbird.audio.reader import Audio
from earbird.cutters.pieces import Interval, merge_intervals
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles, Maximum, sigmoid
from earbird.models.runtime import Runtime
from earbird.parallel import usable_cores
from earbird.progress import Listener


class Tally:
    """One recording. `heard` has, for each class, the samples whose pieces reach `least`, in log-odds."""

    def __init__(self, file: str, model: Metadata, least: Doubles) -> None:
        self._model, self._least = model, least
        self._evidence: Doubles | None = None
        self._two_best = np.empty((0, len(model.labels)))
        self.file, self.message = file, ""
        self.status: Literal["ok", "partial", "failed"] = "ok"
        self.heard: dict[int, list[Interval]] = defaultdict(list)
        self.duration_s, self._pieces = 0.0, 0

    @property
    def silent(self) -> bool:
        """Whether the gate let nothing through to the network."""
        return self._evidence is None

    def add(self, scored: ScoredUnit) -> None:
        cut, pooling = scored.cut, self._model.pooling
        if cut.error:
            self.status, self.message = "failed", str(cut.error)
            return
        if cut.damage:
            self.status, self.message = "partial", f"{self.file}: {cut.damage}"
        self.duration_s, self._pieces = cut.stop / self._model.rate_hz, self._pieces + len(cut.pieces)
        if not len(rows := scored.scored):
            return
        log_odds = self._model.log_odds(scored.logits)
        if (doubted := scored.fates[rows] == Fate.NO_BIRD).any():
            # A little of the excess stays, so that the birds keep their order.
            log_odds[doubted] -= 0.99 * (log_odds[doubted] - DOUBTED).clip(0) * self._model.birds
        evidence = pooling.evidence(log_odds)
        self._evidence = evidence if self._evidence is None else pooling.merge(self._evidence, evidence)
        if isinstance(pooling, Maximum):
            self._two_best = _two_highest(np.concatenate([self._two_best, log_odds]))
        reached = log_odds >= self._least
        for label in np.flatnonzero(reached.any(axis=0)).tolist():
            pieces = (cut.pieces[at] for at in rows[reached[:, label]])
            self.heard[label] += merge_intervals(each for piece in pieces for each in piece.intervals)

    def scores(self) -> Doubles:
        """The audio's score from 0 to 1 for each class."""
        if self._evidence is None:
            return np.zeros(len(self._model.labels))
        return self._model.pooling.scores(self._evidence)

    def scores_in_context(self) -> Doubles:
        """Every pooling but the maximum takes all of a recording into account already."""
        if not len(self._two_best) or self._pieces == 1:
            return self.scores()
        gated = np.full((2 - len(self._two_best), len(self._least)), -np.inf)
        return sigmoid(seconded(np.concatenate([gated, self._two_best])))


def _two_highest(log_odds: Doubles) -> Doubles:
    """The second best and the best of each class. It spoils `log_odds`."""
    if len(log_odds) == 1:
        return log_odds
    best = log_odds.argmax(axis=0), np.arange(log_odds.shape[1])
    highest, log_odds[best] = log_odds[best], -np.inf
    return np.stack([log_odds.max(axis=0), highest])


def tally_recordings(
    recordings: Sequence[Audio],
    runtime: Runtime,
    method: Method,
    least: Iterator[Doubles],
    listener: Listener,
) -> Iterator[Tally]:
    """One tally for each recording and each of `least`, in order, those that cannot be read included."""
    tally, done = None, 0
    cuts = (cut for audio in recordings for cut in cut_recording(audio, method))
    for scored in score_units(cuts, runtime, method, workers=usable_cores()):
        tally = tally or Tally(str(scored.cut.unit.audio), runtime.metadata, next(least))
        tally.add(scored)
        if scored.cut.final:
            yield tally
            tally, done = None, done + 1
        detail = f"at {tally.duration_s / 60:.0f} min" if tally else f"{done} of {len(recordings)} files"
        listener.advance("Listening", done / len(recordings), detail)
