"""Dates, times and time zones as people type them. Each function raises ValueError with what is wrong."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Iterable
from functools import cache

from earbird.circumstances import Circumstances

_MONTHS = "january february march april may june july august september october november december"
_OFFSET = r"(?:utc|gmt|z)|(?:(?:utc|gmt) ?)?[-+] ?\d\d?(?::?\d\d|[.,]\d\d?)?"
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:(?P<mark>[:.h]?)(?P<minute>\d\d)(?:[:.m]?(?P<second>\d\d)(?P<part>[.,]\d+)?)?)?"
    rf" ?(?:(?P<half>[ap])\.?m\.?)? ?\(?(?P<offset>{_OFFSET})?\)?"
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?:(?P<packed>\d{8})|(?P<a>\d+|[a-z]+)(?P<mark>[-/., ]*?)(?<!\d(?=\d))(?P<b>\d+|[a-z]+)"
    r"[-/., ]*(?<!\d(?=\d))(?P<c>\d{4}|\d\d?)\.?)"
    r"(?:(?:t|_|,? (?:at )?)(?P<clock>\d.*))?"
)
_SPREADSHEET_EPOCH = dt.datetime(1899, 12, 30)
_HOW = "Write it as 2025-04-30"


def moment_in(text: str, *, day_first: bool | None = None) -> Circumstances:
    """A date with an optional time and offset. `day_first` says how to read 03/04/2025."""
    plain = _plain(text)
    # A spreadsheet that loses a cell's format shows the days since its epoch.
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", plain):
        start = _SPREADSHEET_EPOCH + dt.timedelta(seconds=round(float(plain.replace(",", ".")) * 86400))
        return Circumstances(date=start.date(), time=None if plain.isdigit() else start.time())
    parts = _DATE.fullmatch(plain)
    readings = _readings(parts) if parts else {}
    if not parts or not readings:
        raise ValueError(f"{text!r} is not a date. {_HOW}")
    # Those who write dates with points put the day first.
    order = True if day_first is None and "." in (parts["mark"] or "") else day_first
    if len(set(readings.values())) > 1:
        if order is None:
            raise ValueError(
                f"{text!r} is ambiguous: it may be {readings[True]} or {readings[False]}. {_HOW}"
            )
        readings = {order: readings[order]}
    day = Circumstances(date=next(iter(readings.values())))
    return time_in(parts["clock"]).over(day) if parts["clock"] else day


def is_day_first(column: Iterable[str]) -> bool | None:
    """The order that a column's dates show. None if none does, or if they disagree."""
    found = (_DATE.fullmatch(_plain(text)) for text in set(column))
    orders = {next(iter(each)) for parts in found if parts and len(each := _readings(parts)) == 1}
    return orders.pop() if len(orders := orders - {None}) == 1 else None


def time_in(text: str) -> Circumstances:
    """A time of day with an optional offset, such as `06:30`, `6.30 am` or `063000+02:00`."""
    problem = ValueError(f"{text!r} is not a time of day. Write it as 06:30")
    parts = _CLOCK.fullmatch(_plain(text))
    if not parts or not (parts["minute"] or parts["half"]):
        raise problem
    # 0.25 is 06:00 to a spreadsheet.
    if not parts["half"] and (parts["hour"], parts["mark"]) == ("0", "."):
        raise problem
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"] and not 1 <= hour <= 12:
        raise problem
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    try:
        time = dt.time(hour, minute, second, int((parts["part"] or ".")[1:7].ljust(6, "0")))
    except ValueError:
        raise problem from None
    return Circumstances(time=time, clock_zone=_offset_in(parts["offset"]) if parts["offset"] else None)


def zone_in(text: str) -> dt.tzinfo:
    """An IANA name such as `Europe/Berlin`, or an offset such as `UTC+2`, `-05:00` or `5.5`."""
    plain = _plain(text).strip("()")
    if re.fullmatch(_OFFSET, signed := f"+{plain}" if plain[:1].isdigit() else plain):
        return _offset_in(signed)
    if name := _zone_names().get(plain.replace(" ", "_")):
        return zoneinfo.ZoneInfo(name)
    raise ValueError(f"{text!r} is not a time zone. Write a name such as Europe/Berlin, or UTC+2")


def _plain(text: str) -> str:
    spaced = " ".join(text.casefold().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-").split())
    return re.sub(r"(?<=\d)(st|nd|rd|th)\b( of\b)?", "", spaced)


def _readings(parts: re.Match[str]) -> dict[bool | None, dt.date]:
    """The real dates that the text may mean, by whether the day is first. None where that is no question."""
    packed, a, b, c = parts.group("packed", "a", "b", "c")
    orders: dict[bool | None, tuple[str, str, str]]
    if packed:
        orders = {None: (packed[:4], packed[4:6], packed[6:])}
    elif a.isdigit() and len(a) == 4:
        orders = {None: (a, b, c)}
    elif a.isdigit() and b.isdigit():
        orders = {True: (c, b, a), False: (c, a, b)}
    else:
        orders = {None: (c, b, a) if a.isdigit() else (c, a, b)}
    return {order: date for order, fields in orders.items() if (date := _date(*fields))}


def _date(year: str, month: str, day: str) -> dt.date | None:
    if len(month) >= 3:
        month = next((str(at) for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)), "")
    try:
        date = dt.datetime.strptime(f"{year} {month} {day}", "%y %m %d" if len(year) == 2 else "%Y %m %d")
    except ValueError:
        return None
    return date.date() if 1880 <= date.year <= 2200 else None


def _offset_in(text: str) -> dt.timezone:
    if not (parts := re.search(r"([-+]) ?(\d\d??)(?::?(\d\d)|([.,]\d\d?))?$", text)):
        return dt.UTC
    minutes = int(parts[3] or 0) + float((parts[4] or "0").replace(",", ".")) * 60
    if int(parts[2]) > 14 or minutes not in (0, 15, 30, 45):
        raise ValueError(f"{text!r} is not an offset from UTC. Write it as +02:00")
    return dt.timezone(dt.timedelta(hours=int(parts[2]), minutes=minutes) * (-1 if parts[1] == "-" else 1))


@cache
def _zone_names() -> dict[str, str]:
    # "localtime" would mean another zone on each machine.
    return {name.casefold(): name for name in zoneinfo.available_timezones() - {"localtime"}}
