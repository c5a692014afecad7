"""What an evaluation gives."""

from dataclasses import dataclass, field

from earbird.evaluation.bootstrap import Estimate, Spread
from earbird.evaluation.species import SpeciesResult


@dataclass(frozen=True)
class Evaluation:
    """`metrics` holds those that the recordings define; `failures` has a message for each unread file.

    The two sets of metrics about elevation are empty unless both the model and some recording have one.
    Those about the prior have all that `identify` adds to the audio: context, place, season and elevation.
    """

    model: str
    recordings: int
    classes: int
    metrics: dict[str, Estimate]
    metrics_with_elevation: dict[str, Estimate]
    elevation_differences: dict[str, Estimate]
    species: tuple[SpeciesResult, ...] = field(repr=False)
    unknown_species: tuple[str, ...]
    failures: tuple[str, ...]
    metrics_with_prior: dict[str, Estimate] = field(default_factory=dict)
    prior_differences: dict[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    """Several systems on the same recordings and classes.

    `differences` has, for each but the first, its metrics minus the first's. `seeds` has the spread of
    each training that was repeated.
    """

    evaluations: tuple[Evaluation, ...]
    differences: dict[str, dict[str, Estimate]]
    seeds: dict[str, dict[str, Spread]]
