"""The columns that say when and where, in catalogues and tables of sites."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from earbird.catalogue.cells import is_empty
from earbird.catalogue.dates import is_day_first, moment_in, time_in, zone_in
from earbird.catalogue.places import latitude_in, longitude_in, metres_in
from earbird.circumstances import UNKNOWN, Circumstances

_DEGREES = "(_?(dd|deg|degrees|decimal|wgs_?84))*"
_HEIGHT = "(elevation|elev|altitude|alt)"
# Of two columns for one thing, the one that an earlier pattern matches is read.
_COLUMNS = {
    "site": ("site", "site_?(id|name|code)", "station(_id)?|location(_id)?|locality"),
    "lat": ("lat", f"(decimal_?|gps_|site_)?lat(itude)?{_DEGREES}(_n)?"),
    "lon": ("lon", f"(decimal_?|gps_|site_)?(longitude|long?|lng){_DEGREES}(_e)?"),
    "elevation_m": ("elevation_m", f"{_HEIGHT}(_m|_metres|_meters)?(_?a_?s_?l)?"),
    "elevation_ft": (f"{_HEIGHT}_(ft|feet)",),
    "date": ("date", "(recording|event|start)_?date|date_recorded"),
    "time": ("time", "(recording|event)_?time|time_of_day"),
    "datetime": ("date_?time|timestamp",),
    "timezone": ("timezone", "time_zone|tz|utc_offset"),
}
_NAMED_PER_PROBLEM = 5


@dataclass(frozen=True)
class Problem:
    """A value that counts as unknown. `where` is its table and line, or its recording."""

    where: str
    column: str
    why: str


def read_circumstances(
    rows: Sequence[tuple[str, Mapping[str, str]]],
) -> list[tuple[Circumstances, tuple[Problem, ...]]]:
    """What each (where, cells) of one table says. The rows are read together, as one may settle another."""
    said = [
        {
            ours: text
            for ours, theirs in columns_in(tuple(cells)).items()
            if not is_empty(text := cells[theirs])
        }
        for _, cells in rows
    ]
    moment = cache(
        partial(moment_in, day_first=is_day_first(each.get(name, "") for each in said for name in _DATED))
    )
    # Spreadsheets and pandas give a column of bare dates the time 00:00:00.
    bare = not any(_has_time(moment, text) for text in {each.get("date", "") for each in said})
    parsers = {**_PARSERS, "datetime": moment, "date": partial(_day, moment) if bare else moment}

    @cache
    def read(cells: tuple[tuple[str, str], ...]) -> tuple[Circumstances, dict[str, str]]:
        return _circumstances(dict(cells), parsers)

    found = (read(tuple(each.items())) for each in said)
    return [
        (known, tuple(Problem(where, column, why) for column, why in problems.items()))
        for (where, _), (known, problems) in zip(rows, found, strict=True)
    ]


@lru_cache(maxsize=64)
def columns_in(header: tuple[str, ...]) -> dict[str, str]:
    """For each of our columns that a table has, its name there."""
    found = {
        ours: [name for pattern in patterns for name in header if re.fullmatch(pattern, name)]
        for ours, patterns in _COLUMNS.items()
    }
    return {ours: names[0] for ours, names in found.items() if names}


def agreed(where: str, rows: Iterable[Circumstances]) -> tuple[Circumstances, list[Problem]]:
    """What several rows about one recording say. A value on which they differ is unknown."""
    if len(distinct := set(rows)) <= 1:
        return next(iter(distinct), UNKNOWN), []
    known: dict[str, Any] = {}
    problems = []
    for name, fields in _TOGETHER.items():
        values = {tuple(getattr(each, field) for field in fields) for each in distinct}
        if len(values := {each for each in values if each[0] not in (None, "")}) == 1:
            known |= zip(fields, values.pop(), strict=True)
        elif values:
            problems.append(Problem(where, name, "differs between its rows"))
    return Circumstances(**known), problems


def summaries(problems: Iterable[Problem]) -> list[str]:
    """One message for each kind of problem in each column, however many rows have it."""
    kinds: dict[tuple[str, str], list[Problem]] = defaultdict(list)
    for problem in dict.fromkeys(problems):
        kinds[problem.column, re.sub(r"""^(['"]).*\1|\d""", "", problem.why)].append(problem)
    messages = []
    for first, *rest in kinds.values():
        cause, _, advice = first.why.partition(". Write")
        message = f"{first.where}: its {first.column} {cause}, so it counts as unknown"
        message += f". Write{advice}" if advice else ""
        table = first.where.rpartition("line ")[0]
        named = ", ".join(each.where.removeprefix(table) for each in rest[:_NAMED_PER_PROBLEM])
        more = f" and {len(rest) - _NAMED_PER_PROBLEM} more" if rest[_NAMED_PER_PROBLEM:] else ""
        messages.append(f"{message}. Likewise {named}{more}" if rest else message)
    return messages


def cells_of(known: Circumstances) -> dict[str, str]:
    """The cells that are read back as these circumstances."""
    cells = {
        "site": known.site or None,
        "lat": known.lat,
        "lon": known.lon,
        # No more decimals, since three would look like thousands.
        "elevation_m": known.elevation_m and round(known.elevation_m, 2),
        "date": known.date,
        "time": known.time and known.time.replace(tzinfo=known.clock_zone).isoformat(),
        "timezone": known.timezone,
    }
    return {name: str(value) for name, value in cells.items() if value is not None}


_DATED = ("date", "datetime")
_TOGETHER = {
    "site": ("site",),
    "place": ("lat", "lon"),
    "elevation": ("elevation_m",),
    "date": ("date",),
    "time": ("time", "clock_zone"),
    "timezone": ("timezone",),
}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "site": lambda text: " ".join(text.split()),
    "lat": latitude_in,
    "lon": longitude_in,
    "elevation_m": metres_in,
    "elevation_ft": partial(metres_in, in_feet=True),
    "time": time_in,
    "timezone": zone_in,
}
_SHOWN = {"lat": "latitude", "lon": "longitude", "elevation_m": "elevation", "elevation_ft": "elevation"}


def _has_time(moment: Callable[[str], Circumstances], text: str) -> bool:
    try:
        return moment(text).time not in (None, dt.time())
    except ValueError:
        return False


def _day(moment: Callable[[str], Circumstances], text: str) -> Circumstances:
    return Circumstances(date=moment(text).date)


def _circumstances(
    cells: Mapping[str, str], parsers: Mapping[str, Callable[[str], Any]]
) -> tuple[Circumstances, dict[str, str]]:
    values, problems = {}, {}
    # Beside the latitude 42.48, the elevation 1,250 means thousands, and so does 1.250 beside 42,48.
    for decimal, thousands in (".,", ",."):
        if decimal in cells.get("lat", "") and re.fullmatch(
            rf"\d[{thousands}]\d{{3}}", cells.get("elevation_m", "")
        ):
            cells = {**cells, "elevation_m": cells["elevation_m"].replace(thousands, "")}
    for column, text in cells.items():
        try:
            if text == "?":
                raise ValueError("'?' holds no value")
            values[column] = parsers[column](text)
        except ValueError as problem:
            problems[_SHOWN.get(column, column)] = str(problem)
    if ("lat" in cells) != ("lon" in cells):
        problems["place"] = f"has no {'longitude' if 'lat' in cells else 'latitude'}"
    placed = "lat" in values and "lon" in values
    day = values.get("date") or values.get("datetime", UNKNOWN)
    clock = next((each for name in ("time", *_DATED) if (each := values.get(name)) and each.time), UNKNOWN)
    known = replace(
        clock,
        site=values.get("site", ""),
        lat=values["lat"] if placed else None,
        lon=values["lon"] if placed else None,
        elevation_m=values.get("elevation_m", values.get("elevation_ft")),
        date=day.date,
        timezone=values.get("timezone"),
    )
    return known, problems
