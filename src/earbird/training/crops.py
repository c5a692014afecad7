"""Drawing labelled crops from recordings."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from earbird.audio.blocks import Floats
from earbird.catalogue.recordings import Recording
from earbird.training.cache import CachedAudio
from earbird.training.corpus import Corpus
from earbird.training.recipe import Recipe

Kind: TypeAlias = Literal["species", "other_birds", "no_birds"]
Span: TypeAlias = tuple[float, float]

_WHOLE = (0.0, math.inf)
_PRESENT, _UNSURE, _ABSENT, _COMPLETE = range(4)
# A crop has a timed sound if it holds half of it, or this much of a long one.
_ENOUGH_S = 0.5


@dataclass(frozen=True)
class Crop:
    """Samples of one window, and for each output whether it is there and whether that is known."""

    samples: Floats
    target: Floats
    known: Floats


class Timeline:
    """What a recording's annotations say about any stretch of it."""

    def __init__(self, recording: Recording, outputs: Mapping[str, int]) -> None:
        notes = recording.annotations
        timed = {name for note in notes if note.span_s for name in note.species}
        self.spans: dict[str, list[Span]] = defaultdict(list)
        marks = []
        for note in notes:
            span = note.span_s or _WHOLE
            present = [name for name in note.species if note.span_s or name not in timed]
            for name in present:
                self.spans[name].append(span)
            for role, names in ((_PRESENT, present), (_UNSURE, note.background), (_ABSENT, note.absent)):
                marks += [(*span, role, outputs[name]) for name in names if name in outputs]
            if note.complete:
                marks.append((*span, _COMPLETE, 0))
        self._start_s, self._end_s, self._role, output = np.array(marks).reshape(-1, 4).T
        self._output, self._width = output.astype(int), len(outputs)
        empty = [note.span_s or _WHOLE for note in notes if not note.species]
        if free := [span for span in empty if not (self._overlap_s(*span) > 0)[self._role == _PRESENT].any()]:
            self.spans[""] = free

    def label(self, start_s: float, end_s: float) -> tuple[Floats, Floats]:
        """The (target, known) of a stretch."""
        overlap_s, role = self._overlap_s(start_s, end_s), self._role
        touched = overlap_s >= 0
        held = overlap_s >= np.minimum(
            np.minimum(self._end_s - self._start_s, end_s - start_s) / 2, _ENOUGH_S
        )
        target = np.zeros(self._width, np.float32)
        target[self._output[held & (role == _PRESENT)]] = 1
        known = np.full(self._width, (held & (role == _COMPLETE)).any(), np.float32)
        known[self._output[held & (role == _ABSENT)]] = 1
        known[self._output[touched & (role <= _UNSURE)]] = 0
        return target, np.maximum(known, target)

    def _overlap_s(self, start_s: float, end_s: float) -> Floats:
        overlap_s: Floats = np.minimum(self._end_s, end_s) - np.maximum(self._start_s, start_s)
        return overlap_s


@dataclass(frozen=True)
class _Place:
    """Where one recording has one species, or none if that is ""."""

    audio: CachedAudio
    timeline: Timeline
    species: str


class Crops:
    """Draws crops of each kind. Rare species and short recordings get more than their share of time."""

    def __init__(self, recordings: Sequence[Recording], corpus: Corpus, recipe: Recipe) -> None:
        self._cutter, self._rate_hz = recipe.audio.cutter, recipe.audio.rate_hz
        outputs = {name: at for at, name in enumerate(corpus.outputs)}
        classes = {label.id for label in corpus.labels}
        self._places: dict[Kind, list[_Place]] = defaultdict(list)
        for recording in recordings:
            timeline = Timeline(recording, outputs)
            for name in timeline.spans:
                kind: Kind = "species" if name in classes else "other_birds" if name else "no_birds"
                self._places[kind].append(_Place(corpus.audio[recording.path], timeline, name))
        self._chances = {
            kind: self._cumulate(places, recipe.sampling.balance) for kind, places in self._places.items()
        }

    def has(self, kind: Kind) -> bool:
        return kind in self._places

    def draw(self, kind: Kind, rng: np.random.Generator, *, towards_song: bool = True) -> Crop:
        chances = self._chances[kind]
        place = self._places[kind][chances.searchsorted(rng.random() * chances[-1])]
        spans = place.timeline.spans[place.species]
        start = self._start(place.audio, spans[rng.integers(len(spans))], rng, towards_song)
        samples = place.audio.samples(start, start + self._cutter.length)
        target, known = place.timeline.label(start / self._rate_hz, (start + len(samples)) / self._rate_hz)
        return Crop(self._cutter.fill(samples), target, known)

    def _cumulate(self, places: Sequence[_Place], balance: float) -> Floats:
        weights = []
        for place in places:
            spans = place.timeline.spans
            labelled = sum(
                max((end - start) * self._rate_hz, self._cutter.length) for start, end in spans[place.species]
            )
            weights.append(math.sqrt(min(labelled, place.audio.length) / len(spans)))
        totals: Counter[str] = Counter()
        for place, weight in zip(places, weights, strict=True):
            totals.update({place.species: weight})
        return np.cumsum(
            [weight / totals[place.species] ** balance for place, weight in zip(places, weights, strict=True)]
        )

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
