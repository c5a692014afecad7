"""BirdNET-Analyzer's results as a survey, so that what users already have can be reviewed."""

import math
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Unpack

import numpy as np

from earbird.analysis.model import load_model
from earbird.analysis.whereabouts import Where, Whereabouts
from earbird.audio.decoding import stated_duration_s
from earbird.audio.finding import file_stamp, find_files
from earbird.audio.recorders import read_circumstances
from earbird.errors import UsageError
from earbird.labels import Classes, Label, LabelIndex
from earbird.models.importers.birdnet import kind_of
from earbird.models.installed import BIRDNET, STARTER, installed_models
from earbird.models.pooling import logit
from earbird.progress import QUIET, Listener
from earbird.review.analyzer_tables import is_results, read_results, recording_stem
from earbird.review.index import IMPORTED
from earbird.review.moving import Whereto, closest
from earbird.storage import StrPath, as_paths, put_in_place, sole_writer
from earbird.survey.formats import DETECTIONS, FILES
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.settings import Settings
from earbird.survey.store import DATABASE, FileState, Heard, Store, open_store
from earbird.survey.view import Survey, open_survey
from earbird.tables import TABLE_SUFFIXES, read_text

# By a window's first and last sample and the class, the confidence.
type Scores = dict[tuple[int, int, int], float]

_MODEL, _RATE_HZ, _TOP_HZ, _USUAL_THRESHOLD = "BirdNET-Analyzer", 48_000, 15_000.0, 0.25
_RAVEN_LIST = "BirdNET_SelectionTable.list.txt"
_NO_LENGTH = "its recording could not be read at the import, so it counts only up to its last detection"
# Tables have four decimals, so that 0 and 1 stand for scores this near to them.
_ROUNDING = 5e-5


def import_results(
    results: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    audio: StrPath | None = None,
    all_analysed: bool = False,
    listener: Listener = QUIET,
    **where: Unpack[Where],
) -> Survey:
    """Make the survey `output` from tables, or folders of them. An earlier import's verdicts stay.

    `audio` is the folder of the recordings, if they are not where the tables say. With `all_analysed`, those
    in it that no table names count as recorded without a detection.
    """
    folder, told, tables = Path(output), Whereabouts(listener, **where), _tables(as_paths(results))
    if all_analysed and audio is None:
        raise UsageError("--all-analysed needs the folder of the recordings, from --audio")
    _check_folder(folder)
    places, species, found = _Places(None if audio is None else Path(audio)), _Species(), dict[str, Scores]()
    for at, table in enumerate(tables):
        listener.advance("Reading tables", at / len(tables), table.name)
        _read(table, places, species, found)
    if unnamed := [str(path) for path in places.given if str(path) not in found]:
        if all_analysed:
            found |= {path: {} for path in unnamed}
        else:
            listener.notice(
                f"Recordings that no table names, and that count as not recorded: {len(unnamed)}. "
                "If BirdNET analysed them and heard nothing, add --all-analysed"
            )
    if not found:
        raise UsageError(f"{tables[0]}: no detections in it")
    if lost := [path for path in found if not Path(path).is_file()]:
        listener.notice(
            f"Recordings that were not found: {len(lost)}, such as {lost[0]}. --audio names their folder"
        )
    told.check(found)
    with sole_writer(folder, "scan"), tempfile.TemporaryDirectory(prefix=".import", dir=folder) as draft:
        with open_store(Path(draft), create=True) as store:
            _fill(store, found, species.labels(listener), told, listener)
        put_in_place(Path(draft, DATABASE), folder / DATABASE)
    (survey := open_survey(folder, listener=listener)).export(listener=listener)
    return survey


def _tables(paths: Sequence[Path]) -> list[Path]:
    tables: list[Path] = []
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        if not (
            own := list(filter(is_results, find_files(path, TABLE_SUFFIXES))) if path.is_dir() else [path]
        ):
            raise UsageError(f"{path}: none of BirdNET-Analyzer's CSV or text tables is in this folder")
        tables += own
    if not tables:
        raise UsageError("no tables were given")
    return tables


def _check_folder(folder: Path) -> None:
    if (folder / DATABASE).exists():
        with open_store(folder) as store:
            if store.settings().identity != IMPORTED:
                raise UsageError(f"{folder} holds a scan, which would be lost. Choose another folder")
    elif folder.is_file() or (folder / DETECTIONS).exists() or (folder / FILES).exists():
        raise UsageError(f"{folder}: not a survey, and its files are in the way. Choose another folder")


class _Places:
    """Tables often come from another computer, or from before the recordings were moved."""

    def __init__(self, audio: Path | None) -> None:
        self._audio, self._in = audio, cache(Whereto)
        self.given = self._in(audio).paths if audio else []
        self.find = cache(self._find)

    def _find(self, written: str, beside: Path) -> str:
        stated = beside / written.replace("\\", "/")
        if self._audio is None and os.path.isfile(stated):  # noqa: PTH113 - any text may be asked about
            return str(stated.parent.resolve() / stated.name)
        old = written if PureWindowsPath(written).parent.name else str(stated.absolute())
        best = closest(old, self._in(self._audio or beside).named(written))
        if len(best) > 1:
            raise UsageError(
                f"{written} could be {best[0]} or {best[1]}. Import each card with its own --audio"
            )
        return str(best[0] if best else stated.absolute())


class _Species:
    """All classes of an installed BirdNET, so that any can be named in a review, and those that it lacks."""

    def __init__(self) -> None:
        name = BIRDNET if BIRDNET in installed_models() else STARTER
        self._known = load_model(name, device="cpu").classes
        self._index, self._unnamed = LabelIndex(self._known.labels), list[str]()
        self._labels = {label.id: label for label in self._known.labels} if name == BIRDNET else {}
        self._numbers = {name: at for at, name in enumerate(self._labels)}
        self.number = cache(self._number)
        self._translated = cache(lambda language: LabelIndex(self._known.in_language(language)))

    def labels(self, listener: Listener) -> tuple[Label, ...]:
        if self._unnamed:
            listener.notice(
                f"Species that go by their common names, for want of scientific ones: {len(self._unnamed)}, "
                f"such as {self._unnamed[0]}. With `earbird models add birdnet`, earbird looks them up"
            )
        return tuple(self._labels.values()) or self._known.labels

    def _number(self, scientific: str, common: str, code: str) -> int:
        # Raven's tables of version 2.4 have no scientific names, and common ones in the user's language.
        found = (self._index.find(name) for name in ([scientific] if scientific else [common, code]))
        at = next((each for each in found if each is not None), None)
        if at is None and not scientific:
            found = (self._translated(language).find(common) for language in self._known.names)
            at = next((each for each in found if each is not None), None)
        if at is None and not scientific:
            self._unnamed.append(common or code)
        name = scientific or common or code
        label = Label(name, common, kind_of(name)) if at is None else self._known.labels[at]
        self._labels.setdefault(label.id, replace(label, code=label.code or code))
        return self._numbers.setdefault(label.id, len(self._numbers))


def _read(table: Path, places: _Places, species: _Species, found: dict[str, Scores]) -> None:
    """A detection that is in several tables counts once."""
    stem, is_empty = recording_stem(table), True
    for row in read_results(table):
        if not (row.file or stem):
            raise UsageError(f"{table} does not say which recording a row is from. Import another format")
        scores, is_empty = found.setdefault(places.find(row.file or f"{stem}.*", table.parent), {}), False
        if "nocall" not in (row.common_name, row.scientific_name):
            start, stop = round(row.start_s * _RATE_HZ), round(row.end_s * _RATE_HZ)
            key = start, stop, species.number(row.scientific_name, row.common_name, row.code)
            scores[key] = max(scores.get(key, _ROUNDING), min(row.confidence, 1 - _ROUNDING))
    analysed = [f"{stem}.*"] if stem and is_empty else []
    if table.name == "BirdNET_SelectionTable.txt" and (listing := table.with_name(_RAVEN_LIST)).is_file():
        analysed += filter(None, map(str.strip, read_text(listing).splitlines()))
    for written in analysed:
        found.setdefault(places.find(written, table.parent), {})


def _fill(
    store: Store, found: dict[str, Scores], labels: tuple[Label, ...], told: Whereabouts, listener: Listener
) -> None:
    """All that the tables list is a detection, and nothing is known of lower scores."""
    lowest = min((score for scores in found.values() for score in scores.values()), default=_USUAL_THRESHOLD)
    floor = math.floor(round(lowest * 100, 6)) / 100 or lowest
    floor = min(floor, _USUAL_THRESHOLD)
    store.create(Settings(_MODEL, IMPORTED, "unknown", True, 0.0, 0.0, _TOP_HZ, _RATE_HZ, floor))
    store.upgrade()
    store.set_classes(Classes(_MODEL, labels, (floor,) * len(labels), {}))
    for number, (path, scores) in enumerate(sorted(found.items()), start=1):
        listener.advance("Importing", number / len(found))
        stamp, error = file_stamp(path)
        length = 0 if error else round(stated_duration_s(Path(path)) * _RATE_HZ)
        # The last window may reach past the recording's end.
        least = max((start + 1 if length else stop for start, stop, _ in scores), default=0)
        file = FileState(
            number, path, stamp, True, max(length, least), _RATE_HZ, "" if length else _NO_LENGTH
        )
        store.add_unit(file, Heard(0, file.stop, _stored(scores)))
        store.set_circumstances(file, read_circumstances(Path(path)), told.of(path))
    store.commit()


def _stored(scores: Scores) -> Stored:
    keys = np.array(sorted(scores), np.int64).reshape(-1, 3)
    windows, piece = np.unique(keys[:, :2], axis=0, return_inverse=True)
    # Rounded up, so that a score on the threshold still reaches it.
    log_odds = np.nextafter(
        logit([scores[key] for key in sorted(scores)]).astype(np.float32), np.float32(np.inf)
    )
    pieces = np.rec.fromarrays(list(windows.T), dtype=PIECES)
    return Stored(
        pieces,
        np.zeros(len(pieces), np.uint8),
        np.rec.fromarrays([piece.ravel(), keys[:, 2], log_odds], dtype=SCORES),
    )
