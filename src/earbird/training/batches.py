"""Batches of mixed waveforms. Batch n depends on the seed and on n alone."""

from typing import TypeAlias

import numpy as np
import torch
from torch.utils.data import Dataset

from earbird.audio.blocks import Floats
from earbird.training.corpus import Corpus
from earbird.training.crops import Crop, Crops, Kind
from earbird.training.noise import Noise
from earbird.training.recipe import Recipe

# Samples (batch, window), then target and known (batch, outputs).
Batch: TypeAlias = tuple[torch.Tensor, torch.Tensor, torch.Tensor]

# How far under the main crop each addition may lie.
_MIX_DB, _BACKGROUND_DB, _NOISE_DB = 12, 25, 30
_VALIDATION_BATCHES = 8


class Batches(Dataset[Batch]):
    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        self._recipe = recipe
        self._crops = Crops(corpus.training, corpus, recipe)
        self._outputs = len(corpus.outputs)
        rng = np.random.default_rng(recipe.schedule.seed)
        self._noise = Noise(recipe.audio.cutter.length, rate_hz=recipe.audio.rate_hz, rng=rng)

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.schedule.seed, step, 1])
        return _stack([self._example(rng) for _ in range(self._recipe.schedule.batch_size)])

    def _example(self, rng: np.random.Generator) -> Crop:
        chance = self._recipe.augment
        if rng.random() < self._recipe.sampling.synthetic:
            nothing = np.zeros(self._outputs, np.float32)
            return Crop(self._noise.empty_scene(rng), nothing, nothing + 1)
        parts = [(self._crops.draw(self._kind(rng), rng), 0)]
        if rng.random() < chance.mix:
            parts.append((self._crops.draw(self._kind(rng), rng), _MIX_DB))
        if rng.random() < chance.background and self._crops.has("no_birds"):
            parts.append((self._crops.draw("no_birds", rng, towards_song=False), _BACKGROUND_DB))
        samples = np.zeros_like(parts[0][0].samples)
        for crop, under_db in parts:
            samples += _at_level(crop.samples, -rng.uniform(0, under_db))
        if rng.random() < chance.noise:
            samples += _at_level(self._noise.coloured(rng), -rng.uniform(0, _NOISE_DB))
        if rng.random() < chance.shorten:
            samples = _shorten(samples, rng)
        target = np.max([crop.target for crop, _ in parts], axis=0)
        return Crop(samples, target, np.maximum(np.min([crop.known for crop, _ in parts], axis=0), target))

    def _kind(self, rng: np.random.Generator) -> Kind:
        shares, choice = self._recipe.sampling, rng.random()
        kind: Kind = "species"
        if choice < shares.other_birds + shares.no_birds:
            kind = "other_birds" if choice < shares.other_birds else "no_birds"
        return kind if self._crops.has(kind) else "species"


def validation_batches(corpus: Corpus, recipe: Recipe) -> list[Batch]:
    """A fixed sample of plain crops of the validation recordings' species, to follow the loss on."""
    crops, rng = Crops(corpus.validation, corpus, recipe), np.random.default_rng(recipe.schedule.seed)
    count = _VALIDATION_BATCHES if crops.has("species") else 0
    return [
        _stack([crops.draw("species", rng) for _ in range(recipe.schedule.batch_size)]) for _ in range(count)
    ]


def _at_level(samples: Floats, level_db: float) -> Floats:
    # Not a dot product: BLAS would start threads that fight torch's.
    power = float(np.einsum("i,i", samples, samples)) / len(samples)
    return samples * np.float32(10 ** (level_db / 20) / (power**0.5 + 1e-9))


def _shorten(samples: Floats, rng: np.random.Generator) -> Floats:
    """Keep a stretch around the loudest sample and put silence around it, as a short file has."""
    kept = round(len(samples) * rng.uniform(0.3, 0.9))
    start = min(max(int(np.abs(samples).argmax()) - kept // 2, 0), len(samples) - kept)
    before = 0 if rng.random() < 0.5 else len(samples) - kept
    return np.pad(samples[start : start + kept], (before, len(samples) - kept - before))


def _stack(crops: list[Crop]) -> Batch:
    return (
        torch.from_numpy(np.stack([crop.samples for crop in crops])),
        torch.from_numpy(np.stack([crop.target for crop in crops])),
        torch.from_numpy(np.stack([crop.known for crop in crops])),
    )
