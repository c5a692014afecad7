"""earbird's own table as a catalogue, read and written."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from earbird.catalogue.cells import SPLITS, kind_in, recordist_in, split_name, tidy
from earbird.catalogue.circumstance_cells import Problem, cells_of
from earbird.catalogue.recordings import Annotation, Catalogue, Entry, Source, with_circumstances
from earbird.labels import name_key
from earbird.tables import SPECIES_COLUMNS, Row, check_decimal_marks, duration_in, number_in, write_table

REQUIRED = ("file", "species")
FILE_COLUMNS = ("file", "filename", "file_name", "filepath", "file_path", "path", "audio_file", "recording")
_LABEL_COLUMNS = (*SPECIES_COLUMNS, "label", "labels", "annotation", "class")
LAYOUTS = (REQUIRED, *product(FILE_COLUMNS, _LABEL_COLUMNS))
_SPAN = ("start_s", "end_s")
_OTHER_SPANS = (
    *(("begin_time_s", "end_time_s"), ("start_time_s", "end_time_s"), ("onset_s", "offset_s")),
    *(("start_time", "end_time"), ("start", "end"), ("onset", "offset")),
)
_OPTIONAL = ("common_name", "code", "kind", "split", "background", "absent", *_SPAN, "recordist")


def read_rows(rows: Sequence[Row]) -> Source:
    """A table's rows, whichever of their usual names its columns have."""
    header, remarks = rows[0].cells, []
    ours = {next(name for name in FILE_COLUMNS if name in header): "file"}
    ours[next(name for name in ("species", *_LABEL_COLUMNS) if name in header)] = "species"
    pairs = [pair for pair in _OTHER_SPANS if header.keys() >= set(pair) and "start_s" not in header]
    # Under such names, 06:30 and 0630 may be times of day.
    if pairs and any(re.search(r"[:/]|\d-|^0\d", row.text(name)) for row in rows for name in pairs[0]):
        remarks.append(
            f"{rows[0].path}: {' and '.join(pairs[0])} are not plain seconds, so each row holds for its "
            "whole recording. If they are times within it, name them start_s and end_s"
        )
    elif pairs:
        ours |= zip(pairs[0], _SPAN, strict=True)
    if any(theirs != name for theirs, name in ours.items()):
        rows = [
            replace(row, cells={ours.get(key, key): text for key, text in row.cells.items()}) for row in rows
        ]
    check_decimal_marks(rows, _SPAN)
    return Source(with_circumstances(list(map(_entry, rows))), remarks=remarks)


def _entry(row: Row) -> Entry:
    if (split := SPLITS.get(name_key(tidy(row.text("split"))))) is None:
        raise row.error(f"split is {row.text('split')!r}; write train, validation or test, or leave it empty")
    if row.text("species") == "?":
        raise row.error("the species is '?'. Name it or remove the row; an empty cell means no bird")
    species, background, absent = (names_in(row, column) for column in ("species", "background", "absent"))
    if both := set(map(name_key, species)) & set(map(name_key, absent)):
        raise row.error(f"{min(both)} is listed both as a species and as absent")
    details = {name: text for name, text in row.cells.items() if name not in (*REQUIRED, *_OPTIONAL, "")}
    kind, problems = kind_in(word := tidy(row.text("kind"))), []
    if word and not kind:
        details["kind"] = word
        problems.append(Problem(row.where, "kind", f"{word!r} is not bird, animal, human or noise"))
    return Entry(
        (row.path.parent / file_in(row, "file")).resolve(),
        Annotation(species, background, absent, span_in(row, *_SPAN)),
        split,
        recordist_in(row.text("recordist")),
        tidy(row.text("common_name")) or split_name(row.text("species"))[1],
        tidy(row.text("code")),
        details,
        row.where,
        kind,
        problems=tuple(problems),
    )


def file_in(row: Row, *columns: str) -> str:
    """The cell of the first of these columns that the table has."""
    column = next(name for name in columns if name in row.cells)
    if not row.text(column):
        raise row.error("the file is not named")
    # Backslashes are separators, so that a table made on Windows works anywhere.
    return row.text(column).replace("\\", "/")


def write_catalogue(catalogue: Catalogue, path: Path) -> None:
    """One row for each annotation. Paths are relative to the table, where the system allows."""
    rows = [
        {name: cell for name, cell in row.items() if cell not in ("", None)} for row in _rows(catalogue, path)
    ]
    used = dict.fromkeys(name for row in rows for name in row)
    columns = dict.fromkeys([*REQUIRED, *(name for name in _OPTIONAL if name in used), *used])
    write_table(path, list(columns), rows)


def _rows(catalogue: Catalogue, table: Path) -> Iterator[dict[str, object]]:
    labels, folder = {label.id: label for label in catalogue.labels}, table.resolve().parent
    for recording in catalogue.recordings:
        same_drive = recording.path.drive == folder.drive
        file = Path(os.path.relpath(recording.path, folder)) if same_drive else recording.path
        # A cell that could not be read stays as it was.
        details = {**recording.details, **cells_of(recording.circumstances)}
        for note in recording.annotations:
            label = labels.get(note.species[0]) if len(note.species) == 1 else None
            yield {
                **details,
                "file": file.as_posix(),
                **{name: ";".join(getattr(note, name)) for name in ("species", "background", "absent")},
                **dict(zip(("start_s", "end_s"), note.span_s or (), strict=False)),
                "common_name": label and label.common_name,
                "code": label and label.code,
                **({"kind": label.kind} if label and label.kind != "bird" else {}),
                "split": recording.split,
                "recordist": recording.recordist,
            }


def names_in(row: Row, column: str) -> tuple[str, ...]:
    text = tidy(row.text(column))
    # A comma stands between two species, unless it is the one in "Parus major Linnaeus, 1758".
    if re.search(r",\s*\d", text):
        raise row.error(f"{column} is {text!r}. Leave out author and year, and put ';' between species")
    return tuple(split_name(name)[0] for name in re.split("[;,]", text) if name.strip())


def span_in(row: Row, start: str, end: str) -> tuple[float, float] | None:
    start_s, end_s = (_seconds(row, name) for name in (start, end))
    if start_s is None and end_s is None:
        return None
    if start_s is None or end_s is None or not 0 <= start_s <= end_s:
        raise row.error(f"give both {start} and {end}, from 0 up and in that order, or neither")
    return start_s, end_s


def _seconds(row: Row, column: str) -> float | None:
    """From `65.5`, `65,5 s`, `1:05.5` or `0:01:05.5`."""
    if not (text := tidy(row.text(column))):
        return None
    is_clock = re.fullmatch(r"\d+(:[0-5]\d){1,2}([.,]\d+)?", text)
    seconds = duration_in(text) if is_clock else number_in(text.removesuffix("s"))
    if not math.isfinite(seconds):
        raise row.error(f"{column} is {text!r}, which is not a number")
    return seconds
