"""Drawing labelled crops from anywhere in recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbird.catalogue.recordings import Recording
from earbird.training.corpus import Corpus
from earbird.training.examples.cache import CachedAudio
from earbird.training.examples.stock import Example, Stock
from earbird.training.examples.timeline import Span, Timeline
from earbird.training.recipe import Recipe
from earbird.training.settings import WindowSettings


@dataclass(frozen=True)
class _Place:
    """Where one recording has one species, or none if that is ""."""

    audio: CachedAudio
    timeline: Timeline
    species: str


class Crops(Stock):
    """Short recordings get more than their share of time."""

    def __init__(self, recordings: Sequence[Recording], corpus: Corpus, recipe: Recipe) -> None:
        assert isinstance(recipe.cutter, WindowSettings)
        self._cutter, self._rate_hz = recipe.cutter.build(), recipe.cutter.rate_hz
        outputs = {name: at for at, name in enumerate(corpus.outputs)}
        self._places: list[_Place] = []
        for recording in recordings:
            timeline = Timeline(recording, outputs)
            self._places += [_Place(corpus.audio[recording.path], timeline, name) for name in timeline.spans]
        entries = [(at, place.species, self._weight(place)) for at, place in enumerate(self._places)]
        super().__init__(entries, corpus, recipe)

    def example(self, number: int, rng: np.random.Generator, *, towards_song: bool = True) -> Example:
        place = self._places[number]
        spans = place.timeline.spans[place.species]
        start = self._start(place.audio, spans[rng.integers(len(spans))], rng, towards_song)
        samples = place.audio.samples(start, start + self._cutter.length)
        target, known = place.timeline.label(start / self._rate_hz, (start + len(samples)) / self._rate_hz)
        return Example(self._cutter.fill(samples), target, known)

    def _weight(self, place: _Place) -> float:
        spans = place.timeline.spans
        labelled = sum(
            max((end - start) * self._rate_hz, self._cutter.length) for start, end in spans[place.species]
        )
        return math.sqrt(min(labelled, place.audio.length) / len(spans))

    def _start(self, audio: CachedAudio, span: Span, rng: np.random.Generator, towards_song: bool) -> int:
        """The start of a window that lies within a long span, or holds a short one."""
        window, step = self._cutter.length, audio.step
        first, last = (round(min(seconds * self._rate_hz, audio.length)) for seconds in span)
        low, high = (min(max(at, 0), max(audio.length - window, 0)) for at in sorted((first, last - window)))
        if towards_song and last - first > window + step:
            activity = audio.activity(low // step, (high + window) // step)
            in_window = np.convolve(activity, np.sqrt(np.hanning(window // step + 2)[1:-1]), "valid")
            chances = np.cumsum(in_window**2 + 1e-12)
            chosen = (low // step + int(chances.searchsorted(rng.random() * chances[-1]))) * step
            return min(max(chosen + int(rng.integers(step)), low), high)
        return int(rng.integers(low, high + 1))
