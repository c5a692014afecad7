"""BirdCLEF's run files and Kaggle's submission.csv, written and read."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from earbird.analysis.intervals import INTERVAL_S
from earbird.catalogue.recordings import Recording
from earbird.errors import TableError
from earbird.evaluation.scores import Key, Scores
from earbird.labels import Label, LabelIndex
from earbird.models.pooling import Doubles
from earbird.progress import Listener
from earbird.storage import write_atomically
from earbird.tables import clock, escaped, has_header, lines_of, read_table, seconds_in, unescaped

FORMATS = ("2016", "2018", "2018-soundscape", "kaggle")
BY_INTERVAL = ("2018-soundscape", "kaggle")
ROW_ID = "row_id"

# A media id, an interval's number or None, a class's code, and its score.
type _Line = tuple[str, int | None, str, float]


def by_name(recordings: Sequence[Recording], name_of: Callable[[Recording], str]) -> dict[str, Recording]:
    """The recordings by what a run file calls them, which must tell them apart."""
    named: dict[str, Recording] = {}
    for each in recordings:
        if (other := named.setdefault(name_of(each), each)) is not each:
            raise TableError(
                f"{other.path} and {each.path} would both be {name_of(each)!r} in a run file. Rename one, "
                "or tell them apart in a catalogue's column media_id"
            )
    return named


def name_in(form: str) -> Callable[[Recording], str]:
    return lambda recording: recording.path.stem if form == "kaggle" else recording.media_id


def write_run_file(
    path: Path, form: str, codes: Sequence[str], rows: Iterable[tuple[str, int | None, Doubles]]
) -> None:
    """`rows` are a recording's name, the number of its interval or None, and a score for each code."""
    classes = [escaped(code) for code in codes]
    with write_atomically(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        writer = csv.writer(text, delimiter="," if form == "kaggle" else ";", lineterminator="\n")
        if form == "kaggle":
            writer.writerow([ROW_ID, *classes])
        for name, interval, scores in rows:
            start_s = INTERVAL_S * (interval or 0)
            name, shown = escaped(name), [f"{score:.16f}" for score in scores.tolist()]
            if form == "kaggle":
                writer.writerow([f"{name}_{start_s + INTERVAL_S}", *shown])
            elif form == "2018":
                order = enumerate(np.argsort(-scores, kind="stable").tolist(), start=1)
                writer.writerows((name, classes[at], shown[at], rank) for rank, at in order)
            else:
                span = [] if interval is None else [f"{clock(start_s)}-{clock(start_s + INTERVAL_S)}"]
                writer.writerows((name, *span, *pair) for pair in zip(classes, shown, strict=True))
        text.detach()


def read_run_file(
    path: Path, examples: Mapping[Key, Recording], labels: Sequence[Label], listener: Listener
) -> Scores:
    """A run's scores for the examples, among its own classes and `labels`. What it omits ranks last.

    Where whole recordings are judged, a run by intervals gives each class its best score.
    """
    recordings = list({each.path: each for each in examples.values()}.values())
    named = {each.path.stem: each for each in recordings} | by_name(recordings, lambda each: each.media_id)
    by_interval = any(interval is not None for _, interval in examples)
    classes, index = list(labels), LabelIndex(labels)
    columns: dict[str, int] = {}
    found: dict[Key, list[float]] = defaultdict(list)
    for name, interval, code, score in _lines(path):
        if by_interval and interval is None:
            raise TableError(f"{path}: it scores whole recordings, not intervals")
        if (at := columns.get(code)) is None:
            if (at := index.find(code)) is None:
                at = len(classes)
                classes.append(Label(code, code=code))
            columns[code] = at
        if name in named:
            row = found[named[name].path, interval if by_interval else None]
            if at >= len(row):
                row += [-math.inf] * (len(classes) - len(row))
            row[at] = max(row[at], score)
    if len(missing := [key for key in examples if key not in found]) == len(examples):
        raise TableError(f"{path}: it scores none of the recordings, such as {recordings[0].media_id!r}")
    if all(at >= len(labels) for at in columns.values()):
        raise TableError(
            f"{path}: none of its classes, such as {min(columns)!r}, is a species or code of the catalogue"
        )
    if missing:
        listener.notice(
            f"{path} has no scores for {len(missing)} of the recordings, so their species rank last"
        )
    rows = {key: np.array(found[key] + [-math.inf] * (len(classes) - len(found[key]))) for key in examples}
    return Scores(path.name, tuple(classes), rows)


def _lines(path: Path) -> Iterator[_Line]:
    if has_header(path, [ROW_ID]):
        for row in read_table(path, [ROW_ID]):
            try:
                yield from _kaggle_lines(row.cells)
            except ValueError as problem:
                raise row.error(str(problem)) from None
        return
    for number, line in enumerate(lines_of(path), start=1):
        if line.strip(";, \t\n") and not line.casefold().startswith("mediaid"):
            separator = ";" if ";" in line else "\t" if "\t" in line else ","
            try:
                quoted = '"' in line and next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                yield _birdclef_line(quoted or line.split(separator))
            except (ValueError, csv.Error) as problem:
                raise TableError(f"{path}, line {number}: {problem}") from None


def _birdclef_line(cells: Sequence[str]) -> _Line:
    interval = None
    if len(cells) > 3 and (span := re.fullmatch(r"\s*([\d:]+)-([\d:]+)\s*", cells[1])):
        start_s, end_s = map(seconds_in, span.groups())
        interval, cells = _interval(start_s, end_s), [cells[0], *cells[2:]]
    if len(cells) not in (3, 4):
        raise ValueError("expected MediaId;ClassId;Probability")
    return unescaped(cells[0].strip()), interval, unescaped(cells[1].strip()), _score(cells[2])


def _kaggle_lines(cells: Mapping[str, str]) -> Iterator[_Line]:
    name, _, end_s = cells[ROW_ID].rpartition("_")
    if not end_s.isdecimal():
        raise ValueError(f"{ROW_ID} is {cells[ROW_ID]!r}, not a name and a second such as soundscape_1_5")
    interval = _interval(int(end_s) - INTERVAL_S, int(end_s))
    return ((name, interval, code, _score(text)) for code, text in cells.items() if code not in (ROW_ID, ""))


def _interval(start_s: int, end_s: int) -> int:
    if start_s % INTERVAL_S or not 0 < end_s - start_s <= INTERVAL_S:
        raise ValueError(f"{start_s} to {end_s} s is not one of the intervals of {INTERVAL_S} s")
    return start_s // INTERVAL_S


def _score(text: str) -> float:
    try:
        if math.isfinite(score := float(text.replace(",", "."))):
            return score
    except ValueError:
        pass
    raise ValueError(f"the score {text.strip()!r} is not a number")
