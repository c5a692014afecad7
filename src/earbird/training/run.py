"""A whole training, from catalogues to a model file."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import filelock
import numpy as np
import torch

import earbird
from earbird.analysis.model import Model
from earbird.catalogue.reading import as_paths
from earbird.errors import UsageError
from earbird.evaluation.bootstrap import Estimate
from earbird.evaluation.figures import summarise
from earbird.evaluation.run import judge_model
from earbird.evaluation.thresholds import WITHOUT_EVIDENCE, choose_threshold
from earbird.models.installed import RUN_MODEL
from earbird.models.metadata import Metadata
from earbird.models.pooling import Pooling
from earbird.models.runtime import Runtime
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, remove_drafts, write_atomically
from earbird.training.batches import Batches
from earbird.training.checkpoint import RunState, read_state, restore
from earbird.training.corpus import Corpus, prepare_corpus
from earbird.training.export import TOLERANCES, compare_with_torch, export_graph, serialise
from earbird.training.loop import CHECKPOINT, fit
from earbird.training.network import Network, check_backbone
from earbird.training.recipe import Recipe, load_recipe
from earbird.training.trainer import Trainer

RECIPE = "recipe.toml"
# What `minutes` keeps back for the end: the export, and validation at this many times real time.
_EXPORT_S, _VALIDATION_SPEED = 15, 150
_LEAST_TRAINING_SHARE = 0.25


@dataclass(frozen=True)
class Training:
    """`validation` has the figures of `evaluate`; `failures` has a message for each unread file."""

    model_path: Path
    species: int
    steps: int
    threshold: float
    export_difference: float
    validation: dict[str, Estimate]
    failures: tuple[str, ...]


def train(
    data: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    negatives: StrPath | Iterable[StrPath] = (),
    recipe: StrPath = "default",
    minutes: float | None = None,
    listener: Listener = QUIET,
) -> Training:
    """Train on catalogues and write `output`/model.onnx. The same call goes on after an interruption.

    The species of `negatives` do not become classes: they show the model what not to claim.
    """
    started, run = time.monotonic(), Path(output)
    settings = load_recipe(recipe, minutes=minutes)
    check_backbone(settings.network)
    if run.exists() and not run.is_dir():
        raise UsageError(f"{run}: a file, but a training needs a folder")
    corpus = prepare_corpus(as_paths(data), as_paths(negatives), settings, listener)
    with _sole_writer(run):
        trainer, state = _begin(run, corpus, settings, listener)
        with write_atomically(run / RECIPE) as file:
            file.write(settings.to_toml().encode())
        if not state.step:
            state.budget_s = _training_budget_s(corpus, settings, time.monotonic() - started, listener)
        if state.done < 1:
            fit(trainer, state, corpus, settings, run=run, listener=listener)
        return _finish(run, trainer.network, state, corpus, settings, listener)


@contextmanager
def _sole_writer(run: Path) -> Iterator[None]:
    run.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(run / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{run}: another training is running in this folder") from None
    with lock:
        remove_drafts(run)
        yield


def _begin(run: Path, corpus: Corpus, recipe: Recipe, listener: Listener) -> tuple[Trainer, RunState]:
    checkpoint, state = run / CHECKPOINT, RunState(recipe.learning_settings(), corpus.fingerprint())
    if resuming := checkpoint.exists():
        state = read_state(checkpoint, settings=state.settings, data=state.data)
    elif (run / RUN_MODEL).exists():
        raise UsageError(
            f"{run} already holds a model, and no checkpoint of its training. Choose another folder"
        )
    torch.manual_seed(recipe.schedule.seed)
    network = Network(recipe, len(corpus.outputs), pretrained=recipe.network.pretrained and not resuming)
    trainer = Trainer(network, recipe.schedule)
    listener.notice(
        f"{len(corpus.labels)} species; {len(corpus.training)} training and "
        f"{len(corpus.validation)} validation recordings; "
        f"{trainer.device.type} in {'bfloat16' if trainer.bfloat16 else 'float32'}"
    )
    if resuming:
        restore(checkpoint, trainer.network, trainer.optimiser)
        listener.notice(f"Going on from step {state.step}, with {state.done:.0%} done")
    return trainer, state


def _training_budget_s(corpus: Corpus, recipe: Recipe, spent_s: float, listener: Listener) -> float | None:
    if recipe.schedule.minutes is None:
        return None
    total_s = 60 * recipe.schedule.minutes
    validation_s = sum(corpus.audio[each.path].length for each in corpus.validation) / recipe.audio.rate_hz
    left_s = total_s - spent_s - _EXPORT_S - validation_s / _VALIDATION_SPEED
    if left_s < _LEAST_TRAINING_SHARE * total_s:
        listener.notice("Decoding and export need most of the time given, so the whole may take longer")
    return max(left_s, _LEAST_TRAINING_SHARE * total_s)


def _finish(
    run: Path, network: Network, state: RunState, corpus: Corpus, recipe: Recipe, listener: Listener
) -> Training:
    listener.advance("Exporting", 0)
    graph = export_graph(network, recipe, classes=len(corpus.labels))
    metadata = _describe(run, corpus, recipe)
    runtime = Runtime(serialise(graph, metadata), source=str(run / RUN_MODEL))
    samples = Batches(corpus, recipe)[0][0][:32]
    difference = compare_with_torch(runtime, network, samples, tolerance=TOLERANCES[recipe.model.weights])
    listener.advance("Exporting", 1)

    judged, failures = judge_model(Model(runtime), corpus.validation, metadata.labels, listener=listener)
    threshold = choose_threshold(judged, false_claims=recipe.claims.model_dump())
    if not (judged.present.any() and judged.wrong.any()):
        listener.notice(f"Too few recordings to choose a threshold on validation data; it is {threshold:.2f}")
    figures = summarise(judged, np.array(threshold)) if len(judged.scores) else {}
    provenance = {
        "earbird": earbird.__version__,
        "recipe": recipe.model_dump(exclude={"model"}, exclude_none=True),
        "steps": state.step,
        "training_recordings": len(corpus.training),
        "validation_recordings": len(corpus.validation),
        "validation": {name: asdict(estimate) for name, estimate in figures.items()},
    }
    metadata = replace(metadata, thresholds=(threshold,) * len(metadata.labels), provenance=provenance)
    with write_atomically(run / RUN_MODEL) as file:
        file.write(serialise(graph, metadata))
    unread = (*corpus.failures, *failures)
    return Training(run / RUN_MODEL, len(metadata.labels), state.step, threshold, difference, figures, unread)


def _describe(run: Path, corpus: Corpus, recipe: Recipe) -> Metadata:
    about = recipe.model
    labels = [
        replace(each, common_name=about.common_names.get(each.id, each.common_name)) for each in corpus.labels
    ]
    return Metadata(
        name=about.name or run.resolve().name,
        rate_hz=recipe.audio.rate_hz,
        cutter=recipe.audio.cutter,
        pooling=Pooling(recipe.claims.sharpness),
        labels=tuple(labels),
        thresholds=(WITHOUT_EVIDENCE,) * len(labels),
        description=about.description,
        licence=about.licence,
        credit=about.credit,
    )
