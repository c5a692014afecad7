"""Scanning recordings into a survey."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from earbird.analysis.gate import Fate
from earbird.analysis.method import Method
from earbird.analysis.model import Model, load_model
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import cut_recording
from earbird.analysis.whereabouts import Whereabouts
from earbird.errors import UsageError
from earbird.models.metadata import Metadata
from earbird.models.pooling import logit
from earbird.parallel import interleaved, usable_cores
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, sole_writer
from earbird.survey.formats import DETECTIONS, FILES, choose_formats
from earbird.survey.gauge import Gauge
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.places import record_circumstances
from earbird.survey.planning import find_inputs, make_plan
from earbird.survey.selection import Options, Selection, split_options
from earbird.survey.settings import Settings, scan_method, settings_of
from earbird.survey.store import DATABASE, FileState, Heard, Store, open_store
from earbird.survey.view import Survey

_COMMIT_EVERY_S = 1.0
_WORKERS_A_DECODER = 4
_MOST_WORKERS = 1024


class Scan(Survey):
    """A survey, with what one scan did: the seconds that it heard, its failures and the tables written."""

    heard_s: float
    failures: tuple[str, ...]
    tables: tuple[Path, ...]


def scan(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    model: Model | StrPath | None = None,
    *,
    overlap_s: float = 0.0,
    low_hz: float = 0.0,
    high_hz: float | None = None,
    raw: bool = False,
    channel: int | None = None,
    fast: bool = False,
    device: str = "auto",
    workers: int | None = None,
    formats: str | Sequence[str] = (),
    per_file: bool | None = None,
    listener: Listener = QUIET,
    **options: Unpack[Options],
) -> Scan:
    """Scan files and folders into the survey `output`, and write its tables.

    The same call goes on after an interruption, and picks up new and changed files. `options` are those of
    `open_survey`. Of them, the survey remembers only when and where the files were recorded.
    """
    folder, workers = Path(output), usable_cores() if workers is None else workers
    choose_formats(formats)
    if not 1 <= workers <= _MOST_WORKERS:
        raise UsageError(f"{workers} workers were asked for, not 1 to {_MOST_WORKERS}")
    _check_folder(folder)
    inputs, problems = find_inputs(as_paths(paths))
    choices, where = split_options(options)
    told = Whereabouts(listener, **where)
    if isinstance(model, Model) and (fast or device != "auto"):
        raise UsageError("a loaded model keeps its precision and device: give them to load_model")
    model = (
        model if isinstance(model, Model) else load_model(model, fast=fast, device=device, listener=listener)
    )
    method = scan_method(
        model.metadata, overlap_s=overlap_s, low_hz=low_hz, high_hz=high_hz, raw=raw, channel=channel
    )
    selection = Selection(model.classes, listener, raw=raw, **choices)
    if not raw:
        model.check_use(told.general, listener)
    settings = settings_of(
        model.metadata, method, precision=model.runtime.precision, least_score=selection.least_score
    )

    with sole_writer(folder, "scan"), open_store(folder, create=True) as store:
        settings = _join(store, settings, folder)
        store.set_classes(model.classes)
        plan = make_plan(store, inputs, listener)
        record_circumstances(store, plan.files, told, model, listener)
        store.commit()
        for problem in (problems := problems + plan.problems):
            listener.notice(problem)
        result = Scan(folder, selection, Whereabouts(listener), model.prior)
        result.heard_s = _work(store, plan.waiting, _Job(model, method, settings, workers), listener)
        result.failures = (*problems, *(f"{each.path}: {each.error}" for each in plan.waiting if each.error))
        result.tables = result.export(formats, per_file=per_file, listener=listener)
    return result


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: a file, but a survey needs a folder")
    foreign = [name for name in (DETECTIONS, FILES) if (folder / name).exists()]
    if foreign and not (folder / DATABASE).exists():
        raise UsageError(f"{folder}: not a survey, and its {foreign[0]} is in the way. Choose another folder")


def _join(store: Store, settings: Settings, folder: Path) -> Settings:
    if store.is_new():
        store.create(settings)
    elif changes := store.settings().differences(settings):
        raise UsageError(
            f"{folder} holds another survey ({'; '.join(changes)}). "
            "Repeat its command to go on with it, or choose another folder"
        )
    store.upgrade()
    return store.settings()


@dataclass(frozen=True)
class _Job:
    model: Model
    method: Method
    settings: Settings
    workers: int


def _work(store: Store, files: Sequence[FileState], job: _Job, listener: Listener) -> float:
    """Gives the seconds of audio. A unit and its file's new state are only ever committed together."""
    by_path, committed_at = {each.path: each for each in files}, time.monotonic()
    gauge = Gauge(files, rate_hz=job.method.rate_hz, listener=listener)
    recordings = (cut_recording(each.path, job.method, each.stop) for each in files)
    with (
        closing(interleaved(recordings, threads=max(job.workers // _WORKERS_A_DECODER, 1))) as cuts,
        closing(score_units(cuts, job.model.runtime, job.method, workers=job.workers)) as units,
    ):
        for scored in units:
            cut, file = scored.cut, by_path[str(scored.cut.unit.audio)]
            before = file.stop
            if cut.error:
                file.error = str(cut.error).removeprefix(f"{file.path}: ")
                store.save(file)
            else:
                file.done, file.stop = cut.final, cut.stop if cut.final else cut.unit.stop
                file.rate_hz, file.damage = cut.rate_hz, cut.damage or file.damage
                store.add_unit(file, _heard(scored, job.model.metadata, job.settings.floor))
            if cut.final and file.message:
                listener.notice(f"{file.path}: {file.message}")
            if time.monotonic() - committed_at >= _COMMIT_EVERY_S:
                store.commit()
                committed_at = time.monotonic()
            gauge.add(file, file.stop - before, final=cut.final)
    store.commit()
    return gauge.heard_s


def _heard(scored: ScoredUnit, model: Metadata, floor: float) -> Heard:
    """Each piece runs from its first sample to its last, and has its scores from the floor up."""
    cut, fates = scored.cut, scored.fates
    start, stop = cut.unit.start, cut.stop if cut.final else cut.unit.stop
    pieces = np.array([(min(each.intervals)[0], max(each.intervals)[1]) for each in cut.pieces], PIECES)
    log_odds = model.log_odds(scored.logits).astype(np.float32)
    rows, labels = np.nonzero(log_odds >= logit(floor))
    scores = np.rec.fromarrays([scored.scored[rows], labels, log_odds[rows, labels]], dtype=SCORES)
    # A window stands for the samples up to the next one, and a paper's pieces for their whole unit.
    samples = np.bincount([cut.fate], [stop - start], len(Fate))
    if cut.surroundings:
        samples = np.bincount(fates, np.diff(pieces["start"], append=stop), len(Fate))
    noise, dead = int(samples[Fate.NO_BIRD] + samples[Fate.NOISE]), int(samples[Fate.DEAD])
    return Heard(start, stop, Stored(pieces, fates, scores), noise, dead)
