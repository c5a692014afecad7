"""What is known about a labelled recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from earbird.labels import Label

Split: TypeAlias = Literal["", "train", "validation", "test"]


@dataclass(frozen=True)
class Annotation:
    """What one row says about a whole recording, or about the span (start_s, end_s) of it."""

    species: tuple[str, ...] = ()
    background: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    span_s: tuple[float, float] | None = None

    @property
    def complete(self) -> bool:
        """Whether the species that it does not name are taken not to be there."""
        return not self.absent


@dataclass(frozen=True)
class Recording:
    path: Path
    annotations: tuple[Annotation, ...]
    split: Split = ""
    recordist: str = ""

    @property
    def species(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for note in self.annotations for name in note.species))

    @property
    def background(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for note in self.annotations for name in note.background))

    @property
    def absent(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for note in self.annotations for name in note.absent))

    @property
    def complete(self) -> bool:
        return any(note.complete for note in self.annotations)


@dataclass(frozen=True)
class Catalogue:
    """Recordings, once each and in order of path, and the labels of their species."""

    recordings: tuple[Recording, ...]
    labels: tuple[Label, ...]
