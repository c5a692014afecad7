"""A range model: how often each class is reported at a place in a week of the year."""

import base64
import datetime as dt
import json
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earbird.cutters.pieces import Flags
from earbird.models.metadata import RANGE_KEY
from earbird.models.pooling import Doubles
from earbird.models.runtime import open_session
from earbird.parallel import usable_cores
from earbird.storage import home, write_atomically

# For each class of the model, its output in the range model or null. Without this key, they are the same.
CLASSES_KEY = f"{RANGE_KEY}.classes"
# On a tenth of the checklists.
COMMON = 0.1
_ALL_YEAR, _GRID_DEGREES = -1, 2


def carry_range(base_extras: Mapping[str, str], base_positions: Sequence[int | None]) -> dict[str, str]:
    """The ONNX metadata that gives a base's range model to a model with these of its classes."""
    if RANGE_KEY not in base_extras or all(at is None for at in base_positions):
        return {}
    earlier = json.loads(base_extras.get(CLASSES_KEY, "null"))
    outputs = [at if at is None or earlier is None else earlier[at] for at in base_positions]
    return {RANGE_KEY: base_extras[RANGE_KEY], CLASSES_KEY: json.dumps(outputs)}


class Ranges:
    """`content` is the ONNX model, and `outputs` has each class's place in it, if the two differ."""

    def __init__(self, content: bytes, outputs: Sequence[int | None] | None = None) -> None:
        self.content, self.outputs = content, outputs

    @staticmethod
    def among(extras: Mapping[str, str]) -> Ranges | None:
        """The range model in a model file's further metadata."""
        if RANGE_KEY not in extras:
            return None
        return Ranges(base64.b64decode(extras[RANGE_KEY]), json.loads(extras.get(CLASSES_KEY, "null")))

    def occurrence(self, lat: float, lon: float, date: dt.date | None) -> Doubles:
        """From 0 to 1 for each class, and NaN for one that it knows too little about."""
        values = np.where(self._known, self._run([[lat, lon, week_of(date)]])[0], np.nan)
        if self.outputs is None:
            return values
        return np.append(values, np.nan)[[-1 if at is None else at for at in self.outputs]]

    def _run(self, places: ArrayLike) -> Doubles:
        [values] = self._session.run(None, {"places": np.asarray(places, np.float32)})
        return np.asarray(values, np.float64)

    @cached_property
    def _session(self) -> Any:
        return open_session(self.content, source="the range model")

    @cached_property
    def _known(self) -> Flags:
        """A class that is common nowhere on earth is one that the model has not learnt."""
        path = home("cache") / "ranges" / f"{zlib.crc32(self.content):08x}-{len(self.content)}.npy"
        if path.exists():
            return np.asarray(np.load(path) >= COMMON)
        longitudes = range(-180, 180, _GRID_DEGREES)
        rows = ([[lat, lon, _ALL_YEAR] for lon in longitudes] for lat in range(-80, 81, _GRID_DEGREES))
        with ThreadPoolExecutor(usable_cores()) as pool:
            peaks = np.max(list(pool.map(lambda row: self._run(row).max(axis=0), rows)), axis=0)
        with suppress(OSError):  # a home that cannot be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as file:
                np.save(file, peaks)
        return np.asarray(peaks >= COMMON)


def week_of(date: dt.date | None) -> int:
    """As BirdNET's makers count them, four to a month."""
    return _ALL_YEAR if date is None else (date.month - 1) * 4 + min((date.day - 1) // 7 + 1, 4)
