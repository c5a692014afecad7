"""Scanning recordings into a survey."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.embedding import finite
from earbird.analysis.gate import Fate
from earbird.analysis.model import Model, load_model
from earbird.analysis.running import Job, Outcome, Span, run_here
from earbird.analysis.scoring import ScoredUnit
from earbird.analysis.whereabouts import Whereabouts
from earbird.audio.blocks import Floats
from earbird.errors import UsageError
from earbird.models.metadata import Metadata
from earbird.models.pooling import logit
from earbird.parallel import usable_cores
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, sole_writer
from earbird.survey.embeddings import Packed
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
    embeddings: bool = False,
    fast: bool = False,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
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
    check_folder(folder)
    inputs, problems = find_inputs(as_paths(paths))
    choices, where = split_options(options)
    told = Whereabouts(listener, **where)
    if isinstance(model, Model) and (fast or device != "auto"):
        raise UsageError("a loaded model keeps its precision and device: give them to load_model")
    model = (
        model
        if isinstance(model, Model)
        else load_model(model, fast=fast, device="cpu" if scheduler else device, listener=listener)
    )
    method = scan_method(
        model.metadata, overlap_s=overlap_s, low_hz=low_hz, high_hz=high_hz, raw=raw, channel=channel
    )
    selection = Selection(model.classes, listener, raw=raw, **choices)
    if not raw:
        model.check_use(told.general, listener)
    settings = settings_of(
        model.metadata,
        method,
        precision=model.runtime.precision,
        least_score=selection.least_score,
        embeddings=embeddings,
    )

    with ExitStack() as stack:
        run = _runner(model, scheduler, workers, device, listener, stack)
        stack.enter_context(sole_writer(folder, "scan"))
        settings = join(
            store := stack.enter_context(open_store(folder, create=True)), settings, model, folder
        )
        plan = make_plan(store, inputs, listener)
        record_circumstances(store, plan.files, told, model, listener)
        store.commit()
        for problem in (problems := problems + plan.problems):
            listener.notice(problem)
        job = Job(method, partial(_heard, floor=settings.floor, embeddings=embeddings))
        outcomes = stack.enter_context(
            closing(run([Span(each.path, each.stop) for each in plan.waiting], job))
        )
        result = Scan(folder, selection, Whereabouts(listener), model.prior)
        result.heard_s = write_outcomes(store, plan.waiting, outcomes, listener)
        result.failures = (*problems, *(f"{each.path}: {each.error}" for each in plan.waiting if each.error))
        result.tables = result.export(formats, per_file=per_file, listener=listener)
    return result


def _runner(
    model: Model, scheduler: str | None, workers: int, device: str, listener: Listener, stack: ExitStack
) -> Callable[[Sequence[Span], Job[Heard]], Generator[Outcome[Heard]]]:
    if scheduler is None:
        return partial(run_here, runtime=model.runtime, workers=workers)
    from earbird.analysis.cluster.client import connect, run_on_cluster

    client = stack.enter_context(connect(scheduler))
    return partial(run_on_cluster, client, model=model, device=device, listener=listener)


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: a file, but a survey needs a folder")
    foreign = [name for name in (DETECTIONS, FILES) if (folder / name).exists()]
    if foreign and not (folder / DATABASE).exists():
        raise UsageError(f"{folder}: not a survey, and its {foreign[0]} is in the way. Choose another folder")


def join(store: Store, settings: Settings, model: Model, folder: Path) -> Settings:
    if store.is_new():
        store.create(settings)
    elif changes := store.settings().differences(settings):
        raise UsageError(
            f"{folder} holds another survey ({'; '.join(changes)}). "
            "Repeat its command to go on with it, or choose another folder"
        )
    store.upgrade()
    store.set_classes(model.classes)
    store.set_source(model.metadata, model.path, has_ranges=model.has_ranges)
    return store.settings()


def write_outcomes(
    store: Store, files: Sequence[FileState], outcomes: Iterable[Outcome[Heard]], listener: Listener
) -> float:
    """Gives the seconds of audio. A unit and its file's new state are only ever committed together."""
    by_path, committed_at = {each.path: each for each in files}, time.monotonic()
    gauge = Gauge(files, rate_hz=store.settings().rate_hz, listener=listener)
    for outcome in outcomes:
        cut, file = outcome.cut, by_path[str(outcome.cut.unit.audio)]
        before = file.stop
        if outcome.result is None:
            file.error = str(cut.error).removeprefix(f"{file.path}: ")
            store.save(file)
        else:
            file.done, file.stop = cut.final, outcome.result.stop
            file.rate_hz, file.damage = cut.rate_hz, cut.damage or file.damage
            store.add_unit(file, outcome.result)
        if cut.final and file.message:
            listener.notice(f"{file.path}: {file.message}")
        if time.monotonic() - committed_at >= _COMMIT_EVERY_S:
            store.commit()
            committed_at = time.monotonic()
        gauge.add(file, file.stop - before, final=cut.final)
    store.commit()
    return gauge.heard_s


def stored_scores(logits: Floats, pieces: NDArray[np.intp], model: Metadata, floor: float) -> NDArray[Any]:
    """Those from the floor up. `pieces` has the piece of each row."""
    log_odds = model.log_odds(logits).astype(np.float32)
    rows, labels = np.nonzero(log_odds >= logit(floor))
    return np.asarray(np.rec.fromarrays([pieces[rows], labels, log_odds[rows, labels]], dtype=SCORES))


def _heard(scored: ScoredUnit, model: Metadata, *, floor: float, embeddings: bool) -> Heard:
    """Each piece runs from its first sample to its last."""
    cut, fates = scored.cut, scored.fates
    start, stop = cut.unit.start, cut.stop if cut.final else cut.unit.stop
    pieces = np.array([(min(each.intervals)[0], max(each.intervals)[1]) for each in cut.pieces], PIECES)
    scores = stored_scores(scored.logits, scored.scored, model, floor)
    # A window stands for the samples up to the next one, and a paper's pieces for their whole unit.
    samples = np.bincount([cut.fate], [stop - start], len(Fate))
    if cut.surroundings:
        samples = np.bincount(fates, np.diff(pieces["start"], append=stop), len(Fate))
    noise, dead = int(samples[Fate.NO_BIRD] + samples[Fate.NOISE]), int(samples[Fate.DEAD])
    packed = Packed.of(finite(scored.embeddings)) if embeddings and len(scored.embeddings) else None
    return Heard(start, stop, Stored(pieces, fates, scores), noise, dead, packed)
