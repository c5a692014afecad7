"""Augmentation of waves: what is added to an example before it becomes an image."""

from collections.abc import Sequence

import numpy as np

from earbird.audio.blocks import Floats
from earbird.training.corpus import Corpus
from earbird.training.examples.noise import Noise
from earbird.training.examples.stock import Example, Stock
from earbird.training.examples.timeline import combined_labels
from earbird.training.recipe import Recipe

# How far under the main example each addition may lie.
_MIX_DB, _BACKGROUND_DB, _NOISE_DB = 12, 25, 30
# Martinsson (2017) adds three noise segments, each at this gain.
_SEGMENTS, _SEGMENT_GAIN = 3, 0.4


class Mixer:
    def __init__(self, stock: Stock, corpus: Corpus, recipe: Recipe) -> None:
        self._stock, self._settings = stock, recipe.augment
        self._pool = [(each, at) for each in corpus.noise for at in range(each.noise_segments)]
        rng = np.random.default_rng(recipe.schedule.seed)
        self.noise = Noise(recipe.cutter.build().shape[0], rate_hz=recipe.cutter.rate_hz, rng=rng)

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        settings = self._settings
        if settings.same_class and example.target.any():
            other, share = self._stock.draw_same(example, rng), np.float32(rng.random())
            example = _labelled(share * example.values + (1 - share) * other.values, [example, other])
        if settings.noise_segments and self._pool:
            drawn = (self._pool[at] for at in rng.integers(len(self._pool), size=_SEGMENTS))
            noise = sum(pieces.noise(at) for pieces, at in drawn)
            example = _labelled(example.values + np.float32(_SEGMENT_GAIN) * noise, [example])
        if settings.mix or settings.background or settings.noise:
            example = self._scene(example, rng)
        if rng.random() < settings.shorten:
            example = _labelled(_shorten(example.values, rng), [example])
        return example

    def _scene(self, main: Example, rng: np.random.Generator) -> Example:
        chance, parts = self._settings, [(main, 0)]
        if rng.random() < chance.mix:
            parts.append((self._stock.draw_any(rng), _MIX_DB))
        if rng.random() < chance.background and self._stock.has("no_birds"):
            parts.append((self._stock.draw("no_birds", rng, towards_song=False), _BACKGROUND_DB))
        samples = np.zeros_like(main.values)
        for example, under_db in parts:
            samples += _at_level(example.values, -rng.uniform(0, under_db))
        if rng.random() < chance.noise:
            samples += _at_level(self.noise.coloured(rng), -rng.uniform(0, _NOISE_DB))
        return _labelled(samples, [example for example, _ in parts])


def _labelled(samples: Floats, parts: Sequence[Example]) -> Example:
    return Example(samples, *combined_labels([(each.target, each.known) for each in parts]))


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
