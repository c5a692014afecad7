"""What a model's classes are called, and how typed names are matched to them."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from earbird.errors import UsageError
from earbird.progress import Listener


@dataclass(frozen=True)
class Label:
    """One class. A species' id is its scientific name; its `code` is what BirdCLEF or eBird calls it."""

    id: str
    common_name: str = ""
    kind: Literal["bird", "animal", "human", "noise"] = "bird"
    code: str = ""


def name_key(name: str) -> str:
    """What all spellings of a name share, whatever their case, spacing, underscores or apostrophes."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(plain.replace("_", " ").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


class LabelIndex:
    """Finds a class by its scientific name, its common name, its code or BirdNET's `Scientific_Common`."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._positions = {name_key(label.code): at for at, label in enumerate(labels)}
        self._positions |= {name_key(label.common_name): at for at, label in enumerate(labels)}
        self._positions |= {name_key(label.id): at for at, label in enumerate(labels)}
        self._positions.pop("", None)

    def find(self, name: str) -> int | None:
        """The position of the class that has this name, if any has."""
        spellings = [name, *name.split("_", 1)] if " " in name.partition("_")[0] else [name]
        return next(
            (self._positions[key] for key in map(name_key, spellings) if key in self._positions), None
        )

    def match(self, label: Label) -> int | None:
        """The position of the same species, which may go by its code alone on either side."""
        return self.find(label.code) if (at := self.find(label.id)) is None else at

    def find_all(self, names: Sequence[str]) -> list[int]:
        """The positions of those of the names that are classes, in order and once each."""
        return sorted({at for at in map(self.find, names) if at is not None})


@dataclass(frozen=True)
class Classes:
    """All that a model can name. `names` has each further language's common names, one a line."""

    model: str
    labels: tuple[Label, ...]
    thresholds: tuple[float, ...]
    names: Mapping[str, str]

    def in_language(self, language: str | None) -> tuple[Label, ...]:
        """A class that has no name in the language keeps its usual one."""
        if language is None:
            return self.labels
        code = language.casefold().replace("-", "_")
        if code == "en":
            return self.labels
        if code not in self.names:
            known = " ".join(sorted({"en", *self.names}))
            raise UsageError(
                f"{self.model} has no common names in the language {language!r}. It has: {known}"
            )
        named = zip(self.labels, self.names[code].split("\n"), strict=True)
        return tuple(Label(each.id, name or each.common_name, each.kind, each.code) for each, name in named)

    def select(self, names: Sequence[str] | None, shown: Sequence[Label], listener: Listener) -> list[int]:
        """The positions of a list's species, which may go by their usual names or by those `shown`."""
        if names is None:
            return list(range(len(self.labels)))
        names = [names] if isinstance(names, str) else names
        index = LabelIndex(self.labels if shown is self.labels else [*self.labels, *shown])
        if not (classes := sorted({at % len(shown) for at in index.find_all(names)})):
            raise UsageError(
                f"{self.model} knows none of the listed species. `earbird models info` shows its own"
            )
        if unknown := [name for name in names if index.find(name) is None]:
            listener.notice(f"{self.model} does not know these listed species: {', '.join(unknown)}")
        return classes
