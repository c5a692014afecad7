"""A whole training, from catalogues to a model file."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import torch

from earbird.catalogue.recordings import Catalogue
from earbird.catalogue.rows import write_catalogue
from earbird.errors import UsageError
from earbird.models.installed import RUN_MODEL, RUN_SPLIT
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, remove_drafts, sole_writer, write_text
from earbird.training.checkpoint import CHECKPOINT, RunState, check_same_run, differences, read_state, restore
from earbird.training.corpus import Corpus
from earbird.training.devices import choose_device
from earbird.training.examples.batches import Batches
from earbird.training.finish import Training, write_model
from earbird.training.loop import fit
from earbird.training.memory import reusing_memory
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.recipe_files import load_recipe
from earbird.training.settings import PathSettings
from earbird.training.trainer import Trainer

RECIPE = "recipe.toml"
_STEPS_A_SETTLING, _LEAST_SETTLING, _MOST_SETTLING = 40, 10, 100
# What `minutes` keeps back for the end: the export, and validation at this many times real time.
_EXPORT_S, _VALIDATION_SPEED = 15, 150
_LEAST_TRAINING_SHARE = 0.25
_CONTINUES = "paths.continue_from"


def train(
    data: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    negatives: StrPath | Iterable[StrPath] = (),
    recipe: StrPath = "default",
    minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    listener: Listener = QUIET,
) -> Training:
    """Train on catalogues and write `output`/model.onnx. The same call goes on after an interruption.

    The species of `negatives` do not become classes: they show the model what not to claim. With
    empty `data`, the recipe's paths say what to train on.
    """
    started, run, sources = time.monotonic(), Path(output), as_paths(data)
    changes = {name: value for name, value in {"minutes": minutes, "seed": seed}.items() if value is not None}
    settings = _with_paths(load_recipe(recipe, {"schedule": changes}), bool(sources), listener)
    chosen = choose_device(device)
    Network(settings, 2)  # parts that do not fit are refused before any audio is decoded
    if run.exists() and not run.is_dir():
        raise UsageError(f"{run}: a file, but a training needs a folder")
    corpus = prepare_corpus(sources, as_paths(negatives), settings, listener)
    batches = Batches(corpus, settings)
    with sole_writer(run, "training"):
        remove_drafts(run)
        trainer, state = _begin(run, corpus, settings, chosen, listener)
        if batches.size != settings.schedule.batch_size:
            listener.notice(f"The corpus is small, so a batch has {batches.size} pieces")
        write_text(run / RECIPE, settings.to_toml())
        if sources:
            recordings = sorted(
                [*corpus.training, *corpus.validation, *corpus.test], key=lambda each: each.path
            )
            write_catalogue(Catalogue(tuple(recordings), corpus.labels), run / RUN_SPLIT)
        if state.step == state.first_step:
            state.budget_s = _training_budget_s(corpus, settings, time.monotonic() - started, listener)
        if state.done < 1:
            with reusing_memory():
                fit(trainer, state, batches, settings, run=run, listener=listener)
        if trainer.best:
            trainer.network.load_state_dict(trainer.best)
        elif trainer.network.keras_norms and state.step >= _STEPS_A_SETTLING * _LEAST_SETTLING:
            # Running statistics trail the weights by 100 steps, which can ruin a network that learns fast.
            steps = range(state.step, state.step + min(state.step // _STEPS_A_SETTLING, _MOST_SETTLING))
            trainer.settle_norms(batches[at] for at in steps)
        return write_model(run, trainer.network, state, corpus, batches, settings, listener)


def _with_paths(recipe: Recipe, has_data: bool, listener: Listener) -> Recipe:
    """DATA takes the place of a recipe's paths. A run to continue brings its corpus, if none is named."""
    paths = recipe.paths
    if has_data:
        if paths.training:
            listener.notice("DATA is given, so the recipe's folders of segments are not used")
        paths = PathSettings(continue_from=paths.continue_from)
    if paths.continue_from:
        if not Path(paths.continue_from, CHECKPOINT).is_file():
            raise UsageError(
                f"{paths.continue_from}: no run of earbird's to continue: it has no {CHECKPOINT}"
            )
        if not has_data and not paths.training:
            earlier = load_recipe(Path(paths.continue_from, RECIPE)).paths
            paths = earlier.model_copy(update={"continue_from": paths.continue_from})
    return recipe.model_copy(update={"paths": paths})


def _begin(
    run: Path, corpus: Corpus, recipe: Recipe, device: torch.device, listener: Listener
) -> tuple[Trainer, RunState]:
    checkpoint, base = run / CHECKPOINT, recipe.paths.continue_from
    state = RunState(
        recipe.learning_settings() | {_CONTINUES: bool(base)}, corpus.fingerprint(), corpus.outputs
    )
    own = read_state(checkpoint) if checkpoint.exists() else None
    # A run can continue in its own folder. From then on, the same command resumes that continuation.
    if own and base and run.samefile(base) and (differences(own, state) or own.data != state.data):
        own = None
    elif own:
        check_same_run(run, own, state)
    elif (run / RUN_MODEL).exists():
        raise UsageError(
            f"{run} already holds a model, and no checkpoint of its training. Choose another folder"
        )
    torch.manual_seed(recipe.schedule.seed)
    trainer = Trainer(Network(recipe, len(corpus.outputs), download=not (own or base)), recipe, device)
    listener.notice(
        f"{len(corpus.labels)} species; {len(corpus.training)} training and "
        f"{len(corpus.validation)} validation recordings; "
        f"{trainer.device.type} in {'bfloat16' if trainer.bfloat16 else 'float32'}"
    )
    if own:
        restore(checkpoint, trainer)
        listener.notice(f"Going on from step {own.step}, with {own.done:.0%} done")
        return trainer, own
    return trainer, _continued(Path(base), state, trainer, listener) if base else state


def _continued(base: Path, state: RunState, trainer: Trainer, listener: Listener) -> RunState:
    """A new schedule that starts where another run stands."""
    earlier = read_state(base / CHECKPOINT)
    changes = differences(earlier, state, ("cutter.", "features.", "network.", "schedule.loss"))
    if changes := changes or ["the species differ"] * (earlier.outputs != state.outputs):
        raise UsageError(f"{base} cannot be continued: {'; '.join(changes)}")
    restore(base / CHECKPOINT, trainer, optimiser=not differences(earlier, state, ("optimiser.kind",)))
    trainer.best = {}
    listener.notice(f"Continuing {base} from step {earlier.step}")
    return replace(state, step=earlier.step, first_step=earlier.step, history=earlier.history)


def _training_budget_s(corpus: Corpus, recipe: Recipe, spent_s: float, listener: Listener) -> float | None:
    if recipe.schedule.minutes is None:
        return None
    total_s = 60 * recipe.schedule.minutes
    validation_s = sum(map(corpus.length, corpus.validation)) / recipe.cutter.rate_hz
    left_s = total_s - spent_s - _EXPORT_S - validation_s / _VALIDATION_SPEED
    if left_s < _LEAST_TRAINING_SHARE * total_s:
        listener.notice("Decoding and export need most of the time given, so the whole may take longer")
    return max(left_s, _LEAST_TRAINING_SHARE * total_s)
