"""Writing a model's scores for recordings as a run file."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbird.analysis.model import Model, load_model
from earbird.audio.finding import find_recordings
from earbird.catalogue.birdclef import read_birdclef
from earbird.catalogue.merging import merge
from earbird.catalogue.reading import read_test_catalogue, report_problems
from earbird.catalogue.recordings import Catalogue, Entry, Recording
from earbird.circumstances import Circumstances
from earbird.errors import TableError, UsageError
from earbird.evaluation.run_files import BY_INTERVAL, FORMATS, ROW_ID, by_name, name_in, write_run_file
from earbird.evaluation.scores import score_model
from earbird.labels import LabelIndex
from earbird.models.pooling import Doubles
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, check_output
from earbird.tables import TABLE_SUFFIXES, lines_of


@dataclass(frozen=True)
class Prediction:
    """`failures` has a message for each unread file, which the run file lacks."""

    path: Path
    recordings: int
    failures: tuple[str, ...]


def predict(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    model: Model | StrPath | None = None,
    *,
    form: str = "2016",
    columns: StrPath | None = None,
    elevation: bool = True,
    listener: Listener = QUIET,
) -> Prediction:
    """Score recordings, folders of them or catalogues' test rows, and write a run file in one of FORMATS.

    `columns` is Kaggle's sample_submission.csv. With `elevation`, a recording's own is used.
    """
    if form not in FORMATS:
        raise UsageError(f"{form}: no such format. Give one of: {', '.join(FORMATS)}")
    check_output(Path(output), suffixes=(".csv", ".txt"), inputs=[*as_paths(paths), *as_paths(columns or ())])
    model = model if isinstance(model, Model) else load_model(model)
    codes, positions = _classes(model, columns, listener)
    catalogues = [_read(path) for path in as_paths(paths)]
    for catalogue in catalogues:
        report_problems(catalogue, listener)
    recordings = {each.path: each for catalogue in catalogues for each in catalogue.recordings}
    name_of = name_in(form)
    by_name(list(recordings.values()), name_of)
    scores = score_model(model, list(recordings.values()), listener, intervals=form in BY_INTERVAL)
    if not scores.rows:
        raise TableError(f"no recording could be read, so {output} was not written")

    def rows() -> Iterator[tuple[str, int | None, Doubles]]:
        for (path, interval), row in scores.rows.items():
            known = Circumstances(elevation_m=recordings[path].elevation_m if elevation else None)
            fused = model.weigh(row, row, known)
            yield name_of(recordings[path]), interval, np.append(fused, 0)[positions]

    write_run_file(Path(output), form, codes, rows())
    failures = (*(message for each in catalogues for message in each.failures), *scores.failures)
    return Prediction(Path(output), len(recordings) - len(scores.failures), failures)


def _read(path: Path) -> Catalogue:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_test_catalogue([path])
    if not path.is_dir():
        return Catalogue((Recording(path.resolve(), ()),), ())
    entries, failures = read_birdclef(path)
    # A recording whose XML file is broken can still be scored.
    found = [Entry(each.resolve(), None) for each in find_recordings(path)]
    if not entries and not found:
        raise TableError(f"{path}: no recordings in this folder")
    return merge([*entries, *found], failures if entries else ())


def _classes(model: Model, columns: StrPath | None, listener: Listener) -> tuple[Sequence[str], list[int]]:
    """The codes to write, and the class of each, or -1 for one that the model lacks."""
    if columns is None:
        return [label.code or label.id for label in model.labels], list(range(len(model.labels)))
    first, *codes = next(csv.reader(lines_of(Path(columns))), None) or [""]
    if first != ROW_ID:
        raise TableError(f"{columns}: not Kaggle's sample_submission.csv, whose first column is {ROW_ID}")
    index = LabelIndex(model.labels)
    positions = [-1 if (at := index.find(code)) is None else at for code in codes]
    if (lacking := positions.count(-1)) == len(codes):
        raise UsageError(f"{model.name} knows none of the codes in {columns}")
    if lacking:
        listener.notice(f"{model.name} lacks {lacking} of the classes in {columns}; they get a score of 0")
    return codes, positions
