"""From a recording's scored units to its ranked species."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from earbird.analysis.scoring import ScoredUnit
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles, Evidence, sigmoid


@dataclass(frozen=True)
class Species:
    """One species in one recording.

    `detected` says whether earbird claims that it is there. If so, `heard_s` has the (start, end)
    of each stretch whose windows reach the threshold.
    """

    scientific_name: str
    common_name: str
    score: float
    detected: bool
    heard_s: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Identification:
    """One recording's species, best first. `message` says why it is `partial` or `failed`."""

    file: str
    model: str
    status: Literal["ok", "partial", "failed"]
    message: str = ""
    duration_s: float = 0.0
    species: tuple[Species, ...] = field(default=(), repr=False)

    @property
    def detected(self) -> tuple[Species, ...]:
        """The species that earbird claims are there. Empty if it heard no bird that it knows."""
        return tuple(species for species in self.species if species.detected)

    def __repr__(self) -> str:
        found = [f"{species.scientific_name} {species.score:.2f}" for species in self.detected]
        return f"<Identification of {self.file} by {self.model}: {self.status}, detected {found}>"


class Tally:
    """Sums up one recording as its units come, without keeping their scores."""

    def __init__(self, model: Metadata, thresholds: Doubles) -> None:
        self._model, self._thresholds = model, thresholds
        self._evidence = Evidence.none(len(model.labels))
        self._heard: dict[int, list[list[int]]] = defaultdict(list)
        self.duration_s = 0.0

    def add(self, scored: ScoredUnit) -> None:
        pieces = scored.cut.pieces
        self._evidence += self._model.pooling.evidence(scored.logits)
        self.duration_s = pieces[-1].intervals[-1][1] / self._model.rate_hz
        for piece, label in np.argwhere(sigmoid(scored.logits) >= self._thresholds).tolist():
            stretches = self._heard[label]
            for start, stop in pieces[piece].intervals:
                if stretches and start <= stretches[-1][1]:
                    stretches[-1][1] = stop
                else:
                    stretches.append([start, stop])

    def ranking(self, classes: Sequence[int]) -> tuple[Species, ...]:
        scores = self._model.pooling.scores(self._evidence)
        return tuple(
            self._species(at, float(scores[at])) for at in sorted(classes, key=lambda at: -scores[at])
        )

    def _species(self, at: int, score: float) -> Species:
        label, rate_hz = self._model.labels[at], self._model.rate_hz
        detected = bool(score >= self._thresholds[at])
        heard_s = (
            tuple((start / rate_hz, stop / rate_hz) for start, stop in self._heard[at]) if detected else ()
        )
        return Species(label.id, label.common_name, score, detected, heard_s)
