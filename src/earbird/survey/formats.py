"""The columns of each kind of table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import UsageError
from earbird.labels import Label
from earbird.models.pooling import Doubles, sigmoid
from earbird.priors.ranges import week_of
from earbird.survey.settings import Settings
from earbird.survey.store import FileState

DETECTIONS, FILES = "detections.csv", "files.csv"

# A single value stands for all rows.
type Columns = dict[str, NDArray[Any] | str | float]


class Texts:
    """What tables say about each class, as arrays that a detection's label indexes."""

    def __init__(self, labels: Sequence[Label]) -> None:
        def each(text: Callable[[Label], str]) -> NDArray[np.object_]:
            return np.array([text(label) for label in labels], object)

        self.scientific, self.kind = each(lambda label: label.id), each(lambda label: label.kind)
        self.common = each(lambda label: label.common_name)
        # Other programs need a name and a code in every row.
        self.name = each(lambda label: label.common_name or label.id)
        self.code = each(lambda label: label.code or label.id)
        self.full = each(_full_name)


def _full_name(label: Label) -> str:
    names = ", ".join(filter(None, (label.id, label.common_name)))
    return names if label.kind == "bird" else f"{names} [{label.kind}]"


@dataclass(frozen=True)
class Rows:
    """Some detections of one file. In its table, `before` rows and `offset` samples of audio precede it."""

    found: NDArray[Any]
    file: FileState
    settings: Settings
    texts: Texts
    shift: float
    known: Circumstances = UNKNOWN
    before: int = 0
    offset: int = 0

    def seconds(self, samples: NDArray[Any]) -> Doubles:
        return np.asarray(samples / self.settings.rate_hz).round(6)

    def scores(self, decimals: int) -> Doubles:
        return sigmoid(self.found["log_odds"] + self.shift).round(decimals)

    def times(self) -> NDArray[Any] | str:
        """ISO 8601. All of a recording keeps the offset that held at its start."""
        if not (start := self.known.start):
            return ""
        naive, unit = start.replace(tzinfo=None), "ms" if self.settings.overlap_s % 1 else "s"
        passed = np.rint(self.found["start"] * (1e6 / self.settings.rate_hz)).astype("timedelta64[us]")
        texts = np.datetime_as_string(np.datetime64(naive) + passed, unit)  # type: ignore[call-overload]
        return np.asarray(np.char.add(texts, start.isoformat().removeprefix(naive.isoformat())))

    def text(self, of_classes: NDArray[np.object_]) -> NDArray[np.object_]:
        return of_classes.take(self.found["label"])


def own_columns(rows: Rows) -> Columns:
    return {
        "file": rows.file.path,
        "start_s": rows.seconds(rows.found["start"]),
        "end_s": rows.seconds(rows.found["stop"]),
        "time": rows.times(),
        "scientific_name": rows.text(rows.texts.scientific),
        "common_name": rows.text(rows.texts.common),
        "score": rows.scores(6),
        "audio_score": sigmoid(rows.found["audio_log_odds"]).round(6),
        "unusual": rows.found["unusual"],
        "kind": rows.text(rows.texts.kind),
        "model": rows.settings.model,
        "site": rows.known.site,
    }


def _raven(rows: Rows) -> Columns:
    high_hz = min(rows.settings.high_hz, rows.file.rate_hz / 2)
    return {
        "Selection": rows.before + 1 + np.arange(len(rows.found)),
        "View": "Spectrogram 1",
        "Channel": 1,
        "Begin Time (s)": rows.seconds(rows.offset + rows.found["start"]),
        "End Time (s)": rows.seconds(rows.offset + rows.found["stop"]),
        "Low Freq (Hz)": rows.settings.low_hz if rows.settings.low_hz < high_hz else 0.0,
        "High Freq (Hz)": high_hz,
        "Common Name": rows.text(rows.texts.name),
        "Species Code": rows.text(rows.texts.code),
        "Confidence": rows.scores(4),
        "Begin Path": rows.file.path,
        "File Offset (s)": rows.seconds(rows.found["start"]),
        "Scientific Name": rows.text(rows.texts.scientific),
        "Model": rows.settings.model,
        "Kind": rows.text(rows.texts.kind),
        "Clock Time": rows.times(),
        "Unusual": rows.found["unusual"],
    }


def _audacity(rows: Rows) -> Columns:
    parts = zip(rows.text(rows.texts.full), rows.scores(4), rows.found["unusual"], strict=True)
    labels = [f"{name} ({score:.2f}{', unusual' if unusual else ''})" for name, score, unusual in parts]
    return {
        "start": rows.seconds(rows.offset + rows.found["start"]),
        "end": rows.seconds(rows.offset + rows.found["stop"]),
        "label": np.array(labels, object),
    }


def _kaleidoscope(rows: Rows) -> Columns:
    path = PurePath(rows.file.path)
    return {
        "INDIR": str(path.parent.parent),
        "FOLDER": path.parent.name,
        "IN FILE": path.name,
        "OFFSET": rows.seconds(rows.found["start"]),
        "DURATION": rows.seconds(rows.found["stop"] - rows.found["start"]),
        "scientific_name": rows.text(rows.texts.scientific),
        "common_name": rows.text(rows.texts.name),
        "confidence": rows.scores(4),
        "lat": -1.0 if rows.known.lat is None else rows.known.lat,
        "lon": -1.0 if rows.known.lon is None else rows.known.lon,
        "week": week_of(rows.known.date),
        "overlap": rows.settings.overlap_s,
        "sensitivity": round(1 + rows.shift / 10, 6),
        "model": rows.settings.model,
        "kind": rows.text(rows.texts.kind),
    }


def _analyzer(rows: Rows) -> Columns:
    return {
        "Start (s)": rows.seconds(rows.found["start"]),
        "End (s)": rows.seconds(rows.found["stop"]),
        "Scientific name": rows.text(rows.texts.scientific),
        "Common name": rows.text(rows.texts.name),
        "Confidence": rows.scores(4),
        "File": rows.file.path,
        "model": rows.settings.model,
        "kind": rows.text(rows.texts.kind),
    }


@dataclass(frozen=True)
class Format:
    """The name of its combined table, and what follows a recording's name in a table of its own.

    Without a `separator`, it is Parquet.
    """

    columns: Callable[[Rows], Columns]
    combined: str
    ending: str
    separator: str = ","
    header: bool = True
    per_file: bool = False


FORMATS = {
    "csv": Format(own_columns, DETECTIONS, ".detections.csv"),
    "parquet": Format(own_columns, "detections.parquet", ".detections.parquet", separator=""),
    "raven": Format(_raven, "raven.selections.txt", ".selections.txt", separator="\t"),
    # Audacity's labels have no room for the model, and belong to one recording.
    "audacity": Format(_audacity, "audacity.{model}.labels.txt", ".{model}.labels.txt", "\t", False, True),
    "kaleidoscope": Format(_kaleidoscope, "kaleidoscope.csv", ".kaleidoscope.csv"),
    "birdnet": Format(_analyzer, "BirdNET_CombinedTable.csv", ".BirdNET.results.csv"),
}


def choose_formats(names: str | Sequence[str]) -> list[str]:
    """The formats in a list, or between commas."""
    texts = [names] if isinstance(names, str) else names
    chosen = list(dict.fromkeys(name.strip().lower() for text in texts for name in text.split(",")))
    if unknown := [name for name in chosen if name not in FORMATS]:
        raise UsageError(f"{unknown[0]!r} is not a format. Choose from: {', '.join(FORMATS)}")
    return chosen
