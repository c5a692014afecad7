"""A survey through a filter: its species, their activity, its sites and its detections."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.model import check_min_conf
from earbird.errors import UsageError
from earbird.models.pooling import Doubles, logit, sigmoid
from earbird.progress import Listener
from earbird.review.effort import FIRST_SUN_HOUR, HOURS, NO_DAY, date_of, local_start
from earbird.review.identity import key_of
from earbird.review.index import Index, Rows
from earbird.review.session import ANSWERS, IS_REJECTED, RIGHT, UNJUDGED, Review, Reviewed
from earbird.storage import drafting
from earbird.survey import formats
from earbird.survey.selection import FOUND, least_log_odds
from earbird.survey.writers import open_table

_MARKS = {
    "any": np.ones(len(ANSWERS), bool),
    "not wrong": ~IS_REJECTED,
    "right": np.arange(len(ANSWERS)) == RIGHT,
    "wrong": IS_REJECTED,
    "none": np.arange(len(ANSWERS)) == UNJUDGED,
}
# A longer gap, as after a recorder's unset clock, is drawn as this many days.
_LONGEST_GAP_DAYS = 30


@dataclass(frozen=True)
class Filter:
    """None lets all through, but without `min_conf` or `thresholds` the model's own hold. Days are local."""

    species: Sequence[str] | None = None
    min_conf: float | None = None
    thresholds: Mapping[str, float] | None = None
    site: str | None = None
    first_day: dt.date | None = None
    last_day: dt.date | None = None
    unusual: bool | None = None
    verdict: Literal["any", "not wrong", "right", "wrong", "none"] = "not wrong"


EVERYTHING = Filter()


class View:
    """`rows` are the detections that pass. `hours` has each stretch's, or 0 if it is filtered out."""

    def __init__(self, review: Review, chosen: Filter = EVERYTHING) -> None:
        self.reviewed, self.chosen, listener = review.now(), chosen, review.listener
        self.index = index = self.reviewed.index
        check_min_conf(chosen.min_conf)
        self.least = least_log_odds(index.classes, chosen.min_conf, chosen.thresholds, listener)
        self.listed = index.wild
        if chosen.species is not None:
            self.listed = index.wild & np.isin(
                range(len(self.least)), _numbers(index, chosen.species, listener)
            )
        self.least[~self.listed] = np.inf
        if self.least.min() < logit(index.least) - 1e-9:
            raise UsageError(f"scores under {index.least:.3g} are not at hand in this survey")
        if chosen.verdict == "right" and chosen.min_conf is None and chosen.thresholds is None:
            self.least[self.listed] = -np.inf  # a person's word needs no score
        self.within = _stretches_within(index, chosen)
        self.hours = index.effort.recorded_s / 3600 * self.within
        self.rows = self.passing(index.claims)

    def passing(self, log_odds: Doubles) -> Rows:
        index, chosen = self.index, self.chosen
        if len(labels := np.flatnonzero(self.listed)) == 1:
            rows = np.flatnonzero(index["label"] == labels[0])
            rows = rows[log_odds.take(rows) >= self.least[labels[0]]]
        else:
            rows = np.flatnonzero(log_odds >= self.least.take(index["label"]))
        if not self.within.all():
            rows = rows[self.within.take(index.stretches.take(rows))]
        if chosen.unusual is not None:
            rows = rows[index["unusual"].take(rows) == chosen.unusual]
        if chosen.verdict != "any":
            rows = rows[_MARKS[chosen.verdict].take(self.reviewed.marks.take(rows))]
        return rows

    def species(self) -> list[dict[str, Any]]:
        """The most frequent first. `sites` has its detections at each of the survey's."""
        index, rows = self.index, self.rows
        labels, sites = index["label"].take(rows), len(index.effort.sites)
        counts = np.bincount(labels, minlength=len(index.labels))
        heard = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        rank = np.zeros(len(counts), np.intp)
        rank[heard] = np.arange(len(heard))
        ranks, best = rank.take(labels), np.full(len(heard), -np.inf)
        np.maximum.at(best, ranks, index["log_odds"].take(rows))

        def spread(values: NDArray[Any], width: int) -> NDArray[np.intp]:
            return np.bincount(ranks * width + values, minlength=len(heard) * width).reshape(
                len(heard), width
            )

        marks, unusual = (
            spread(self.reviewed.marks.take(rows), len(ANSWERS)),
            spread(index["unusual"][rows], 2),
        )
        by_site = spread(index.effort.file_sites.take(index["file"].take(rows)), sites)
        return [
            {
                "scientific_name": index.labels[label].id,
                "common_name": index.labels[label].common_name,
                "kind": index.labels[label].kind,
                "detections": int(counts[label]),
                "best_score": round(float(sigmoid(best[at])), 4),
                "unusual": int(unusual[at, 1]),
                "right": int(marks[at, RIGHT]),
                "wrong": int(marks[at, IS_REJECTED].sum()),
                "sites": by_site[at].tolist(),
            }
            for at, label in enumerate(heard.tolist())
        ]

    def activity(self, rows: Rows | None = None) -> dict[str, dict[str, list[Any]]]:
        """By `day`, `hour`, `sunrise` hour and `site`: the `names`, `detections` and `hours` recorded."""
        effort = self.index.effort
        counts = np.bincount(
            self.index.stretches.take(self.rows if rows is None else rows), None, len(self.hours)
        )

        def totals(column: str, values: Sequence[int], names: Sequence[object]) -> dict[str, list[Any]]:
            groups, size = effort.stretches[column], max(values, default=0) + 1
            detections, hours = (
                np.bincount(groups, each, size)[list(values)] for each in (counts, self.hours)
            )
            return {
                "names": list(names),
                "detections": detections.astype(int).tolist(),
                "hours": hours.tolist(),
            }

        recorded = [day for day in np.unique(effort.stretches["day"][self.within]).tolist() if day != NO_DAY]
        gaps = (range(day, min(later, day + _LONGEST_GAP_DAYS)) for day, later in pairwise(recorded))
        days = [*(day for gap in gaps for day in gap), *recorded[-1:]]
        return {
            "day": totals("day", days, [date_of(day) for day in days]),
            "hour": totals("hour", range(HOURS), range(HOURS)),
            "sunrise": totals("sun", range(HOURS), range(FIRST_SUN_HOUR, FIRST_SUN_HOUR + HOURS)),
            "site": totals("site", range(len(effort.sites)), effort.sites),
        }

    def detections(
        self, order: Literal["best", "worst", "time"] = "best", *, first: int = 0, count: int = 50
    ) -> list[dict[str, Any]]:
        index, rows = self.index, self.rows
        if order == "time":
            stretches = index.effort.stretches
            clock = (stretches["day"] * (HOURS + 1) + stretches["hour"]).take(index.stretches.take(rows))
            # The whole hours that reach this far, and within them the exact times.
            if len(rows) > first + count:
                rows = rows[clock <= np.partition(clock, first + count)[first + count]]
            keys = (
                index.starts_s.take(index["file"].take(rows)) + index["start"][rows] / index.settings.rate_hz
            )
        else:
            keys = index["log_odds"].take(rows) * (-1 if order == "best" else 1)
        return described(self.reviewed, rows[lowest(keys, first + count)[first:]])

    def export(self, path: Path, form: str = "csv") -> None:
        """One table in any of `export`'s formats. earbird's own has the verdicts too."""
        index, [name] = self.index, formats.choose_formats([form])[:1]
        layout, answers = formats.FORMATS[name], np.array(ANSWERS, object)
        empty = formats.Rows(
            np.empty(0, FOUND), index.files[0][0], index.settings, formats.Texts(index.labels), 0
        )

        def columns(rows: Rows, of: formats.Rows) -> formats.Columns:
            if layout.columns is not formats.own_columns:
                return layout.columns(of)
            instead = np.array([self.reviewed.instead.get(row, "") for row in rows.tolist()], object)
            return layout.columns(of) | {"verdict": answers[self.reviewed.marks[rows]], "instead": instead}

        with drafting(path) as draft, open_table(draft, layout, columns(self.rows[:0], empty)) as write:
            files, firsts = np.unique(index["file"][self.rows], return_index=True)
            for at, first, rows in zip(files, firsts, np.split(self.rows, firsts[1:]), strict=False):
                found = np.rec.fromarrays([index[each][rows] for each in FOUND.names or ()], dtype=FOUND)
                (file, known), offset = index.files[at], int(index.effort.origins[at])
                part = replace(
                    empty, found=np.asarray(found), file=file, known=known, before=first, offset=offset
                )
                write(columns(rows, part))


def lowest(keys: NDArray[Any], count: int) -> Rows:
    """The positions of the lowest keys in order, ties by position, without sorting the rest."""
    if count >= len(keys):
        return np.argsort(keys, kind="stable")
    edge = np.partition(keys, count)[count]
    near = np.concatenate([np.flatnonzero(keys < edge), np.flatnonzero(keys == edge)[:count]])
    return near[np.argsort(keys[near], kind="stable")[:count]]


def described(reviewed: Reviewed, rows: Rows | Sequence[int]) -> list[dict[str, Any]]:
    """Rows for people. The `score` is None where it is under all that review reaches."""
    index, rate_hz = reviewed.index, reviewed.index.settings.rate_hz

    def one(row: int) -> dict[str, Any]:
        (file, known), label = index.files[index["file"][row]], index.labels[index["label"][row]]
        start_s, start = int(index["start"][row]) / rate_hz, local_start(known)
        stretch, log_odds = index.effort.stretches[index.stretches[row]], index["log_odds"][row]
        return {
            "file": file.path,
            "recording": key_of(file),
            "start_s": round(start_s, 6),
            "end_s": round(int(index["stop"][row]) / rate_hz, 6),
            "duration_s": file.stop / rate_hz,
            "scientific_name": label.id,
            "common_name": label.common_name,
            "score": round(float(sigmoid(log_odds)), 4) if log_odds > -np.inf else None,
            "audio_score": round(float(sigmoid(index["audio_log_odds"][row])), 4),
            "unusual": bool(index["unusual"][row]),
            "site": index.effort.sites[stretch["site"]],
            "day": date_of(int(stretch["day"])),
            "time": start and (start + dt.timedelta(seconds=start_s)).strftime("%H:%M:%S"),
            "verdict": ANSWERS[reviewed.marks[row]],
            "instead": reviewed.instead.get(row, ""),
        }

    return [one(int(row)) for row in rows]


def _stretches_within(index: Index, chosen: Filter) -> NDArray[np.bool_]:
    stretches, sites = index.effort.stretches, index.effort.sites
    within = np.ones(len(stretches), bool)
    if chosen.site is not None:
        if chosen.site not in sites:
            raise UsageError(f"the survey has no site {chosen.site!r}. It has: {', '.join(sites[:20])}")
        within &= stretches["site"] == sites.index(chosen.site)
    if chosen.first_day or chosen.last_day:
        first, last = (chosen.first_day or dt.date.min), (chosen.last_day or dt.date.max)
        if first > last:
            raise UsageError(f"the first day, {first}, is after the last, {last}")
        within &= (stretches["day"] >= first.toordinal()) & (stretches["day"] <= last.toordinal())
    return within


def _numbers(index: Index, species: Sequence[str], listener: Listener) -> list[int]:
    """Scientific names are found at once, where other names take a search through all labels."""
    if species and all(name in index.label_numbers for name in species):
        return [index.label_numbers[name] for name in species]
    return index.classes.select(species, index.labels, listener)
