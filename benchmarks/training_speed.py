"""Crops a second in real training, against the bare network step on ready tensors.

Usage: python benchmarks/training_speed.py DATA... [--negatives DATA]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from earbird.progress import QUIET
from earbird.training.checkpoint import RunState
from earbird.training.examples.batches import Batches
from earbird.training.loop import fit
from earbird.training.memory import reusing_memory
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.trainer import Trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--negatives", action="append", type=Path, default=[])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()

    recipe = Recipe()
    corpus = prepare_corpus(arguments.data, arguments.negatives, recipe, QUIET)
    trainer = Trainer(Network(recipe, len(corpus.outputs), download=True).train(), recipe)
    batches = Batches(corpus, recipe)
    ready = trainer.ready(batches[0])
    trainer.descend(*ready)
    ratios = []
    for _ in range(arguments.rounds):
        # The real loop: reading, mixing, features, augmentation, validation and a checkpoint.
        state, started = RunState({}, "", budget_s=arguments.seconds), time.perf_counter()
        with tempfile.TemporaryDirectory() as run:
            fit(trainer, state, batches, recipe, run=Path(run), listener=QUIET)
        real_s, started = time.perf_counter() - started, time.perf_counter()
        trainer.network.train()
        for _ in range(state.step):
            trainer.descend(*ready)
        bare_s, crops = time.perf_counter() - started, state.step * recipe.schedule.batch_size
        ratios.append(bare_s / real_s)
        print(f"training {crops / real_s:.0f} crops/s, bare {crops / bare_s:.0f} crops/s: {ratios[-1]:.0%}")
    print(f"median {median(ratios):.0%}")


if __name__ == "__main__":
    with reusing_memory():
        main()
