"""What the places, dates and elevations of a model's training recordings say about its species."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from earbird.circumstances import Circumstances
from earbird.models.metadata import Elevations, Metadata, Sighting
from earbird.models.pooling import Doubles
from earbird.priors.elevation import elevations_of

# Coarse enough that a model file betrays no nest and no garden.
CELL_DEGREES = 5
_EARTH_KM = 6371
# The standard deviations of the bells that say what is near.
_REACH_KM, _REACH_MONTHS, _REACH_M = 1500, 2, 600
# A class loses nothing down to a third of its share, and a quarter of a recording is left to chance.
_LEEWAY, _DOUBT = 3, 0.25
_LEAST_RECORDINGS = 5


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


class Sightings:
    """Sets where and when a class was recorded against where and when all classes were.

    People record where they live and when they have time, so a class is unlikely only where others were
    often recorded and it was not. Far from all recordings, nothing is.
    """

    def __init__(self, sightings: Sequence[Sighting], elevations: Sequence[Elevations], classes: int) -> None:
        label, lat, lon, self._months, self._counts = np.reshape(np.array(sightings, float), (-1, 5)).T
        self._labels, self._points, self._classes = label.astype(int), _on_sphere(lat, lon), classes
        self._elevations = np.reshape([(e.count, e.mean_m, e.deviation_m) for e in elevations], (-1, 3)).T

    def nearby(self, lat: float, lon: float, *, within_km: float) -> Doubles:
        """Each class's recordings within that distance."""
        return self._by_class(self._counts * (self._distances_km(lat, lon) <= within_km))

    def place_shifts(self, lat: float, lon: float, date: dt.date | None) -> Doubles:
        near = self._counts * np.exp(-((self._distances_km(lat, lon) / _REACH_KM) ** 2) / 2)
        shifts = _shortfall(self._by_class(near), self._by_class(self._counts))
        if date is None:
            return shifts
        dated, months_off = near * (self._months > 0), (self._months - date.month + 6) % 12 - 6
        in_season = dated * np.exp(-((months_off / _REACH_MONTHS) ** 2) / 2)
        return shifts + _shortfall(self._by_class(in_season), self._by_class(dated))

    def elevation_shifts(self, elevation_m: float) -> Doubles:
        count, mean_m, deviation_m = self._elevations
        if not len(count):
            return np.zeros(self._classes)
        # What a bell around this elevation takes in of each class's normal distribution.
        spread_m = np.hypot(deviation_m, _REACH_M)
        shares = _REACH_M / spread_m * np.exp(-(((elevation_m - mean_m) / spread_m) ** 2) / 2)
        return _shortfall(count * shares, count)

    def _distances_km(self, lat: float, lon: float) -> Doubles:
        return np.asarray(_EARTH_KM * np.arccos((self._points @ _on_sphere(lat, lon)).clip(-1, 1)))

    def _by_class(self, weights: Doubles) -> Doubles:
        return np.bincount(self._labels, weights, self._classes).astype(np.float64)


def _shortfall(observed: Doubles, recordings: Doubles) -> Doubles:
    """The logarithm of how far each class falls short of its share of all that were `observed`."""
    expected = recordings * observed.sum() / max(recordings.sum(), 1e-9)
    shifts = np.log((_LEEWAY * observed + _DOUBT) / (expected + _DOUBT)).clip(max=0)
    return np.where(recordings >= _LEAST_RECORDINGS, shifts, 0)


def _on_sphere(lat: ArrayLike, lon: ArrayLike) -> Doubles:
    north, east = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)
