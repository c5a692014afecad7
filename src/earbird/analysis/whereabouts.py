"""When and where each recording was made: what the user says, over what the recorder wrote."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import UsageError
from earbird.progress import Listener
from earbird.storage import StrPath

_NAMED = 3


class Where(TypedDict, total=False):
    lat: float | None
    lon: float | None
    elevation_m: float | None
    date: dt.date | str | None
    timezone: dt.tzinfo | str | None
    sites: StrPath | None


class Whereabouts:
    """A table's rows hold for the files that they cover, and the other options fill in the rest."""

    def __init__(self, listener: Listener, **where: Unpack[Where]) -> None:
        if unknown := where.keys() - Where.__annotations__:
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        self._listener, self._sites = listener, None
        try:
            place = Circumstances("", where.get("lat"), where.get("lon"), where.get("elevation_m"))
            self.general = replace(place.over(_moment(where.get("date"))), timezone=_zone(where))
        except ValueError as error:
            raise UsageError(str(error)) from None
        if (sites := where.get("sites")) is not None:
            from earbird.catalogue.sites import read_sites

            self._sites = read_sites(Path(sites), listener)

    def __bool__(self) -> bool:
        return self._sites is not None or self.general != UNKNOWN

    def of(self, path: StrPath) -> Circumstances:
        return self._sites.of(path).over(self.general) if self._sites else self.general

    def check(self, paths: Iterable[StrPath]) -> None:
        """Report the recordings that the table leaves out, as a slip in a name does."""
        if self._sites and (missed := [str(each) for each in paths if self._sites.of(each) == UNKNOWN]):
            more = f" and {len(missed) - _NAMED} more" if len(missed) > _NAMED else ""
            self._listener.notice(f"The table of sites says nothing about {', '.join(missed[:_NAMED])}{more}")


def settle(given: Circumstances, own: Circumstances) -> Circumstances:
    """A recorder's time of day stays unless another is given."""
    if given == UNKNOWN:
        return own
    if given.time is None and (start := replace(given, date=None).over(own).start):
        # Around midnight, the site's date is not that of a recorder that keeps to UTC.
        given = replace(given, date=None) if given.date == start.date() else given
    return given.over(own)


def _moment(date: dt.date | str | None) -> Circumstances:
    if isinstance(date, str):
        from earbird.catalogue.dates import moment_in

        return moment_in(date)
    return UNKNOWN.starting(date) if isinstance(date, dt.datetime) else Circumstances(date=date)


def _zone(where: Where) -> dt.tzinfo | None:
    if (zone := where.get("timezone")) is None:
        return None
    from earbird.catalogue.dates import zone_in

    return zone_in(str(zone))
