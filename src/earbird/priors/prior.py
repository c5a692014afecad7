"""Place, season and elevation as evidence, for every model. It moves scores, and never removes one."""

import datetime as dt
import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from earbird.circumstances import Circumstances
from earbird.cutters.pieces import Flags
from earbird.models.metadata import Elevations, Sighting
from earbird.models.pooling import Doubles, logit
from earbird.priors.ranges import COMMON, Ranges
from earbird.priors.sightings import Sightings

# Under the first of these audio scores a class is simply not heard, and from the last it is always kept.
FAINTEST, _AUDIBLE, CLEAR = logit([0.01, 0.25, 0.8]).tolist()
# Odds grow with the square root of how often a class is reported, and lose at most this many log-odds.
_POWER, _MOST_LOST = 0.5, 3.0
_UNUSUAL = _POWER * math.log(0.01 / COMMON)
_USUAL_OCCURRENCE = 0.03
# Any place in a cell of the sightings' grid is this near to its middle.
_SAME_CELL_KM, _REGION_KM = 400, 1000


class Prior:
    """A class goes by the range model if that knows it, and otherwise by its training recordings.

    `ranges` is called when a place first needs it.
    """

    def __init__(
        self,
        classes: int,
        sightings: Sequence[Sighting],
        elevations: Sequence[Elevations],
        ranges: Callable[[], Ranges | None],
    ) -> None:
        self._recorded, self._find_ranges = Sightings(sightings, elevations, classes), ranges
        self._none = np.zeros(classes)
        self._shifts = lru_cache(256)(self._compute)

    @cached_property
    def ranges(self) -> Ranges | None:
        return self._find_ranges()

    def shifts(self, known: Circumstances) -> Doubles:
        """What to add to each class's log-odds, from -3 to 1.15."""
        return self._shifts(
            known.lat, known.lon, None if known.lat is None else known.date, known.elevation_m
        )

    def likely(self, known: Circumstances) -> tuple[Flags, Doubles]:
        """The classes to expect at a place, and the range model's occurrence or NaN."""
        assert known.lat is not None and known.lon is not None
        occurrence = self._occurrence(known.lat, known.lon, known.date)
        here, around = (
            self._recorded.nearby(known.lat, known.lon, within_km=km) > 0
            for km in (_SAME_CELL_KM, _REGION_KM)
        )
        expected = (occurrence >= _USUAL_OCCURRENCE) | here | (around & np.isnan(occurrence))
        return expected & ~is_unusual(self.shifts(known)), occurrence

    def _occurrence(self, lat: float, lon: float, date: dt.date | None) -> Doubles:
        return self.ranges.occurrence(lat, lon, date) if self.ranges else np.full(len(self._none), np.nan)

    def _compute(
        self, lat: float | None, lon: float | None, date: dt.date | None, elevation_m: float | None
    ) -> Doubles:
        shifts = self._none if elevation_m is None else self._recorded.elevation_shifts(elevation_m)
        if lat is not None and lon is not None:
            by_range = _POWER * np.log(self._occurrence(lat, lon, date).clip(1e-9) / COMMON)
            # A bird that was recorded here is here, whatever a map of the world says.
            recorded = self._recorded.nearby(lat, lon, within_km=_SAME_CELL_KM) > 0
            own = np.isnan(by_range) | (recorded & (by_range < 0))
            shifts = shifts + np.where(own, self._recorded.place_shifts(lat, lon, date), by_range)
        return np.asarray(shifts.clip(-_MOST_LOST))


def is_unusual(shifts: Doubles) -> Flags:
    return shifts <= _UNUSUAL


def weigh(log_odds: Doubles, audio: Doubles, shifts: Doubles, thresholds: Doubles) -> Doubles:
    """The log-odds under a prior's shifts. `audio` has the model's own, and `thresholds` are log-odds too.

    Being common helps only as far as something was heard, and no clear call sinks under its threshold.
    """
    heard = ((audio - FAINTEST) / (_AUDIBLE - FAINTEST)).clip(0, 1)
    weighed = log_odds + np.minimum(shifts, shifts * heard)
    return np.asarray(np.where(audio >= CLEAR, np.maximum(weighed, np.minimum(audio, thresholds)), weighed))
