"""When and where a recording was made, as its recorder wrote it in the header or the name."""

import datetime as dt
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earbird.audio.chunks import Chunks
from earbird.circumstances import HIGHEST_M, LOWEST_M, UNKNOWN, Circumstances

# A clock that was never set counts from 1970, or starts on one of these days.
_YEARS = range(1972, 2100)
_FACTORY_DAYS = {dt.date(1980, 1, 1), dt.date(2000, 1, 1)}
_FIRST_AUDIOMOTH = dt.datetime(2017, 1, 1, tzinfo=dt.UTC)
_WAMD_TIME, _WAMD_PLACE, _WAMD_MOST_FIELDS = 5, 6, 256
_BEXT_TIME = slice(320, 338)

_DATE = r"(?P<year>\d{4})(?P<dash>[-_.:/ ]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)"
_TIME = r"(?P<hour>\d\d)(?P<colon>[-_.: ]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)"
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_OFFSET = r"(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"
_HEADER_TIME = re.compile(rf"{_DATE}[T ]?{_TIME}{_FRACTION} ?(?:(?P<utc>Z|UTC$)|{_OFFSET})?", re.ASCII)
_AUDIOMOTH_TIME = re.compile(
    rf"Recorded at {_TIME}{_FRACTION} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})"
    rf"(?: \((?P<utc>UTC)(?:{_OFFSET})?\))?",
    re.ASCII,
)
# In `053000-0600` the second number may be an end or a counter, unless a T shows that this is ISO 8601.
_NAME_TIME = re.compile(
    rf"(?<!\d){_DATE}(?:(?P<iso>T)|_T|[-_$ ]){_TIME}(?!\d)(?:\.(?P<fraction>\d{{1,6}})(?=Z|[-+]\d{{4}}))?"
    r"(?:(?:(?P<utc>Z|[_ ]?UTC(?![-+]\d))(?![A-Za-z])|(?:[_(]|[_ ]?UTC|(?=\+)|(?(iso)|(?!)))"
    r"(?P<sign>[-+])(?P<hours>[01]\d):?(?P<minutes>00|30|45)(?!\d)))?",
    re.ASCII,
)
_NAME_PLACE = re.compile(r"(?:\[|_(?=[-+]))([-+]?\d\d?\.\d+)(?:[ _,]+|(?=[-+]))([-+]?\d{1,3}\.\d+)", re.ASCII)
# Eight decimal digits are far more often a catalogue's number, and lower case is a hash.
_HEX_NAME = re.compile(r"(?=.*[A-F])[0-9A-F]{8}")


@dataclass(frozen=True)
class _Claim:
    """What one part of a file says."""

    start: dt.datetime | None = None
    place: tuple[float, float] | None = None
    elevation_m: float | None = None


def read_circumstances(path: Path) -> Circumstances:
    """Headers come before the name. What is missing, damaged or impossible is unknown."""
    claims = [*_header_claims(path), _name_claim(path.stem)]
    lat, lon = next((each.place for each in claims if each.place), (None, None))
    elevation_m = next((each.elevation_m for each in claims if each.elevation_m is not None), None)
    known = (
        UNKNOWN if lat is elevation_m is None else Circumstances(lat=lat, lon=lon, elevation_m=elevation_m)
    )
    if not (starts := [each.start for each in claims if each.start]):
        return known
    # The same reading of the clock may be stated elsewhere with its zone.
    zoned = (each for each in starts if each.tzinfo and each.replace(tzinfo=None) == starts[0])
    return known.starting(next(zoned, starts[0]))


def _header_claims(path: Path) -> Iterator[_Claim]:
    with suppress(OSError, ValueError):
        if not path.is_file():  # opening a pipe would wait for its writer
            return
        with path.open("rb") as file:
            chunks = Chunks(file)
            for tag, read in ((b"guan", _guano), (b"wamd", _wamd), (b"ICMT", _audiomoth), (b"bext", _bext)):
                if body := chunks.body(tag):
                    yield read(body)


def _guano(body: bytes) -> _Claim:
    lines = (line.partition(":") for line in _text(body).splitlines())
    fields = {key.strip().lower(): value.strip() for key, _, value in lines}
    position = re.split(r",?\s+|,", fields.get("loc position", ""))
    return _Claim(
        _start(_HEADER_TIME.match(fields.get("timestamp", ""))),
        _place(*position) if len(position) == 2 else None,
        _number(fields.get("loc elevation", ""), LOWEST_M, HIGHEST_M),
    )


def _wamd(body: bytes) -> _Claim:
    fields, at = {}, 0
    for _ in range(_WAMD_MOST_FIELDS):
        if at + 6 > len(body):
            break
        key, size = struct.unpack_from("<HI", body, at)
        if (at := at + 6 + size) <= len(body):
            fields[key] = body[at - size : at]
    start = _start(_HEADER_TIME.match(_text(fields.get(_WAMD_TIME, b""))))
    # After the datum: `44.25,N,89.75,W` or `44.25,-89.75`, and perhaps the altitude.
    values = [each.strip() for each in _text(fields.get(_WAMD_PLACE, b"")).split(",")[1:]] + [""] * 5
    if values[1] in ("N", "S") and values[3] in ("E", "W"):
        lat, lon = (("-" if values[at + 1] in "SW" else "") + values[at].lstrip("+-") for at in (0, 2))
        values = [lat, lon, values[4]]
    place = _place(values[0], values[1])
    return _Claim(start, place, _number(values[2], LOWEST_M, HIGHEST_M) if place else None)


def _audiomoth(body: bytes) -> _Claim:
    return _Claim(_start(_AUDIOMOTH_TIME.search(_text(body))))


def _bext(body: bytes) -> _Claim:
    return _Claim(_start(_HEADER_TIME.fullmatch(_text(body[_BEXT_TIME]))))


def _name_claim(stem: str) -> _Claim:
    if _HEX_NAME.fullmatch(stem):
        start = dt.datetime.fromtimestamp(int(stem, 16), dt.UTC)
        return _Claim(start if _FIRST_AUDIOMOTH <= start <= dt.datetime.now(dt.UTC) else None)
    # A serial number before the date can look like a date, or take the date for its time.
    matches = [match for at in range(len(stem)) if stem[at] in "12" and (match := _NAME_TIME.match(stem, at))]
    place = _NAME_PLACE.search(stem, matches[0].end()) if matches else None
    return _Claim(next(filter(None, map(_start, matches)), None), _place(*place.groups()) if place else None)


def _start(match: re.Match[str] | None) -> dt.datetime | None:
    if not match:
        return None
    parts = match.groupdict("")
    try:
        day = dt.date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
        microsecond = int(parts["fraction"][:6].ljust(6, "0"))
        time = dt.time(int(parts["hour"]), int(parts["minute"]), int(parts["second"]), microsecond)
    except ValueError:
        return None
    is_set = day.year in _YEARS and day not in _FACTORY_DAYS
    return dt.datetime.combine(day, time, _zone(parts)) if is_set else None


def _zone(parts: Mapping[str, str]) -> dt.timezone | None:
    if not parts["sign"]:
        return dt.UTC if parts["utc"] else None
    hours, minutes = int(parts["hours"]), int(parts["minutes"] or 0)
    offset = dt.timedelta(hours=hours, minutes=minutes)
    return dt.timezone(-offset if parts["sign"] == "-" else offset) if hours <= 14 and minutes < 60 else None


def _place(latitude: str, longitude: str) -> tuple[float, float] | None:
    lat, lon = _number(latitude, -90, 90), _number(longitude, -180, 180)
    return None if lat is None or lon is None else (lat, lon)


def _number(text: str, low: float, high: float) -> float | None:
    try:
        value = float(text) + 0.0  # without the sign of -0
    except ValueError:
        return None
    return value if low <= value <= high else None


def _text(body: bytes) -> str:
    return body.decode("utf-8-sig", "replace").replace("\0", " ").strip()
