"""Each species' own threshold: fitted from verdicts, written as a table and read back."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earbird.errors import TableError, UsageError
from earbird.models.pooling import logit
from earbird.review.curves import Curve, check_precision, fit_curve
from earbird.review.session import IS_REJECTED, RIGHT, Review, Reviewed
from earbird.tables import SPECIES_COLUMNS, number_in, read_table, write_table

COLUMNS = (
    *("scientific_name", "common_name", "threshold", "status", "right", "wrong"),
    *("kept", "precision", "precision_low", "audio_threshold", "pointwise_threshold"),
)
_NAMES = (*SPECIES_COLUMNS, "common_name")


def curve_of(reviewed: Reviewed, species: int, *, audio: bool = False) -> Curve:
    """Against the score, or against the audio score."""
    index = reviewed.index
    log_odds = index.audio_claims if audio else index.claims
    rows = np.flatnonzero((index["label"] == species) & (log_odds >= logit(index.least) - 1e-9))
    return fit_curve(log_odds[rows], reviewed.marks[rows] == RIGHT, IS_REJECTED[reviewed.marks[rows]])


def fit_thresholds(review: Review, precision: float) -> list[dict[str, Any]]:
    """A row for each species that has a verdict. Its `threshold` is None unless its `status` is ok."""
    check_precision(precision)
    index, rows = (reviewed := review.now()).index, []
    for species in np.unique(index["label"][reviewed.marks > 0]).tolist():
        curve, label = curve_of(reviewed, species), index.labels[species]
        found, by_audio = (
            curve.threshold(precision),
            curve_of(reviewed, species, audio=True).threshold(precision),
        )
        cells = label.id, label.common_name, found.score, found.status, int(curve.right.sum())
        fitted = int(curve.wrong.sum()), found.kept, found.precision, found.precision_low
        others = by_audio.score, curve.pointwise(precision) if found.status == "ok" else None
        rows.append(dict(zip(COLUMNS, (*cells, *fitted, *others), strict=True)))
    return rows


def usable(rows: Sequence[dict[str, Any]], *, audio: bool = False) -> dict[str, float]:
    column = "audio_threshold" if audio else "threshold"
    if not (found := {row["scientific_name"]: row[column] for row in rows if row[column] is not None}):
        raise UsageError("the verdicts give no species a threshold yet. `earbird thresholds` shows why")
    return found


def write_thresholds(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    write_table(path, COLUMNS, rows)


def read_thresholds(path: Path, *, audio: bool = False) -> dict[str, float]:
    """Species with an empty cell are left out. With `audio`, the column `audio_threshold` goes first."""
    found: dict[str, float] = {}
    for row in read_table(path, *((name, "threshold") for name in _NAMES)):
        column = "audio_threshold" if audio and "audio_threshold" in row.cells else "threshold"
        if (text := row.text(column)).casefold() in ("", "na", "n/a", "nan", "none", "null", "-"):
            continue
        value = number_in(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if math.isnan(value) or not 0 <= value <= 1:
            raise row.error(f"{column} is {text!r}, but scores run from 0 to 1")
        if not (name := row.first(_NAMES)):
            raise row.error("the species is not named")
        if found.setdefault(name, value) != value:
            raise row.error(f"{name} has another threshold above")
    if not found:
        raise TableError(f"{path}: no species has a threshold in it")
    return found
