"""Batches of examples. Batch n depends on the seed and on n alone."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from earbird.catalogue.recordings import Recording
from earbird.errors import TableError
from earbird.training.corpus import Corpus
from earbird.training.examples.crops import Crops
from earbird.training.examples.mixing import Mixer
from earbird.training.examples.pieces import Pieces
from earbird.training.examples.stock import Example
from earbird.training.recipe import Recipe
from earbird.training.settings import DrawSettings

# Pieces (batch, ...), then target and known (batch, outputs).
Batch: TypeAlias = tuple[torch.Tensor, torch.Tensor, torch.Tensor]

_VALIDATION_BATCHES = 8
_SMALLEST_BATCH = 16


class Batches(Dataset[Batch]):
    """An epoch is as many examples as the training recordings have pieces, or windows end to end."""

    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        self._recipe, self._outputs = recipe, len(corpus.outputs)
        self._stock, self._held_back = (
            _stock(each, corpus, recipe) for each in (corpus.training, corpus.validation)
        )
        if not self._stock.has("species"):
            raise TableError("no labelled sound falls in any piece that the cutter keeps")
        self._mixer = Mixer(self._stock, corpus, recipe)
        stock, self.size = self._stock, recipe.schedule.batch_size
        self._examples = (
            len(stock) if isinstance(stock, Pieces) else sum(map(corpus.piece_count, corpus.training))
        )
        if isinstance(recipe.sampling, DrawSettings):
            self.steps_an_epoch = self._examples / self.size
        else:
            self.size = min(self.size, max(self._examples // recipe.sampling.least_batches, _SMALLEST_BATCH))
            # A last example alone joins the batch before it: normalisation needs two.
            self.steps_an_epoch = max(math.ceil((self._examples - 1) / self.size), 1)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.schedule.seed, step, 1])
        if isinstance(sampling := self._recipe.sampling, DrawSettings):
            return _stack([self._drawn(sampling, rng) for _ in range(self.size)])
        epoch, at = divmod(step, steps := round(self.steps_an_epoch))
        order = _shuffled(self._examples, self._recipe.schedule.seed, epoch)
        numbers = order[at * self.size : None if at == steps - 1 else (at + 1) * self.size]
        return _stack([self._mixer.augment(self._stock.example(number, rng), rng) for number in numbers])

    def validation(self) -> Iterator[Batch]:
        """Plain examples, the same each time: every validation piece, or a sample of the species' crops."""
        stock, rng = self._held_back, np.random.default_rng(self._recipe.schedule.seed)
        if isinstance(stock, Pieces):
            for first in range(0, len(stock), self.size):
                yield _stack(
                    [stock.example(at, rng) for at in range(first, min(first + self.size, len(stock)))]
                )
        elif stock.has("species"):
            for _ in range(_VALIDATION_BATCHES):
                yield _stack([stock.draw("species", rng) for _ in range(self.size)])

    def _drawn(self, sampling: DrawSettings, rng: np.random.Generator) -> Example:
        if rng.random() < sampling.synthetic and self._recipe.cutter.kind != "cells":
            nothing = np.zeros(self._outputs, np.float32)
            return Example(self._mixer.noise.empty_scene(rng), nothing, nothing + 1)
        return self._mixer.augment(self._stock.draw_any(rng), rng)


def _stock(recordings: Sequence[Recording], corpus: Corpus, recipe: Recipe) -> Crops | Pieces:
    return (Crops if recipe.crops_freely else Pieces)(recordings, corpus, recipe)


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, 3]).permutation(count)


def _stack(examples: Sequence[Example]) -> Batch:
    return (
        torch.from_numpy(np.stack([each.values for each in examples])),
        torch.from_numpy(np.stack([each.target for each in examples])),
        torch.from_numpy(np.stack([each.known for each in examples])),
    )
