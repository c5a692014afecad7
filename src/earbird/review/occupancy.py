"""Detection histories by site and day, for occupancy models.

They rest on audio scores and verdicts alone. Context and prior would plant the pattern that is studied.
"""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.errors import UsageError
from earbird.labels import Label
from earbird.review.effort import NO_DAY
from earbird.review.session import RIGHT, UNJUDGED, UNSURE, Review
from earbird.review.views import EVERYTHING, Filter, View
from earbird.storage import StrPath, check_output
from earbird.tables import write_table

_MISSING = "NA"
_MOST_DAYS, _MOST_CELLS = 7305, 20_000_000


@dataclass(frozen=True)
class Histories:
    """`heard` has the shape (species, sites, occasions): 1, 0, or NaN where it is not known.

    `days` has each occasion's first day, and `hours` (sites, occasions) how long it was recorded.
    """

    species: list[Label]
    sites: list[str]
    days: list[dt.date]
    heard: NDArray[np.float32]
    hours: NDArray[np.float64]

    def rows(self) -> Iterator[dict[str, Any]]:
        """One for each species, site and occasion."""
        hours = self.hours.round(4).tolist()
        for names, site, cells in self._lines():
            for day, cell, recorded in zip(self.days, cells, hours[site], strict=True):
                yield names | {"day": day.isoformat(), "heard": cell, "recorded_h": recorded}

    def write(self, path: StrPath, *, long: bool = False) -> list[Path]:
        """A column for each occasion, and the hours in a second table. Or one `long` table with both."""
        check_output(table := Path(path), suffixes=[".csv"])
        names, days = ("scientific_name", "common_name", "site"), [day.isoformat() for day in self.days]
        if long:
            rows = (row | {"heard": _text(row["heard"])} for row in self.rows())
            write_table(table, (*names, "day", "heard", "recorded_h"), rows)
            return [table]
        lines = (names | dict(zip(days, map(_text, cells), strict=True)) for names, _, cells in self._lines())
        write_table(table, (*names, *days), lines)
        hours = ([site, *each] for site, each in zip(self.sites, self.hours.round(4).tolist(), strict=True))
        effort, columns = table.with_suffix(".effort.csv"), ("site", *days)
        write_table(effort, columns, (dict(zip(columns, each, strict=True)) for each in hours))
        return [table, effort]

    def _lines(self) -> Iterator[tuple[dict[str, Any], int, list[int | None]]]:
        for label, own in zip(self.species, self.heard, strict=True):
            for at, (site, cells) in enumerate(zip(self.sites, own.tolist(), strict=True)):
                names = {"scientific_name": label.id, "common_name": label.common_name, "site": site}
                yield names, at, [int(cell) if cell >= 0 else None for cell in cells]


def _text(cell: int | None) -> int | str:
    return _MISSING if cell is None else cell


def histories(
    review: Review,
    chosen: Filter = EVERYTHING,
    *,
    occasion_days: int = 1,
    verified: bool = False,
    min_recorded_s: float = 0.0,
) -> Histories:
    """A species is heard where a verdict says so, or an audio score passes that nobody has judged wrong.

    With `verified`, only verdicts count, and an occasion with detections still to judge is not known.
    Nor is one that was recorded for less than `min_recorded_s`.
    """
    if occasion_days < 1 or not min_recorded_s >= 0:
        raise UsageError("an occasion lasts one day or more, and the least recorded time is not negative")
    reviewed = (view := View(review, chosen)).reviewed
    index, stretches = view.index, view.index.effort.stretches
    dated = view.within & (stretches["day"] != NO_DAY)
    days = _occasions(stretches["day"][dated], chosen, occasion_days)
    sites = np.flatnonzero([chosen.site in (None, name) for name in index.effort.sites])
    cells = sites.searchsorted(stretches["site"]) * len(days) + (stretches["day"] - days.start) // days.step
    rows = view.passing(index.audio_claims)
    rows = rows[dated[index.stretches[rows]] & np.isin(reviewed.marks[rows], (UNJUDGED, UNSURE, RIGHT))]
    confirmed = [(name, at) for name, at in reviewed.confirmed if dated[at]]
    species = _species(view, index["label"][rows], {name for name, _ in confirmed})
    if len(species) * len(sites) * len(days) > _MOST_CELLS:
        raise UsageError(
            f"these histories would have over {_MOST_CELLS:,} cells. Choose fewer species or days"
        )
    places = {label.id: at for at, label in enumerate(species)}
    hours = np.bincount(cells[dated], view.hours[dated], len(sites) * len(days)).astype(float)
    heard = np.zeros((len(species), len(hours)), np.float32)
    of_label = np.array([places.get(label.id, -1) for label in index.labels])
    heard[of_label[index["label"][rows]], cells[index.stretches[rows]]] = np.nan if verified else 1
    for name, at in confirmed:
        if name in places:
            heard[places[name], cells[at]] = 1
    heard[:, unrecorded := (hours == 0) | (hours * 3600 < min_recorded_s)] = np.nan
    for remark in index.effort.remarks:
        review.listener.notice(remark)
    if pending := np.count_nonzero(np.isnan(heard[:, ~unrecorded])):
        review.listener.notice(f"Occasions that are {_MISSING} until their detections are judged: {pending}")
    shape, names = (len(sites), len(days)), [index.effort.sites[at] for at in sites]
    dates = [dt.date.fromordinal(day) for day in days]
    return Histories(species, names, dates, heard.reshape(len(species), *shape), hours.reshape(shape))


def _occasions(recorded: NDArray[np.int64], chosen: Filter, step: int) -> range:
    if not len(recorded):
        raise UsageError("histories need recordings with a date, and none is chosen. --sites can give dates")
    first = chosen.first_day.toordinal() if chosen.first_day else int(recorded.min())
    last = chosen.last_day.toordinal() if chosen.last_day else int(recorded.max())
    if last - first > _MOST_DAYS:
        span = " to ".join(str(dt.date.fromordinal(each)) for each in (first, last))
        raise UsageError(f"the days run from {span}, over 20 years. Is a clock unset? Give --from and --to")
    return range(first, last + 1, step)


def _species(view: View, detected: NDArray[np.int64], confirmed: set[str]) -> list[Label]:
    """Those asked for, even if they were never heard, or else all that were.

    A species that the model lacks has no history: nothing listened for it on the other days.
    """
    index, numbers = view.index, set(np.flatnonzero(view.listed).tolist())
    if view.chosen.species is None:
        numbers &= {*np.unique(detected).tolist(), *map(index.label_numbers.get, confirmed)}
    return sorted((index.labels[at] for at in numbers), key=lambda label: label.id)
