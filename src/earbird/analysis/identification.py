"""A recording's ranked species."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from earbird.analysis.tally import Tally
from earbird.cutters.pieces import merge_intervals
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles
from earbird.priors.elevation import fuse_elevation


@dataclass(frozen=True)
class Species:
    """One species in one recording.

    `detected` says whether earbird claims that it is there. If so, `heard_s` has the (start, end)
    of each stretch whose pieces reach the threshold. `kind` is bird, animal, human or noise.
    """

    scientific_name: str
    common_name: str
    score: float
    detected: bool
    heard_s: tuple[tuple[float, float], ...] = ()
    kind: str = "bird"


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


def rank_species(
    tally: Tally,
    model: Metadata,
    thresholds: Doubles,
    classes: list[int],
    *,
    elevation_m: float | None,
    raw: bool,
) -> Identification:
    if tally.status == "failed":
        return Identification(tally.file, model.name, tally.status, tally.message)
    scores, ranking = fuse_elevation(tally.scores(), model, None if raw else elevation_m), []
    # A softmax has to give its whole score to some species, even for a file of zeros.
    claimed = (scores >= thresholds) & (raw or not tally.silent)
    order = np.take(classes, np.argsort(-scores[classes], kind="stable"))
    for at, score, detected in zip(
        order.tolist(), scores[order].tolist(), claimed[order].tolist(), strict=True
    ):
        heard = merge_intervals(tally.heard[at]) if detected else ()
        heard_s = tuple((start / model.rate_hz, stop / model.rate_hz) for start, stop in heard)
        label = model.labels[at]
        ranking.append(Species(label.id, label.common_name, score, detected, heard_s, label.kind))
    return Identification(
        tally.file, model.name, tally.status, tally.message, tally.duration_s, tuple(ranking)
    )
