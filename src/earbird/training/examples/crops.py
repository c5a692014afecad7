"""Drawing labelled crops from anywhere in recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbird.catalogue.recordings import Recording
from earbird.catalogue.timeline import Span, Timeline
from earbird.training.corpus import Corpus
from earbird.training.examples.cache import CachedAudio
from earbird.training.examples.stock import Crop, Example, Stock
from earbird.training.recipe import Recipe
from earbird.training.settings import WindowSettings

# In a pause, the song's activity stays under this share of the recording's highest.
_PAUSE = 0.12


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
        steps = self._cutter.length // self._places[0].audio.step if self._places else 0
        self._taper = np.sqrt(np.hanning(steps + 2)[1:-1])
        sung = dict.fromkeys(
            place.audio for place in self._places if place.species and recipe.augment.ambience
        )
        self._pauses = [(audio, starts) for audio in sung if len(starts := _pauses(audio, steps + 1))]

    def example(self, number: int, rng: np.random.Generator, *, towards_song: bool = True) -> Example:
        place = self._places[number]
        spans = place.timeline.spans[place.species]
        start = self._start(place.audio, spans[rng.integers(len(spans))], rng, towards_song)
        stop = min(start + self._cutter.length, place.audio.length)
        target, known = place.timeline.label(start / self._rate_hz, stop / self._rate_hz)
        return Example(Crop(place.audio, start, self._cutter.length), target, known)

    def draw_quiet(self, rng: np.random.Generator) -> Crop | None:
        if not self._pauses:
            return None
        audio, starts = self._pauses[rng.integers(len(self._pauses))]
        start = starts[rng.integers(len(starts))] * audio.step + rng.integers(audio.step)
        return Crop(audio, min(int(start), audio.length - self._cutter.length), self._cutter.length)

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
            in_window = np.convolve(activity, self._taper, "valid")
            chances = np.cumsum(in_window**self._shares.focus + 1e-12)
            chosen = (low // step + int(chances.searchsorted(rng.random() * chances[-1]))) * step
            return min(max(chosen + int(rng.integers(step)), low), high)
        return int(rng.integers(low, high + 1))


def _pauses(audio: CachedAudio, steps: int) -> NDArray[np.int32]:
    """The steps at which a pause of that many begins."""
    if audio.length // audio.step <= steps:
        return np.zeros(0, np.int32)
    activity = audio.activity(0, audio.length // audio.step)
    peaks = np.lib.stride_tricks.sliding_window_view(activity, steps).max(axis=1)
    return np.flatnonzero(peaks < _PAUSE * peaks.max()).astype(np.int32)
