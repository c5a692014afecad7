"""A recording's ranked species."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from earbird.analysis.tally import Tally
from earbird.circumstances import Circumstances
from earbird.cutters.pieces import Flags, merge_intervals
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles


# Not frozen: making one for each of BirdNET's classes would then take longer than the network does.
@dataclass(slots=True, unsafe_hash=True)
class Species:
    """One species in one recording.

    `detected` says whether earbird claims that it is there. If so, `heard_s` has the (start, end)
    of each stretch whose pieces reach the threshold. `kind` is bird, animal, human or noise.
    `audio_score` is without context and prior, and `unusual` says that the prior does not expect it.
    """

    scientific_name: str
    common_name: str
    score: float
    detected: bool
    heard_s: tuple[tuple[float, float], ...] = ()
    kind: str = "bird"
    audio_score: float = 0.0
    unusual: bool = False


@dataclass(frozen=True)
class Identification:
    """One recording's species, best first. `message` says why it is `partial` or `failed`."""

    file: str
    model: str
    status: Literal["ok", "partial", "failed"]
    message: str = ""
    duration_s: float = 0.0
    species: tuple[Species, ...] = field(default=(), repr=False)
    start_time: str | None = None
    lat: float | None = None
    lon: float | None = None
    elevation_m: float | None = None

    @property
    def detected(self) -> tuple[Species, ...]:
        """The species that earbird claims are there. Empty if it heard no bird that it knows."""
        return tuple(species for species in self.species if species.detected)

    def __repr__(self) -> str:
        found = [f"{species.scientific_name} {species.score:.2f}" for species in self.detected]
        return f"<Identification of {self.file} by {self.model}: {self.status}, detected {found}>"

    def made_in(self, known: Circumstances) -> Identification:
        start = known.start_time
        return replace(self, start_time=start, lat=known.lat, lon=known.lon, elevation_m=known.elevation_m)


@dataclass(frozen=True)
class Verdict:
    """For each class of a model."""

    scores: Doubles
    claimed: Flags
    unusual: Flags


def rank_species(
    tally: Tally, model: Metadata, verdict: Verdict, classes: list[int], *, top: int | None
) -> Identification:
    """With `top`, only that many of the best, and all that are claimed."""
    audio = tally.scores()
    order = np.take(classes, np.lexsort((-audio[classes], -verdict.scores[classes])))
    if top is not None:
        order = order[(np.arange(len(order)) < top) | verdict.claimed[order]]
    labels = map(model.labels.__getitem__, order.tolist())
    columns = (each[order].tolist() for each in (verdict.scores, verdict.claimed, audio, verdict.unusual))
    ranking = tuple(
        Species(label.id, label.common_name, score, detected, (), label.kind, audio_score, unusual)
        for label, score, detected, audio_score, unusual in zip(labels, *columns, strict=True)
    )
    for place in np.flatnonzero(verdict.claimed[order]):
        heard = merge_intervals(tally.heard[order[place]])
        ranking[place].heard_s = tuple((start / model.rate_hz, stop / model.rate_hz) for start, stop in heard)
    return Identification(tally.file, model.name, tally.status, tally.message, tally.duration_s, ranking)
