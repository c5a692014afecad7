"""Crops a second in real training, against the bare network step on ready tensors.

Usage: python benchmarks/training_speed.py DATA... [--negatives DATA]
"""

import argparse
import tempfile
import time
from pathlib import Path

from earbird.memory import reusing_memory
from earbird.progress import QUIET, Listener
from earbird.training.checkpoint import RunState
from earbird.training.devices import choose_device
from earbird.training.examples.batches import Batches
from earbird.training.loop import fit
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.trainer import Trainer


class BareSteps(Listener):
    """One bare step after each real one, so that both meet the same state of the machine."""

    def __init__(self, trainer, ready):
        self.trainer, self.ready, self.seconds = trainer, ready, 0.0

    def advance(self, stage, fraction, detail=""):
        started = time.perf_counter()
        self.trainer.network.train()
        self.trainer.descend(*self.ready)
        self.seconds += time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--negatives", action="append", type=Path, default=[])
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()

    recipe = Recipe()
    corpus = prepare_corpus(arguments.data, arguments.negatives, recipe, QUIET)
    trainer = Trainer(
        Network(recipe, len(corpus.outputs), download=True).train(), recipe, choose_device("auto")
    )
    batches = Batches(corpus, recipe)
    ready = trainer.ready(batches[0])
    trainer.descend(*ready)
    # The real loop: reading, mixing, features, augmentation, validation and checkpoints.
    bare, state, started = (
        BareSteps(trainer, ready),
        RunState({}, "", budget_s=arguments.seconds),
        time.perf_counter(),
    )
    with tempfile.TemporaryDirectory() as run:
        fit(trainer, state, batches, recipe, run=Path(run), listener=bare)
    real_s, crops = time.perf_counter() - started - bare.seconds, state.step * recipe.schedule.batch_size
    print(
        f"training {crops / real_s:.0f} crops/s, bare {crops / bare.seconds:.0f}: {bare.seconds / real_s:.0%}"
    )


if __name__ == "__main__":
    with reusing_memory():
        main()
