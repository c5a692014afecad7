"""When and where a survey listened: its sites, and its recordings in stretches of one local hour."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.circumstances import Circumstances
from earbird.survey.places import Placed

HOURS, NO_HOUR, NO_DAY, FIRST_SUN_HOUR = 24, 24, 0, -12

_HOUR_S, _DAY_S = 3600, 86_400
_STRETCH = np.dtype([("start", "i8"), ("site", "i8"), ("day", "i8"), ("hour", "i8"), ("sun", "i8")])
# The folders that recorders make for each day, and Song Meters' `Data`.
_NO_SITE = re.compile(r"(19|20)\d\d[-_.]?\d\d[-_.]?\d\d.*|data\d?", re.IGNORECASE)
# About 200 m, which is more than a recorder's own position wanders.
_SAME_PLACE_DEGREES = 0.002


@dataclass(frozen=True)
class Effort:
    """The recordings lie end to end on one line of samples, each from its place in `origins`.

    A stretch begins at its `start` on that line. `day` is an ordinal, and `sun` counts hours from twelve
    before sunrise. `recorded_s` leaves out dead microphones. A visit is a site and a day.
    """

    sites: list[str]
    file_sites: NDArray[np.int64]
    origins: NDArray[np.int64]
    stretches: NDArray[Any]
    recorded_s: NDArray[np.float64]
    visits: NDArray[np.int64]
    remarks: list[str]


def effort_of(files: Sequence[Placed], gated: Sequence[Sequence[int]], *, rate_hz: int) -> Effort:
    names = site_names(files)
    sites = sorted({name for name, (file, _) in zip(names, files, strict=True) if file.stop}, key=_natural)
    numbers = {name: at for at, name in enumerate(sites)}
    file_sites = np.array([numbers.get(name, -1) for name in names], np.int64)
    origins = np.cumsum([0, *(file.stop for file, _ in files)])
    stretches = np.fromiter(
        (
            (origin + round(at_s * rate_hz), site, *when)
            for (file, known), origin, site in zip(files, origins.tolist(), file_sites.tolist(), strict=False)
            if file.stop
            for at_s, *when in _stretches(known, file.stop / rate_hz)
        ),
        _STRETCH,
    )
    edges, origin_of = np.r_[stretches["start"], origins[-1]], {f.id: at for at, (f, _) in enumerate(files)}
    dead = sorted(
        (origins[at] + start, origins[at] + stop, samples)
        for number, start, stop, _, samples in gated
        if samples and (at := origin_of.get(number)) is not None and stop <= files[at][0].stop
    )
    spans = np.array([(0, 0, 0), *dead])
    so_far = np.cumsum(np.c_[0 * spans[:, 2], spans[:, 2]])
    alive = np.diff(edges - np.interp(edges, spans[:, :2].ravel(), so_far)).round()
    visits = np.unique(stretches["site"] << 32 | stretches["day"], return_inverse=True)[1]
    return Effort(sites, file_sites, origins, stretches, alive / rate_hz, visits, _remarks(files))


def site_names(files: Sequence[Placed]) -> list[str]:
    """A recording without a site goes by its folder, and by a number if that holds several places."""
    folders = [_site_folder(file.path.removesuffix(PurePath(file.path).name)) for file, _ in files]
    unnamed = {folder for folder, (_, known) in zip(folders, files, strict=True) if not known.site}
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*unnamed, strict=False))))
    places: dict[tuple[str, ...], list[complex]] = {folder: [] for folder in unnamed}

    @lru_cache(None)
    def number(folder: tuple[str, ...], lat: float | None, lon: float | None) -> int:
        if lat is None or lon is None:
            return 0
        here, seen = complex(lat, lon), places[folder]
        near = next((at for at, each in enumerate(seen) if abs(each - here) < _SAME_PLACE_DEGREES), len(seen))
        seen += [here] * (near == len(seen))
        return near + 1

    pairs = [(folder, known) for folder, (_, known) in zip(folders, files, strict=True)]
    numbers = [0 if known.site else number(folder, known.lat, known.lon) for folder, known in pairs]
    return [
        known.site
        or ("/".join(folder[shared:] or folder[-1:]) or "recordings")
        + (f" (place {place})" if place and len(places[folder]) > 1 else "")
        for (folder, known), place in zip(pairs, numbers, strict=True)
    ]


def local_start(known: Circumstances) -> dt.datetime | None:
    """A recorder that keeps to UTC, as an AudioMoth does, is read in its longitude's zone."""
    if (start := known.start) and known.lon is not None and _keeps_to_utc(known):
        return start.astimezone(dt.timezone(dt.timedelta(hours=round(known.lon / 15))))
    return start


def date_of(day: int) -> str | None:
    return None if day == NO_DAY else dt.date.fromordinal(day).isoformat()


def _keeps_to_utc(known: Circumstances) -> bool:
    return known.timezone is None and known.clock_zone == dt.UTC


@lru_cache(4096)
def _site_folder(parent: str) -> tuple[str, ...]:
    parts = PurePath(parent).parts[1:]
    while len(parts) > 1 and _NO_SITE.fullmatch(parts[-1]):
        parts = parts[:-1]
    return parts


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def _stretches(known: Circumstances, duration_s: float) -> Iterator[tuple[float, int, int, int]]:
    """Each one's seconds into the recording, day, hour and hour of the sun."""
    if not (start := local_start(known)):
        yield 0.0, known.date.toordinal() if known.date else NO_DAY, NO_HOUR, NO_HOUR
        return
    now = first = start.toordinal() * _DAY_S + start.hour * _HOUR_S + start.minute * 60 + start.second
    offset, fraction_s = start.utcoffset(), start.microsecond / 1e6
    while (at_s := max(now - first - fraction_s, 0)) < duration_s:
        day, sun, left_s = now // _DAY_S, NO_HOUR, _HOUR_S - now % _HOUR_S
        if (
            offset is not None
            and known.lat is not None
            and known.lon is not None
            and (rises := _sunrises(round(known.lat, 2), round(known.lon, 2), day, offset))
        ):
            since_s = min((now - each for each in rises), key=abs)
            sun = min(max(since_s // _HOUR_S - FIRST_SUN_HOUR, 0), HOURS - 1)
            left_s = min(left_s, _HOUR_S - since_s % _HOUR_S)
        yield at_s, day, now % _DAY_S // _HOUR_S, sun
        now += left_s


@lru_cache(1 << 16)
def _sunrises(lat: float, lon: float, day: int, offset: dt.timedelta) -> tuple[int, ...]:
    """Those of a day and of its neighbours, in seconds on the local clock. None in a polar day or night."""
    from astral import Observer
    from astral.sun import sunrise

    try:
        rise = sunrise(Observer(lat, lon), dt.date.fromordinal(day), dt.timezone(offset))
    except ValueError, OverflowError:
        return ()
    second = day * _DAY_S + rise.hour * _HOUR_S + rise.minute * 60 + rise.second
    return second - _DAY_S, second, second + _DAY_S


def _remarks(files: Sequence[Placed]) -> list[str]:
    known = [known for file, known in files if file.stop]
    in_utc = [each for each in known if each.time and _keeps_to_utc(each)]
    counts = {
        "Recordings without a date": sum(each.date is None for each in known),
        "Recordings in UTC whose local time is taken from the longitude, for want of a time zone": sum(
            each.lon is not None for each in in_utc
        ),
        "Recordings whose days and hours are in UTC, for want of a place or a time zone": sum(
            each.lon is None for each in in_utc
        ),
    }
    return [f"{what}: {count}" for what, count in counts.items() if count]
