"""What is known about a labelled recording."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earbird.catalogue.cells import Split as Split
from earbird.catalogue.circumstance_cells import Problem, read_circumstances
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.labels import Kind, Label
from earbird.progress import Listener, counted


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
    """`details` are the source's other columns, such as `quality` and `licence`, as text."""

    path: Path
    annotations: tuple[Annotation, ...]
    split: Split = ""
    recordist: str = ""
    circumstances: Circumstances = UNKNOWN
    details: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def elevation_m(self) -> float | None:
        return self.circumstances.elevation_m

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

    def ending_at(self, duration_s: float, listener: Listener) -> Recording:
        """Without the labels that start later."""
        notes = tuple(note for note in self.annotations if not note.span_s or note.span_s[0] < duration_s)
        if late := len(self.annotations) - len(notes):
            listener.notice(
                f"{self.path}: left out {counted(late, 'label')} after its end at {duration_s:.1f} s"
            )
        return replace(self, annotations=notes)


@dataclass(frozen=True)
class Entry:
    """One row of a table, one XML file or one file of a folder. Without an annotation it is unlabelled."""

    path: Path
    annotation: Annotation | None
    split: Split = ""
    recordist: str = ""
    common_name: str = ""
    code: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    where: str = ""
    kind: Kind | None = None
    circumstances: Circumstances = UNKNOWN
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Source:
    """What one table or folder says. `classes` are described in it, whether or not any entry has them."""

    entries: Sequence[Entry] = ()
    classes: Sequence[Label] = ()
    failures: Sequence[str] = ()
    remarks: Sequence[str] = ()


def with_circumstances(entries: Sequence[Entry]) -> list[Entry]:
    """The entries of one source, each with what its details say of when and where."""
    said = read_circumstances([(each.where or str(each.path), each.details) for each in entries])
    return [
        replace(entry, circumstances=known, problems=entry.problems + problems)
        if problems or known != UNKNOWN
        else entry
        for entry, (known, problems) in zip(entries, said, strict=True)
    ]


@dataclass(frozen=True)
class Catalogue:
    """Recordings, once each and in order of path, and the labels of their species.

    `failures` has a message for each file of labels that could not be read, and `remarks` one for
    each kind of value that counts as unknown.
    """

    recordings: tuple[Recording, ...]
    labels: tuple[Label, ...]
    failures: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
