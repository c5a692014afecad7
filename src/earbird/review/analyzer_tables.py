"""The tables that BirdNET-Analyzer writes, in each of its layouts, as one kind of row."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from earbird.errors import TableError
from earbird.tables import Row, bounded_lines, duration_in, has_header, lines_of, read_table

_LAYOUTS = (
    ("start_s", "end_s", "confidence"),
    ("begin_time_s", "end_time_s", "confidence"),
    ("offset", "duration", "confidence"),
    ("start_time", "end_time", "species_name", "confidence"),
)
_PLAIN_HEADER = "Start (s),End (s),Scientific name,Common name,Confidence,File"
_OWN_TABLE = re.compile(r"(.+)\.BirdNET\.(?:results|selection\.table)\b.*", re.IGNORECASE)
_LONGEST_S = 40 * 86_400


class Result(NamedTuple):
    """`file` is as the table has it, and empty if it names none."""

    file: str
    start_s: float
    end_s: float
    scientific_name: str
    common_name: str
    code: str
    confidence: float


def recording_stem(table: Path) -> str | None:
    """Of the recording that a table is named after."""
    return found[1] if (found := _OWN_TABLE.fullmatch(table.name)) else None


def is_results(table: Path) -> bool:
    try:
        return bool(recording_stem(table)) or any(has_header(table, layout) for layout in _LAYOUTS)
    except TableError:
        return False


def read_results(table: Path) -> Iterator[Result]:
    """A recording without a detection may have a row for `nocall`."""
    if recording_stem(table) and not any(has_header(table, layout) for layout in _LAYOUTS):
        return _audacity(table)
    is_plain = next(lines_of(table), "").startswith(_PLAIN_HEADER) and b'"' not in table.read_bytes()
    return map(
        _result, _unquoted(table) if is_plain and _has_long_rows(table) else read_table(table, *_LAYOUTS)
    )


def _has_long_rows(table: Path) -> bool:
    commas = (line.count(",") for line in bounded_lines(table))
    in_header = next(commas)
    return any(each > in_header for each in commas)


def _unquoted(table: Path) -> Iterator[Row]:
    """Version 2.4 quotes nothing, so a comma in a path makes more cells than the header has."""
    lines = enumerate(bounded_lines(table), start=1)
    after = next(lines)[1].count(",") - _PLAIN_HEADER.count(",")
    columns = ("start_s", "end_s", "scientific_name", "common_name", "confidence", "file")
    for number, line in lines:
        if line.strip(", \n"):
            cells = dict(zip(columns, line.strip().split(",", 5), strict=False))
            yield Row(table, number, cells | {"file": cells.get("file", "").rsplit(",", after)[0]})


def _audacity(table: Path) -> Iterator[Result]:
    for number, line in enumerate(bounded_lines(table), start=1):
        row = Row(
            table,
            number,
            dict(zip(("start_s", "end_s", "label", "confidence"), line.split("\t"), strict=False)),
        )
        if line.strip() and not line.startswith("\\"):
            if "confidence" not in row.cells:
                raise row.error("not a start, an end, a species and a confidence with tabs between them")
            yield _result(row)


def _result(row: Row) -> Result:
    start, end = next(each[:2] for each in _LAYOUTS if each[0] in row.cells and each[1] in row.cells)
    start_s, end_s = _seconds(row, start), _seconds(row, end)
    end_s += start_s if end == "duration" else 0
    # In a combined Raven table, the times run on through all recordings.
    if row.text("file_offset_s"):
        start_s, end_s = (offset_s := _seconds(row, "file_offset_s")), offset_s + end_s - start_s
    if not 0 <= start_s < end_s <= _LONGEST_S:
        raise row.error(f"a detection cannot run from {start_s:g} to {end_s:g} s")
    if (confidence := row.number("confidence")) is None or not 0 <= confidence <= 1:
        raise row.error(f"the confidence is {row.text('confidence')!r}, not from 0 to 1")
    first, *rest = re.split("_|, ", row.first(("species_name", "label", "top1match")).strip(), maxsplit=1)
    names = (
        row.text("scientific_name") or first,
        row.text("common_name") or "".join(rest),
        row.text("species_code"),
    )
    if not any(names):
        raise row.error("the species is not named")
    folders = "/".join(filter(None, map(row.text, ("indir", "folder", "in_file"))))
    return Result(
        row.first(("file", "begin_path", "input", "begin_file")) or folders,
        start_s,
        end_s,
        *names,
        confidence,
    )


def _seconds(row: Row, column: str) -> float:
    if not math.isfinite(seconds := duration_in(row.text(column))):
        raise row.error(f"{column} is {row.text(column)!r}, which is not a time in seconds")
    return seconds
