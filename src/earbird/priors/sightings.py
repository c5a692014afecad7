"""What the places, dates and elevations of a model's training recordings say about its species."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from earbird.circumstances import Circumstances
from earbird.models.metadata import Metadata, Sighting
from earbird.priors.elevation import elevations_of

# Coarse enough that a model file betrays no nest and no garden.
CELL_DEGREES = 5


def with_sightings(model: Metadata, recordings: Iterable[tuple[Sequence[str], Circumstances]]) -> Metadata:
    """The model with the sightings and elevations of these recordings, each given with its species' ids."""
    positions = {label.id: at for at, label in enumerate(model.labels)}
    metres: list[list[float]] = [[] for _ in model.labels]
    counts: Counter[tuple[int, float, float, int]] = Counter()
    for species, known in recordings:
        for at in (positions[name] for name in species if name in positions):
            if known.elevation_m is not None:
                metres[at].append(known.elevation_m)
            if known.lat is not None and known.lon is not None:
                month = known.date.month if known.date else 0
                counts[at, _middle(known.lat), _middle(known.lon), month] += 1
    return replace(
        model,
        elevations=tuple(map(elevations_of, metres)) if any(metres) else (),
        sightings=tuple(Sighting(*key, count) for key, count in sorted(counts.items())),
    )


def _middle(degrees: float) -> float:
    return (degrees // CELL_DEGREES + 0.5) * CELL_DEGREES
