"""Further examples, made from the audio: shifted, stretched and mixed copies, and plain noise."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

import numpy as np
import soxr

from earbird.analysis.embedding import Cache, Embedded, embed_recordings
from earbird.audio.arrays import Samples
from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.catalogue.timeline import Span
from earbird.cutters.pieces import Flags
from earbird.heads.classes import HeadClasses
from earbird.heads.examples import Bag, Example, class_shares, make_bag
from earbird.models.runtime import Runtime

# Part of every key: raise it when the same plan would give other sounds.
_VERSION = 2
_COLUMNS = ("spans_s", "embeddings", "heard")
_LONGEST_S = 45
_MIXED_SHARE, _MIX_DB, _SPEED = 0.35, 6, 0.06
_NOISE_S, _NOISE_SLOPES, _NOISE_LEVELS = 3, (0, 0.25, 0.5, 0.75, 1), (0.003, 0.1)


@dataclass(frozen=True)
class _Part:
    """An example as a loop that starts `shift_s` into it, played at a `speed` that moves its pitch too."""

    example: Example
    shift_s: float
    speed: float
    gain: float

    def said(self, start_s: float, end_s: float) -> Flags:
        (first_s, last_s), start_s, end_s = self.example.span_s, start_s * self.speed, end_s * self.speed
        at_s = first_s + (self.shift_s + start_s) % (last_s - first_s)
        over_s = at_s + end_s - start_s - last_s
        spans: list[Span] = [(at_s, min(at_s + end_s - start_s, last_s))]
        return self.example.truth.of(
            [*spans, (first_s, min(first_s + over_s, last_s))] if over_s > 0 else spans
        )


class Maker:
    """Runs the base on made sounds, and caches what it gives."""

    def __init__(self, runtime: Runtime, classes: HeadClasses) -> None:
        self._runtime, self._classes, self._cache = runtime, classes, Cache(runtime)
        self._rate_hz = runtime.metadata.rate_hz

    def copies(
        self, examples: Sequence[Example], pieces: int, rng: np.random.Generator, end: float
    ) -> list[Bag]:
        """About that many pieces' worth, or what is ready when `time.monotonic` reaches `end`."""
        plans = _plan(examples, pieces, rng)
        key = [
            [(e.example.key, e.example.span_s, e.shift_s, e.speed, e.gain) for e in parts] for parts in plans
        ]
        sounds = takewhile(lambda _: time.monotonic() < end, self._mixed(plans))
        bags = []
        for at, (spans_s, embeddings, heard) in self._embed(key, sounds, len(plans)).items():
            parts = plans[at]
            said = np.array([[part.said(*span) for span in spans_s.tolist()] for part in parts])
            for part, own in zip(parts[1:], said[1:], strict=True):
                if _length_s(part.example) > _length_s(parts[0].example):
                    # A label without times may be about what was cut off.
                    own[:, 2] = own[:, 0]
            joined = np.asarray(said.any(axis=0))
            joined[:, 1] = said[:, :, 1].all(axis=0)
            bags.append(make_bag(embeddings, heard, joined))
        return bags

    def noises(self) -> list[Bag]:
        """Silence and noise of several colours, which no animal and no person makes."""
        absent = np.array([label.kind != "noise" for label in self._classes.labels])
        said = np.array([np.zeros_like(absent), absent, np.zeros_like(absent)])
        made = self._embed("noises", self._noises(), 1 + len(_NOISE_SLOPES) * len(_NOISE_LEVELS))
        return [
            make_bag(values, heard, np.tile(said, (len(heard), 1, 1))) for _, values, heard in made.values()
        ]

    def _embed(self, plan: object, sounds: Iterable[Floats], count: int) -> dict[int, list[Floats]]:
        """By the number of each sound that has pieces: their spans, embeddings and log-odds."""
        key, about = f"{_VERSION} {self._classes.sources} {plan}", self._runtime.metadata
        if key in self._cache:
            arrays = self._cache.read(key)
            numbers, starts = np.unique(arrays["numbers"], return_index=True)
            columns = (np.split(arrays[name], starts[1:]) for name in _COLUMNS)
            return {number: own for number, *own in zip(numbers.tolist(), *columns, strict=True)}
        made, done = {}, 0
        results = embed_recordings((Samples(each, self._rate_hz) for each in sounds), self._runtime)
        for done, each in enumerate(results, start=1):
            if isinstance(each, Embedded):
                heard = self._classes.heard(each.logits, about)
                made[done - 1] = [each.spans_s.astype(np.float32), each.embeddings, heard]
        if made and done == count:
            arrays = dict(zip(_COLUMNS, map(np.concatenate, zip(*made.values(), strict=True)), strict=True))
            numbers = np.repeat(list(made), [len(each[0]) for each in made.values()])
            self._cache.write(key, arrays | {"numbers": numbers})
        return made

    def _mixed(self, plans: Sequence[Sequence[_Part]]) -> Iterator[Floats]:
        audio = dict(
            self._read({id(part.example): part.example for parts in plans for part in parts}.values())
        )

        def looped(part: _Part, length: int) -> Floats:
            samples = np.roll(audio[id(part.example)], -round(part.shift_s * self._rate_hz))
            return np.resize(soxr.resample(samples, part.speed, 1, "MQ"), length)

        for first, *others in plans:
            mix = looped(first, len(audio[id(first.example)]))
            for part in others:
                other = looped(part, len(mix))
                mix += other * np.float32(part.gain * np.sqrt(mix.std() / (other.std() + 1e-9)))
            yield mix / max(np.abs(mix).max(), 1)

    def _read(self, examples: Iterable[Example]) -> Iterator[tuple[int, Floats]]:
        """In order, so that a long recording in a lossy format is decoded once."""
        ordered = sorted(examples, key=lambda each: (each.recording.path, each.span_s))
        for path, own in groupby(ordered, key=lambda each: each.recording.path):
            with Reader(path, rate_hz=self._rate_hz) as reader:
                for each in own:
                    start, stop = (round(at_s * self._rate_hz) for at_s in each.span_s)
                    yield id(each), np.resize(reader.read(start, stop), max(stop - start, 1))

    def _noises(self) -> Iterator[Floats]:
        length, rng = _NOISE_S * self._rate_hz, np.random.default_rng(0)
        yield np.zeros(length, np.float32)
        for slope in _NOISE_SLOPES:
            for level in _NOISE_LEVELS:
                spectrum = np.fft.rfft(rng.normal(size=length))
                noise = np.fft.irfft(spectrum / np.arange(30, 30 + len(spectrum)) ** slope)
                yield np.asarray(level * noise / noise.std(), np.float32)


def _length_s(example: Example) -> float:
    return example.span_s[1] - example.span_s[0]


def _plan(examples: Sequence[Example], pieces: int, rng: np.random.Generator) -> list[list[_Part]]:
    """Rare classes are copied most."""
    if not (usable := [each for each in examples if _length_s(each) <= _LONGEST_S]):
        return []
    chances = np.sqrt(class_shares(usable).max(axis=1))
    chances /= chances.sum()
    count = round(pieces / (chances @ [len(each.bag.heard) for each in usable]))
    # Even steps give each example its due, where independent draws would miss some.
    drawn = rng.permutation(
        np.cumsum(chances)[:-1].searchsorted((np.arange(count) + rng.random()) / max(count, 1))
    )

    def part(at: int, gain: float = 1.0) -> _Part:
        return _Part(
            usable[at], rng.uniform(0, _length_s(usable[at])), 1 + rng.uniform(-_SPEED, _SPEED), gain
        )

    return [
        [part(at), part(rng.choice(drawn), 10 ** (rng.uniform(-_MIX_DB, _MIX_DB) / 20))]
        if rng.random() < _MIXED_SHARE
        else [part(at)]
        for at in drawn
    ]
