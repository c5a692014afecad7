"""What a check of a catalogue finds."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

# In the order of the report. The first four spoil a training, and the others weaken it.
TITLES = {
    "unreadable": "Files that cannot be read",
    "leak": "The same audio in two splits",
    "conflict": "The same audio under two labels",
    "unlearnable": "Nothing to learn from",
    "doubted": "Labels that the model doubts",
    "thin": "Classes with few recordings",
    "one_recordist": "Species with one recordist",
    "spelling": "Names that may be misspelt or renamed",
    "copy": "The same audio twice",
    "damaged": "Files that are damaged or silent",
    "late": "Labels after the end of their recording",
    "remark": "Remarks on the tables",
}
_SERIOUS = ("unreadable", "leak", "conflict", "unlearnable")


@dataclass(frozen=True)
class Finding:
    """`kind` is a key of TITLES. A `serious` finding should be put right before training."""

    kind: str
    serious: bool
    message: str
    files: tuple[str, ...]
    species: tuple[str, ...]


def finding(kind: str, message: str, files: Iterable[Path] = (), species: Iterable[str] = ()) -> Finding:
    return Finding(kind, kind in _SERIOUS, message, tuple(map(str, files)), tuple(species))


@dataclass(frozen=True)
class DataCheck:
    """`model` judged the labels of `judged` recordings, and is "" if none was asked."""

    recordings: int
    classes: int
    duration_s: float
    model: str
    judged: int
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return not any(each.serious for each in self.findings)

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}
