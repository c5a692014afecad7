"""Examples a second in the real training loop on each device, and a trained network's scores on both.

Usage: python benchmarks/gpu_training.py DATA... [--recipes cuberun default] [--devices cuda cpu]
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch

from earbird.memory import reusing_memory
from earbird.progress import QUIET, Listener
from earbird.training.checkpoint import RunState
from earbird.training.devices import choose_device
from earbird.training.examples.batches import Batches
from earbird.training.loop import fit
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe
from earbird.training.trainer import Trainer

THESIS_EXAMPLES = 120 * 124_994


class Clock(Listener):
    def __init__(self, state):
        self.state, self.readings = state, []

    def advance(self, stage, fraction, detail=""):
        self.readings.append((self.state.step, time.perf_counter()))


def print_agreement(network, pieces):
    torch.backends.cudnn.allow_tf32 = False
    with torch.no_grad():
        own = network.eval()(pieces.to(network.head.weight.device))[0].cpu()
        reference = network.cpu()(pieces)[0]
    print(
        f"  logits up to {reference.abs().max():.1f}, within {(own - reference).abs().max():.1e} of the CPU's"
    )


def measure(name, recipe, corpus, device, seconds):
    """The clock starts at the second half of the steps, after the first ones have chosen their kernels."""
    trainer = Trainer(Network(recipe, len(corpus.outputs), download=True), recipe, device)
    batches, state = Batches(corpus, recipe), RunState({}, "", budget_s=seconds)
    with tempfile.TemporaryDirectory() as run, reusing_memory():
        fit(trainer, state, batches, recipe, run=Path(run), listener=(clock := Clock(state)))
    (first, start), (last, end) = clock.readings[len(clock.readings) // 2], clock.readings[-2]
    speed = (last - first) * batches.size / (end - start)
    hours = THESIS_EXAMPLES / speed / 3600
    print(f"{name} on {device}: {speed:.0f} examples/s; {THESIS_EXAMPLES:,} would take {hours:.2f} h")
    if device.type != "cpu":
        print_agreement(trainer.network, batches[0][0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--recipes", nargs="+", default=["cuberun", "default"])
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()

    for name in arguments.recipes:
        recipe = load_recipe(name)
        corpus = prepare_corpus(arguments.data, [], recipe, QUIET)
        for device in arguments.devices:
            measure(name, recipe, corpus, choose_device(device), arguments.seconds)


if __name__ == "__main__":
    main()
