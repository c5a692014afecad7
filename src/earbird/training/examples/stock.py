"""A stock of examples, and drawing from it."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from earbird.audio.blocks import Floats
from earbird.training.corpus import Corpus
from earbird.training.recipe import Recipe
from earbird.training.settings import DrawSettings

type Kind = Literal["species", "other_birds", "no_birds"]
# An example's number, one of its species or "" for none, and its weight within that species.
type Entry = tuple[int, str, float]


class Sound(Protocol):
    @property
    def length(self) -> int: ...

    def samples(self, start: int, stop: int) -> Floats: ...


@dataclass(frozen=True)
class Crop:
    """A stretch of a sound, not yet read. Past the sound's end it is silent."""

    sound: Sound
    start: int
    length: int


def values_of(sound: Floats | Crop) -> Floats:
    if not isinstance(sound, Crop):
        return sound
    samples = sound.sound.samples(sound.start, sound.start + sound.length)
    return samples if len(samples) == sound.length else np.pad(samples, (0, sound.length - len(samples)))


@dataclass(frozen=True)
class Example:
    """One piece, and for each output whether it is there and whether that is known."""

    sound: Floats | Crop
    target: Floats
    known: Floats

    @property
    def values(self) -> Floats:
        return values_of(self.sound)


class Stock(ABC):
    """Draws examples of each kind. Rare species get more than their share."""

    def __init__(self, entries: Sequence[Entry], corpus: Corpus, recipe: Recipe) -> None:
        self._shares = (
            recipe.sampling if isinstance(recipe.sampling, DrawSettings) else DrawSettings(balance=0)
        )
        self._outputs, classes = corpus.outputs, {label.id for label in corpus.labels}
        self._of_species: dict[str, list[int]] = defaultdict(list)
        totals: Counter[str] = Counter()
        for number, name, weight in entries:
            self._of_species[name].append(number)
            totals.update({name: weight})
        of_kind: dict[Kind, list[tuple[int, float]]] = defaultdict(list)
        for number, name, weight in entries:
            kind: Kind = "species" if name in classes else "other_birds" if name else "no_birds"
            of_kind[kind].append((number, weight / totals[name] ** self._shares.balance))
        self._numbers = {kind: [number for number, _ in each] for kind, each in of_kind.items()}
        self._chances = {kind: np.cumsum([chance for _, chance in each]) for kind, each in of_kind.items()}

    @abstractmethod
    def example(self, number: int, rng: np.random.Generator, *, towards_song: bool = True) -> Example: ...

    def has(self, kind: Kind) -> bool:
        return kind in self._numbers

    def draw(self, kind: Kind, rng: np.random.Generator, *, towards_song: bool = True) -> Example:
        chances = self._chances[kind]
        number = self._numbers[kind][chances.searchsorted(rng.random() * chances[-1])]
        return self.example(number, rng, towards_song=towards_song)

    def draw_any(self, rng: np.random.Generator) -> Example:
        shares, choice = self._shares, rng.random()
        kind: Kind = "species"
        if choice < shares.other_birds + shares.no_birds:
            kind = "other_birds" if choice < shares.other_birds else "no_birds"
        return self.draw(kind if self.has(kind) else "species", rng)

    def draw_quiet(self, rng: np.random.Generator) -> Crop | None:
        """A pause in any recording, if this stock knows of some."""
        return None

    def draw_same(self, example: Example, rng: np.random.Generator) -> Example:
        """Any example of one of this one's species, itself included."""
        numbers = self._of_species[self._outputs[rng.choice(np.flatnonzero(example.target))]]
        return self.example(numbers[rng.integers(len(numbers))], rng)
