"""A whole training, from catalogues to a model file."""

import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from earbird.catalogue.recordings import Catalogue
from earbird.catalogue.rows import write_catalogue
from earbird.errors import UsageError
from earbird.memory import reusing_memory
from earbird.models.installed import RUN_MODEL, RUN_SPLIT
from earbird.progress import QUIET, SILENT, Listener
from earbird.storage import StrPath, as_paths, remove_drafts, sole_writer, write_text
from earbird.training.checkpoint import CHECKPOINT, RunState, check_same_run, differences, read_state, restore
from earbird.training.corpus import Corpus
from earbird.training.devices import choose_device, computing_on
from earbird.training.examples.batches import Batches
from earbird.training.finish import Training, write_model
from earbird.training.loop import fit
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.recipe_files import load_recipe
from earbird.training.settings import PathSettings
from earbird.training.team import Team, join_team
from earbird.training.trainer import Trainer

RECIPE = "recipe.toml"
_STEPS_A_SETTLING, _LEAST_SETTLING, _MOST_SETTLING = 40, 10, 100
# What `minutes` keeps back for the end: the export, and validation at this many times real time.
_EXPORT_S, _VALIDATION_SPEED = 15, 150
_LEAST_TRAINING_SHARE = 0.25
_CONTINUES = "paths.continue_from"


@dataclass(frozen=True)
class Job:
    """What a network's training shares with those of its teachers."""

    corpus: Corpus
    device: torch.device
    team: Team
    listener: Listener
    has_catalogue: bool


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
    team = join_team(chosen)
    listener = listener if team.leads else SILENT
    for each in (settings, *settings.of_teachers()):
        Network(each, 2)  # parts that do not fit are refused before any audio is decoded
    if run.exists() and not run.is_dir():
        raise UsageError(f"{run}: a file, but a training needs a folder")
    with team.leader_first():
        corpus = prepare_corpus(sources, as_paths(negatives), settings, listener)
    job = Job(corpus, chosen, team, listener, bool(sources))
    with sole_writer(run, "training") if team.leads else nullcontext(), computing_on(chosen):
        trainer, state, batches = learn(run, settings, job, started)
        return team.from_leader(
            lambda: write_model(run, trainer.network, state, corpus, batches, settings, listener)
        )


def learn(run: Path, recipe: Recipe, job: Job, started: float) -> tuple[Trainer, RunState, Batches]:
    """Whatever is left of a training. It ends with the weights to keep."""
    corpus, listener = job.corpus, job.listener
    batches = Batches(corpus, recipe, job.team)
    trainer, state = _begin(run, recipe, job)
    if batches.size != recipe.schedule.batch_size:
        listener.notice(f"The corpus is small, so a batch has {batches.size} pieces")
    job.team.from_leader(lambda: _describe(run, recipe, job))
    if state.done < 1:
        trainer.teachers = list(_teachers(run, recipe, job))
        if state.step == state.first_step:
            state.budget_s = _training_budget_s(corpus, recipe, time.monotonic() - started, listener)
        with reusing_memory():
            fit(trainer, state, batches, recipe, run=run, listener=listener)
    if trainer.best:
        trainer.network.load_state_dict(trainer.best)
    elif trainer.network.keras_norms and state.step >= _STEPS_A_SETTLING * _LEAST_SETTLING:
        # Running statistics trail the weights by 100 steps, which can ruin a network that learns fast.
        steps = range(state.step, state.step + min(state.step // _STEPS_A_SETTLING, _MOST_SETTLING))
        trainer.settle_norms(batches[at] for at in steps)
    return trainer, state, batches


def _teachers(run: Path, recipe: Recipe, job: Job) -> Iterator[Network]:
    for number, own in enumerate(recipe.of_teachers(), start=1):
        job.listener.notice(f"Teacher {number} of {len(recipe.teachers.backbones)}")
        yield learn(run / f"teacher-{number}", own, job, time.monotonic())[0].network.eval()


def _describe(run: Path, recipe: Recipe, job: Job) -> None:
    run.mkdir(exist_ok=True)
    remove_drafts(run)
    write_text(run / RECIPE, recipe.to_toml())
    if job.has_catalogue:
        corpus = job.corpus
        recordings = sorted([*corpus.training, *corpus.validation, *corpus.test], key=lambda each: each.path)
        write_catalogue(Catalogue(tuple(recordings), corpus.labels), run / RUN_SPLIT)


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


def _begin(run: Path, recipe: Recipe, job: Job) -> tuple[Trainer, RunState]:
    corpus, listener = job.corpus, job.listener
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
    network = Network(recipe, len(corpus.outputs), download=not (own or base))
    trainer = Trainer(network, recipe, job.device, job.team)
    listener.notice(
        f"{len(corpus.labels)} species; {len(corpus.training)} training and "
        f"{len(corpus.validation)} validation recordings; "
        f"{trainer.device.type} in {'bfloat16' if trainer.bfloat16 else 'float32'}"
        + (f", {job.team.size} processes" if job.team.size > 1 else "")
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
