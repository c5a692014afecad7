"""earbird's own table as a catalogue, read and written."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from earbird.catalogue.cells import SPLITS, recordist_in, split_name, tidy
from earbird.catalogue.circumstance_cells import cells_of, columns_in
from earbird.catalogue.recordings import Annotation, Catalogue, Entry
from earbird.labels import name_key
from earbird.tables import Row, write_table

REQUIRED = ("file", "species")
_OPTIONAL = (
    *("common_name", "code", "split", "background", "absent"),
    *("start_s", "end_s", "recordist"),
)
FILE_COLUMNS = ("file", "filename", "file_name", "filepath", "file_path", "path", "audio_file", "recording")


def read_row(row: Row) -> Entry:
    if (split := SPLITS.get(tidy(row.text("split")).casefold())) is None:
        raise row.error(f"split is {row.text('split')!r}; write train, validation or test, or leave it empty")
    if row.text("species") == "?":
        raise row.error("the species is '?'. Name it or remove the row; an empty cell means no bird")
    species, background, absent = (_names(row, column) for column in ("species", "background", "absent"))
    if both := set(map(name_key, species)) & set(map(name_key, absent)):
        raise row.error(f"{min(both)} is listed both as a species and as absent")
    return Entry(
        (row.path.parent / file_in(row, "file")).resolve(),
        Annotation(species, background, absent, _span(row)),
        split,
        recordist_in(row.text("recordist")),
        tidy(row.text("common_name")) or split_name(row.text("species"))[1],
        tidy(row.text("code")),
        {name: text for name, text in row.cells.items() if name not in (*REQUIRED, *_OPTIONAL, "")},
        row.where,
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
        # A cell that could not be read stays as it was, under our name for its column.
        ours = {theirs: name for name, theirs in columns_in(tuple(recording.details)).items()}
        details = {ours.get(name, name): text for name, text in recording.details.items()}
        details |= cells_of(recording.circumstances)
        for note in recording.annotations:
            label = labels.get(note.species[0]) if len(note.species) == 1 else None
            yield {
                **details,
                "file": file.as_posix(),
                **{name: ";".join(getattr(note, name)) for name in ("species", "background", "absent")},
                **dict(zip(("start_s", "end_s"), note.span_s or (), strict=False)),
                "common_name": label and label.common_name,
                "code": label and label.code,
                "split": recording.split,
                "recordist": recording.recordist,
            }


def _names(row: Row, column: str) -> tuple[str, ...]:
    text = tidy(row.text(column))
    # A comma stands between two species, unless it is the one in "Parus major Linnaeus, 1758".
    if re.search(r",\s*\d", text):
        raise row.error(f"{column} is {text!r}. Leave out author and year, and put ';' between species")
    return tuple(split_name(name)[0] for name in re.split("[;,]", text) if name.strip())


def _span(row: Row) -> tuple[float, float] | None:
    start_s, end_s = (row.number(name) if tidy(row.text(name)) else None for name in ("start_s", "end_s"))
    if start_s is None and end_s is None:
        return None
    if start_s is None or end_s is None or not 0 <= start_s <= end_s:
        raise row.error("give both start_s and end_s, from 0 up and in that order, or neither")
    return start_s, end_s
