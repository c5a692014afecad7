"""Batches of examples. Batch n depends on the seed and on n alone."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from earbird.catalogue.recordings import Recording
from earbird.errors import TableError
from earbird.training.corpus import Corpus
from earbird.training.examples.bank import Bank, has_room
from earbird.training.examples.crops import Crops
from earbird.training.examples.mixing import Mixer, Scene
from earbird.training.examples.pieces import Pieces
from earbird.training.examples.stock import Example, Sound
from earbird.training.recipe import Recipe
from earbird.training.settings import DrawSettings
from earbird.training.team import ALONE, Team

# Pieces (batch, ...), then target and known (batch, outputs).
type Batch = tuple[torch.Tensor, ...]

_VALIDATION_BATCHES, _VALIDATION_CROPS = 8, 256
_SMALLEST_BATCH = 16


class Batches:
    """An epoch is as many examples as the training recordings have pieces, or windows end to end."""

    def __init__(self, corpus: Corpus, recipe: Recipe, team: Team = ALONE) -> None:
        self._recipe, self._team, self._window = recipe, team, corpus.window
        self._stock, self._held_back = (
            _stock(each, corpus, recipe) for each in (corpus.training, corpus.validation)
        )
        if not self._stock.has("species"):
            raise TableError("no labelled sound falls in any piece that the cutter keeps")
        self._mixer = Mixer(self._stock, corpus, recipe)
        audio = [corpus.audio[each.path] for each in corpus.training if corpus.audio]
        self._sounds: list[Sound] = [*audio, self._mixer.noise]
        self.bank: Bank | None = None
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
        scenes = self._scenes(step)
        return torch.stack([each.mixed() for each in scenes]), *_labels(scenes)

    def keep_on(self, device: torch.device) -> None:
        """Put the audio into the device's memory, if that has room and can do the mixing."""
        if self._mixer.only_layers_crops and has_room(self._sounds, self._window, device):
            self.bank = Bank(self._sounds, self._window, device)

    def for_device(self, step: int) -> Batch:
        """With a bank, its order stands in place of the pieces."""
        if not self.bank:
            return self[step]
        scenes = self._scenes(step)
        return *self.bank.order(scenes), *_labels(scenes)

    def validation(self) -> Iterator[Batch]:
        """Plain examples, the same each time: every validation piece, or a sample of the species' crops."""
        stock, rng = self._held_back, np.random.default_rng(self._recipe.schedule.seed)
        if isinstance(stock, Crops):
            yield from self._validation_crops
            return
        for first in range(0, len(stock), self.size):
            yield _stack([stock.example(at, rng) for at in range(first, min(first + self.size, len(stock)))])

    @cached_property
    def _validation_crops(self) -> list[Batch]:
        stock, rng = self._held_back, np.random.default_rng(self._recipe.schedule.seed)
        count = min(_VALIDATION_BATCHES, math.ceil(_VALIDATION_CROPS / self.size)) * stock.has("species")
        return [_stack([stock.draw("species", rng) for _ in range(self.size)]) for _ in range(count)]

    def _scenes(self, step: int) -> list[Scene]:
        """This process's part of a batch. Each example has its own random numbers, whoever makes it."""
        seed, sampling, numbers = self._recipe.schedule.seed, self._recipe.sampling, np.arange(self.size)
        if not isinstance(sampling, DrawSettings):
            epoch, at = divmod(step, steps := round(self.steps_an_epoch))
            order = _shuffled(self._examples, seed, epoch)
            numbers = order[at * self.size : None if at == steps - 1 else (at + 1) * self.size]
        return [
            self._scene(number, np.random.default_rng([seed, step, 1, number]))
            for number in self._team.share(numbers)
        ]

    def _scene(self, number: int, rng: np.random.Generator) -> Scene:
        if not isinstance(sampling := self._recipe.sampling, DrawSettings):
            return self._mixer.scene(self._stock.example(number, rng), rng)
        if rng.random() < sampling.synthetic and self._recipe.cutter.kind != "cells":
            return self._mixer.empty_scene(rng)
        return self._mixer.scene(self._stock.draw_any(rng), rng)


def _stock(recordings: Sequence[Recording], corpus: Corpus, recipe: Recipe) -> Crops | Pieces:
    return (Crops if recipe.crops_freely else Pieces)(recordings, corpus, recipe)


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, 3]).permutation(count)


def _stack(examples: Sequence[Example]) -> Batch:
    return torch.from_numpy(np.stack([each.values for each in examples])), *_labels(examples)


def _labels(examples: Sequence[Example] | Sequence[Scene]) -> Batch:
    return (
        torch.from_numpy(np.stack([each.target for each in examples])),
        torch.from_numpy(np.stack([each.known for each in examples])),
    )
