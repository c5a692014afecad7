"""Augmentation of waves: what is added to an example before it becomes an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earbird.audio.blocks import Floats
from earbird.catalogue.timeline import combined_labels
from earbird.training.corpus import Corpus
from earbird.training.examples.noise import Noise
from earbird.training.examples.stock import Crop, Example, Stock, values_of
from earbird.training.recipe import Recipe

LAYERS = 6
# The levels of each addition against the main example's.
_MIX_DB, _BACKGROUND_DB, _AMBIENCE_DB, _NOISE_DB = (-12, 0), (-25, 0), (-15, 5), (-30, 0)
# Martinsson (2017) adds three noise segments, each at this gain.
_SEGMENTS, _SEGMENT_GAIN = 3, 0.4


@dataclass(frozen=True)
class Scene:
    """An example yet to be mixed. A layer is a sound and its level, or None to leave it as it is.

    `kept` has how many samples are not silenced, and how much silence comes before them.
    """

    layers: Sequence[tuple[Floats | Crop, float | None]]
    kept: tuple[int, int]
    target: Floats
    known: Floats

    def mixed(self) -> Tensor:
        sounds, levels = zip(*self.layers, strict=True)
        values = torch.from_numpy(np.stack([values_of(each) for each in sounds]))
        if levels[0] is not None:
            values = blend(values[None], torch.tensor([levels], dtype=torch.float32))
        return (shorten(values, torch.tensor([self.kept])) if self.kept[0] < len(values[0]) else values)[0]


def blend(layers: Tensor, levels: Tensor) -> Tensor:
    """The sum of layers (batch, layers, samples), each brought to its level as a root mean square."""
    own = torch.linalg.vector_norm(layers, dim=2, dtype=torch.float32) / layers.shape[2] ** 0.5
    return torch.sum(layers * (levels / (own + 1e-9))[..., None], dim=1)


def shorten(samples: Tensor, kept: Tensor) -> Tensor:
    """Keep a stretch around the loudest sample and put silence around it, as a short file has."""
    length, (count, before) = samples.shape[1], kept.T[..., None]
    start = (samples.abs().argmax(dim=1, keepdim=True) - count // 2).clamp(min=0).minimum(length - count)
    at = torch.arange(length, device=samples.device) - before
    return torch.where((at >= 0) & (at < count), samples.gather(1, (start + at).clamp(0, length - 1)), 0)


class Mixer:
    def __init__(self, stock: Stock, corpus: Corpus, recipe: Recipe) -> None:
        self._stock, self._settings = stock, recipe.augment
        # Made-up hiss or hum may be just what a class of noise stands for.
        noises = {label.id for label in corpus.labels if label.kind == "noise"}
        self._not_noise = np.array([name not in noises for name in corpus.outputs], np.float32)
        self._pool = [(each, at) for each in corpus.noise for at in range(each.noise_segments)]
        self._length, rng = recipe.cutter.build().shape[0], np.random.default_rng(recipe.schedule.seed)
        self.noise = Noise(self._length, rate_hz=recipe.cutter.rate_hz, rng=rng)
        chance = recipe.augment
        self._levelled = any((chance.mix, chance.chorus, chance.background, chance.ambience, chance.noise))
        as_martinsson = chance.same_class or chance.noise_segments
        self.only_layers_crops = recipe.crops_freely and self._levelled and not as_martinsson

    def empty_scene(self, rng: np.random.Generator) -> Scene:
        nothing = np.zeros_like(self._not_noise)
        return Scene([(self.noise.without_birds(rng), 1.0)], (self._length, 0), nothing, self._not_noise)

    def scene(self, example: Example, rng: np.random.Generator) -> Scene:
        chance, stock, parts = self._settings, self._stock, [self._as_martinsson(example, rng)]
        added: list[tuple[Floats | Crop, tuple[int, int]]] = []
        if rng.random() < chance.mix:
            parts.append(stock.draw_any(rng))
            added.append((parts[-1].sound, _MIX_DB))
        if rng.random() < chance.chorus and example.target.any():
            parts.append(stock.draw_same(example, rng))
            added.append((parts[-1].sound, _MIX_DB))
        if rng.random() < chance.background and stock.has("no_birds"):
            parts.append(stock.draw("no_birds", rng, towards_song=False))
            added.append((parts[-1].sound, _BACKGROUND_DB))
        if rng.random() < chance.ambience and (quiet := stock.draw_quiet(rng)):
            added.append((quiet, _AMBIENCE_DB))
        if rng.random() < chance.noise:
            added.append((self.noise.coloured(rng), _NOISE_DB))
        layers = [(sound, 10 ** (rng.uniform(*range_db) / 20)) for sound, range_db in added]
        kept = (self._length, 0)
        if rng.random() < chance.shorten:
            count = round(self._length * rng.uniform(0.3, 0.9))
            kept = (count, 0 if rng.random() < 0.5 else self._length - count)
        return Scene([(parts[0].sound, 1.0 if self._levelled else None), *layers], kept, *_labels(parts))

    def _as_martinsson(self, example: Example, rng: np.random.Generator) -> Example:
        if self._settings.same_class and example.target.any():
            other, share = self._stock.draw_same(example, rng), np.float32(rng.random())
            example = Example(share * example.values + (1 - share) * other.values, *_labels([example, other]))
        if self._settings.noise_segments and self._pool:
            drawn = (self._pool[at] for at in rng.integers(len(self._pool), size=_SEGMENTS))
            noise = sum(pieces.noise(at) for pieces, at in drawn)
            example = Example(example.values + np.float32(_SEGMENT_GAIN) * noise, *_labels([example]))
        return example


def _labels(parts: Sequence[Example]) -> tuple[Floats, Floats]:
    return combined_labels([(each.target, each.known) for each in parts])
