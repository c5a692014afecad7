"""The metadata of Kaggle's BirdCLEF competitions as catalogues."""

import re
from pathlib import Path

from earbird.catalogue.cells import kind_in, recordist_in, tidy
from earbird.catalogue.recordings import Annotation, Entry
from earbird.catalogue.rows import file_in
from earbird.tables import Row, seconds_in

REQUIRED = ("filename", "primary_label")
_AUDIO_FOLDERS = ("train_audio", "train_short_audio")
_DETAILS = {
    "lat": "latitude",
    "lon": "longitude",
    "date": "date",
    "time": "time",
    "quality": "rating",
    "licence": "license",
    "source": "url",
}


def is_kaggle(row: Row) -> bool:
    return row.cells.keys() >= set(REQUIRED) and not row.cells.keys() >= {"file", "species"}


def read_kaggle_row(row: Row) -> Entry:
    file, codes = file_in(row, "filename"), _codes(row.text("primary_label"))
    if "start" in row.cells:
        span_s = _seconds(row, "start"), _seconds(row, "end")
        path = row.path.parent / "train_soundscapes" / file
        return Entry(path.resolve(), Annotation(codes, span_s=span_s))
    if len(codes) != 1:
        raise row.error(f"primary_label is {row.text('primary_label')!r}, which is not one code")
    # Until 2021 the file's name lacks its species' folder.
    path = _audio_folder(row.path.parent) / (file if "/" in file else f"{codes[0]}/{file}")
    return Entry(
        path.resolve(),
        Annotation((tidy(row.text("scientific_name")) or codes[0],), _codes(row.text("secondary_labels"))),
        recordist=recordist_in(row.text("author")),
        common_name=tidy(row.text("common_name")),
        code=codes[0],
        details={ours: row.text(theirs) for ours, theirs in _DETAILS.items()},
        where=row.where,
        kind=kind_in(row.text("class_name")),
    )


def _codes(text: str) -> tuple[str, ...]:
    """Those of a Python list such as `['houspa', 'redava']`, or of `houspa;redava`."""
    return tuple(code for code in re.findall(r"[\w-]+", tidy(text)) if code != "nocall")


def _seconds(row: Row, column: str) -> float:
    try:
        return seconds_in(row.text(column))
    except ValueError as problem:
        raise row.error(f"{column}: {problem}") from None


def _audio_folder(root: Path) -> Path:
    return next((root / name for name in _AUDIO_FOLDERS if (root / name).is_dir()), root / _AUDIO_FOLDERS[0])
