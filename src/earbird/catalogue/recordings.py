"""What is known about a labelled recording."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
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
    """`details` are the source's other columns, such as `lat` and `licence`, as text."""

    path: Path
    annotations: tuple[Annotation, ...]
    split: Split = ""
    recordist: str = ""
    elevation_m: float | None = None
    details: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def media_id(self) -> str:
        """What BirdCLEF's run files call it."""
        in_name = re.fullmatch(r"(?:.*_)?RN(\d+)", self.path.stem)
        # pandas writes whole numbers with a point once a column has a gap.
        given = re.sub(r"^(\d+)\.0$", r"\1", self.details.get("media_id", ""))
        return given or (in_name[1] if in_name else self.path.stem)

    @property
    def is_soundscape(self) -> bool:
        """Whether it has no one main species."""
        return len(self.species) > 1 or any(note.span_s for note in self.annotations)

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
class Entry:
    """One row of a table, one XML file or one file of a folder. Without an annotation it is unlabelled."""

    path: Path
    annotation: Annotation | None
    split: Split = ""
    recordist: str = ""
    common_name: str = ""
    code: str = ""
    elevation: str = ""
    details: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Catalogue:
    """Recordings, once each and in order of path, and the labels of their species.

    `failures` has a message for each file of labels that could not be read, and `remarks` one for
    each value that counts as unknown.
    """

    recordings: tuple[Recording, ...]
    labels: tuple[Label, ...]
    failures: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
