"""The training loop: its schedule, history and checkpoints."""

import csv
import io
import math
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from torch.utils.data import DataLoader

from earbird.analysis.scoring import usable_cores
from earbird.errors import ModelError
from earbird.progress import Listener
from earbird.storage import write_atomically
from earbird.training.batches import Batch, Batches, validation_batches
from earbird.training.checkpoint import RunState, save_checkpoint
from earbird.training.corpus import Corpus
from earbird.training.recipe import Recipe
from earbird.training.trainer import Trainer

CHECKPOINT, HISTORY = "checkpoint.safetensors", "history.csv"
_HISTORY_ROWS = 20
_LEAST_STEPS_A_ROW = 50


def planned_steps(corpus: Corpus, recipe: Recipe) -> int:
    """An epoch is as many crops as the training audio has windows."""
    windows = sum(
        math.ceil(corpus.audio[each.path].length / recipe.audio.cutter.length) for each in corpus.training
    )
    schedule = recipe.schedule
    return max(round(schedule.epochs * windows / schedule.batch_size), schedule.least_steps)


def fit(
    trainer: Trainer, state: RunState, corpus: Corpus, recipe: Recipe, *, run: Path, listener: Listener
) -> None:
    """Train from where `state` stands to the end of the schedule."""
    held_back, steps = validation_batches(corpus, recipe), planned_steps(corpus, recipe)
    saved_at = time.monotonic()
    origin = saved_at - state.trained_s
    for batch in _load(Batches(corpus, recipe), state.step, trainer.device.type):
        loss = trainer.step(batch, number=state.step, done=state.done)
        if not math.isfinite(loss):
            raise ModelError(f"the loss became {loss} at step {state.step}. Lower schedule.learning_rate")
        state.step, state.trained_s = state.step + 1, time.monotonic() - origin
        state.done = min(state.trained_s / state.budget_s if state.budget_s else state.step / steps, 1)
        state.losses.append(loss)
        due = (
            state.done >= (len(state.history) + 1) / _HISTORY_ROWS and len(state.losses) >= _LEAST_STEPS_A_ROW
        )
        if due or state.done == 1:
            _add_history(state, trainer.validate(held_back), run / HISTORY)
        if state.done == 1 or time.monotonic() - saved_at >= recipe.schedule.checkpoint_s:
            save_checkpoint(run / CHECKPOINT, state, trainer.network, trainer.optimiser)
            saved_at = time.monotonic()
        listener.advance("Training", state.done, _detail(state, loss, recipe))
        if state.done == 1:
            return


def _load(batches: Batches, first_step: int, device: str) -> Iterable[Batch]:
    # On a CPU, loading processes would only take cores from the network. And those that are not
    # forked would run the caller's script again.
    workers = min(usable_cores() - 1, 8) if device != "cpu" and sys.platform == "linux" else 0
    return DataLoader(
        batches,
        batch_size=None,
        sampler=range(first_step, sys.maxsize),
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )


def _add_history(state: RunState, validation_loss: float | None, path: Path) -> None:
    state.history.append(
        {
            "step": state.step,
            "seconds": round(state.trained_s, 1),
            "loss": fmean(state.losses),
            "validation_loss": validation_loss,
        }
    )
    state.losses.clear()
    text = io.StringIO()
    writer = csv.DictWriter(text, list(state.history[0]))
    writer.writeheader()
    writer.writerows(state.history)
    with write_atomically(path) as file:
        file.write(text.getvalue().encode())


def _detail(state: RunState, loss: float, recipe: Recipe) -> str:
    speed = state.step * recipe.schedule.batch_size / state.trained_s
    validation_loss = state.history[-1]["validation_loss"] if state.history else None
    validation = "" if validation_loss is None else f", validation {validation_loss:.2f}"
    return (
        f"step {state.step}, loss {fmean(state.losses[-50:] or [loss]):.2f}{validation}, {speed:.0f} crops/s"
    )
