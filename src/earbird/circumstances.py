"""When and where a recording was made."""

import datetime as dt
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

LOWEST_M, HIGHEST_M = -500, 9000


@dataclass(frozen=True)
class Circumstances:
    """None is unknown. `date` and `time` are those of its start, on a clock that keeps to `clock_zone`.

    `timezone` is the site's. Times are shown in it, and a clock without a zone of its own keeps to it.
    Raises ValueError with what is wrong.
    """

    site: str = ""
    lat: float | None = None
    lon: float | None = None
    elevation_m: float | None = None
    date: dt.date | None = None
    time: dt.time | None = None
    clock_zone: dt.timezone | None = None
    timezone: dt.tzinfo | None = None

    def __post_init__(self) -> None:
        if (self.lat is None) != (self.lon is None):
            raise ValueError("a place needs both its latitude and its longitude")
        for name, value, low, high in (
            ("latitude", self.lat, -90, 90),
            ("longitude", self.lon, -180, 180),
            ("elevation", self.elevation_m, LOWEST_M, HIGHEST_M),
        ):
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                raise ValueError(f"the {name} is {value:g}, not from {low} to {high}")

    def starting(self, start: dt.datetime) -> Circumstances:
        zone = None if (offset := start.utcoffset()) is None else dt.timezone(offset)
        return replace(self, date=start.date(), time=start.time(), clock_zone=zone)

    def over(self, other: Circumstances) -> Circumstances:
        """These, and the other's where these say nothing. A time comes with its own zone or with none."""
        zone: dict[str, Any] = {} if self.time is None else {"clock_zone": self.clock_zone}
        return replace(other, **self._known() | zone)

    def _known(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, "")}

    def to_json(self) -> str:
        """A zone is its IANA name, or its offset in seconds."""
        return json.dumps(self._known(), default=_plain)

    @staticmethod
    def from_json(text: str) -> Circumstances:
        readers = {"date": dt.date.fromisoformat, "time": dt.time.fromisoformat}
        read: dict[str, Callable[[Any], Any]] = {**readers, "clock_zone": _zone, "timezone": _zone}
        return Circumstances(**{k: read[k](v) if k in read else v for k, v in json.loads(text).items()})

    @property
    def start_time(self) -> str | None:
        """In ISO 8601."""
        return start.isoformat() if (start := self.start) else None

    @property
    def start(self) -> dt.datetime | None:
        """With an offset only where one was stated."""
        if self.date is None or self.time is None:
            return None
        start = dt.datetime.combine(self.date, self.time, self.clock_zone or self.timezone)
        return start.astimezone(self.timezone) if self.timezone else start


UNKNOWN = Circumstances()


def _plain(value: dt.date | dt.time | dt.tzinfo) -> str | float:
    if isinstance(value, dt.timezone):
        return value.utcoffset(None).total_seconds()
    return str(value)


def _zone(stored: str | float) -> dt.tzinfo:
    from zoneinfo import ZoneInfo

    return ZoneInfo(stored) if isinstance(stored, str) else dt.timezone(dt.timedelta(seconds=stored))
