"""The training loop: its schedule, history, early stopping and checkpoints."""

import gc
import math
import os
import sys
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from earbird.errors import ModelError
from earbird.parallel import usable_cores
from earbird.progress import Listener
from earbird.tables import write_table
from earbird.training.checkpoint import CHECKPOINT, RunState, save_checkpoint
from earbird.training.examples.batches import Batch, Batches
from earbird.training.recipe import Recipe
from earbird.training.settings import ScheduleSettings
from earbird.training.termination import deferred_termination, outlast_termination
from earbird.training.trainer import Trainer, means

HISTORY = "history.csv"
# Draws have no natural epoch, and on a small corpus validation would take longer than one.
_LEAST_DRAWN_STEPS_A_ROW, _MOST_DRAWN_ROWS = 50, 100
# Reading the loss makes the processor wait for the GPU, and then the GPU for the processor.
_GPU_STEPS_A_READING = 25
_MOST_LOADERS = 12


def fit(
    trainer: Trainer, state: RunState, batches: Batches, recipe: Recipe, *, run: Path, listener: Listener
) -> None:
    """Train from where `state` stands to the end of the schedule."""
    schedule, team = recipe.schedule, trainer.team
    steps = max(round(schedule.epochs * batches.steps_an_epoch), schedule.least_steps)
    steps_a_row = _steps_a_row(batches, recipe, steps)
    batches.keep_on(trainer.device)
    trainer.bank, saved_at = batches.bank, time.monotonic()
    origin = saved_at - state.trained_s
    with deferred_termination() as terminated, closing(_load(batches, state.step, trainer)) as loaded:
        for batch in loaded:
            trainer.step(batch, number=state.step, done=state.done)
            state.step, state.trained_s = state.step + 1, time.monotonic() - origin
            taken = state.step - state.first_step
            done = min(state.trained_s / state.budget_s if state.budget_s else taken / steps, 1)
            state.done, leaving = team.greatest(done, terminated.is_set())
            row_ends = state.step % steps_a_row == 0 or state.done == 1
            if (
                trainer.device.type != "cpu"
                and state.step % _GPU_STEPS_A_READING
                and not (row_ends or leaving)
            ):
                continue
            loss = _add_sums(trainer, state)
            if row_ends:
                if team.leads:
                    _end_epoch(trainer, state, batches, schedule, listener)
                    write_table(run / HISTORY, list(state.history[-1]), state.history)
                [state.done] = team.greatest(state.done)
            if team.leads and (
                state.done == 1 or leaving or time.monotonic() - saved_at >= schedule.checkpoint_s
            ):
                save_checkpoint(run / CHECKPOINT, state, trainer)
                saved_at = time.monotonic()
            listener.advance("Training", state.done, _detail(state, loss, batches))
            if leaving:
                listener.notice(f"Told to end, and saved at step {state.step}")
                team.greatest(0)  # torchrun kills the leader once another has ended
                terminated.set()
            if state.done == 1 or leaving:
                return


def _steps_a_row(batches: Batches, recipe: Recipe, steps: int) -> int:
    least = 1
    if recipe.sampling.kind == "draws":
        least = max(_LEAST_DRAWN_STEPS_A_ROW, 0 if recipe.schedule.patience else steps // _MOST_DRAWN_ROWS)
    return max(round(batches.steps_an_epoch), least)


def _add_sums(trainer: Trainer, state: RunState) -> float:
    """Gives the mean loss of the row so far."""
    sums = trainer.take_sums()
    if not math.isfinite(sums[0]):
        raise ModelError(f"the loss became {sums[0]} by step {state.step}. Lower optimiser.learning_rate")
    state.sums = [old + new for old, new in zip(state.sums, sums, strict=True)]
    return state.sums[0] / state.sums[1]


def _load(batches: Batches, first_step: int, trainer: Trainer) -> Generator[Batch]:
    # On a CPU, loading processes would only take cores from the network. And those that are not
    # forked would run the caller's script again.
    cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    on_cuda = trainer.device.type == "cuda"
    workers = min(max(cores - 1, 0), _MOST_LOADERS) if on_cuda and sys.platform == "linux" else 0
    if workers:
        gc.collect()  # a forked process would crash in freeing an earlier training's GPU memory
    yield from DataLoader(
        range(first_step, sys.maxsize),  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=batches.for_device,  # type: ignore[arg-type]
        num_workers=workers,
        pin_memory=on_cuda,
        worker_init_fn=outlast_termination,
        multiprocessing_context="fork" if workers else None,
    )


def _end_epoch(
    trainer: Trainer, state: RunState, batches: Batches, schedule: ScheduleSettings, listener: Listener
) -> None:
    row = {"epoch": round(state.step / batches.steps_an_epoch, 3), "step": state.step}
    validation = {
        f"validation_{name}": value for name, value in trainer.validate(batches.validation()).items()
    }
    state.history.append(row | {"seconds": round(state.trained_s, 1)} | means(state.sums) | validation)
    state.sums = [0.0] * len(state.sums)
    rows = [each for each in state.history if each["step"] > state.first_step]
    if schedule.keep != "last" and _rows_since_best(rows, f"validation_{schedule.keep}") == 0:
        trainer.remember_as_best()
        state.best_step = state.step
    watched = "loss" if validation["validation_loss"] is None else "validation_loss"
    if schedule.patience and (_rows_since_best(rows, watched) or 0) >= schedule.patience:
        listener.notice(f"Stopped early: no lower {watched.replace('_', ' ')} in {schedule.patience} epochs")
        state.done = 1


def _rows_since_best(rows: list[dict[str, Any]], column: str) -> int | None:
    """The first of equal rows is the best. None if there is no such figure."""
    sign = 1 if column.endswith("loss") else -1
    ranked = [(sign * row[column], at) for at, row in enumerate(rows) if row[column] is not None]
    ranked = [each for each in ranked if not math.isnan(each[0])]
    return len(rows) - 1 - min(ranked)[1] if ranked else None


def _detail(state: RunState, loss: float, batches: Batches) -> str:
    speed = (state.step - state.first_step) * batches.size / state.trained_s
    validation_loss = state.history[-1]["validation_loss"] if state.history else None
    validation = "" if validation_loss is None else f", validation {validation_loss:.2f}"
    epoch = state.step / batches.steps_an_epoch
    return f"epoch {epoch:.1f}, loss {loss:.2f}{validation}, {speed:.0f} examples/s"
