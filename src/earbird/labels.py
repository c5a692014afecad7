"""What a model's classes are called, and how typed names are matched to them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from earbird.errors import UsageError
from earbird.progress import Listener

type Kind = Literal["bird", "animal", "human", "noise"]
# What a survey is for, unlike people and noises.
WILD_KINDS = ("bird", "animal")

_BULLET = re.compile(r"^\s*(\d+[.)]|[-*•])\s+")
_PARTS = re.compile(r'[,;\t|()"#]| [-\u2013\u2014] ')
# A search among ten thousand classes takes a moment for each name.
_MOST_ADVISED = 25


@dataclass(frozen=True)
class Label:
    """One class. A species' id is its scientific name; its `code` is what BirdCLEF or eBird calls it."""

    id: str
    common_name: str = ""
    kind: Kind = "bird"
    code: str = ""

    @property
    def is_wild(self) -> bool:
        return self.kind in WILD_KINDS


def name_key(name: str) -> str:
    """What all spellings of a name share, whatever their case, spacing, underscores or apostrophes."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(plain.replace("_", " ").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


class LabelIndex:
    """Finds a class by its scientific name, its common name, its code or BirdNET's `Scientific_Common`."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self._positions = {name_key(label.code): at for at, label in enumerate(labels)}
        self._positions |= {name_key(label.common_name): at for at, label in enumerate(labels)}
        self._positions |= {name_key(label.id): at for at, label in enumerate(labels)}
        self._positions.pop("", None)

    def find(self, name: str) -> int | None:
        """The position of the class that has this name, if any has.

        It may be a line of a list, such as `3. Great Tit (Parus major)`, if that names just one class.
        """
        if (at := self._find_whole(name)) is not None:
            return at
        parts = [part for part in _PARTS.split(_BULLET.sub("", name)) if re.search(r"[^\W\d]", part)]
        found = {at for at in map(self._find_whole, parts) if at is not None}
        return min(found) if len(parts) <= 2 and len({self._labels[at].id for at in found}) == 1 else None

    def match(self, label: Label) -> int | None:
        """The position of the same species. It may go by its code alone on either side, or be renamed."""
        # A third word, as in a subspecies or "Parus major song", is narrower than its common name.
        common = self._by_common_name.get(_letters(label.common_name)) if label.id.count(" ") < 2 else None
        found = (self._find_whole(label.id), self._positions.get(name_key(label.code)), common)
        return next((at for at in found if at is not None), None)

    def nearest(self, name: str, count: int = 3) -> list[str]:
        """The classes' names that are most like this one, best first, if any are near."""
        from difflib import get_close_matches

        typed = [name_key(part) for part in _spellings(name[:200])]
        close = [key for part in typed for key in get_close_matches(part, self._names, count, cutoff=0.8)]
        # A species that moves to another genus keeps its epithet, but for the ending of its gender.
        stems = {_epithet(part) for part in typed} - {""}
        moved = [name_key(label.id) for label in self._labels if _epithet(name_key(label.id)) in stems]
        close += get_close_matches(" ".join(typed[-2:][0].split()[:2]), moved, count, cutoff=0)
        return list(dict.fromkeys(self._names[key] for key in close))[:count]

    def with_nearest(self, names: Sequence[str]) -> str:
        """Names that are no classes, for a message: `Astur gentilis (nearest: Accipiter gentilis), ...`."""
        near = (self.nearest(name) if at < _MOST_ADVISED else [] for at, name in enumerate(names))
        return ", ".join(
            f"{name} (nearest: {', '.join(others)})" if others else name
            for name, others in zip(names, near, strict=True)
        )

    def _find_whole(self, name: str) -> int | None:
        spellings = _spellings(name)
        for key in map(name_key, spellings):
            if key in self._positions:
                return self._positions[key]
        return self._by_common_name.get(_letters(spellings[-1]))

    @cached_property
    def _by_common_name(self) -> dict[str, int | None]:
        """None for a name that two species share."""
        found: dict[str, int | None] = {"": None}
        for at, label in enumerate(self._labels):
            first = found.setdefault(key := _letters(label.common_name), at)
            if first is not None and self._labels[first].id != label.id:
                found[key] = None
        return found

    @cached_property
    def _names(self) -> dict[str, str]:
        return {name_key(name): name for each in self._labels for name in (each.common_name, each.id) if name}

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
        unknown = [name for name in dict.fromkeys(names) if index.find(name) is None]
        if not (classes := sorted({at % len(shown) for at in index.find_all(names)})):
            examples = f", such as {index.with_nearest(unknown[:3])}" if unknown else ""
            raise UsageError(
                f"{self.model} knows none of the listed species{examples}. "
                "`earbird models info` shows its own"
            )
        if unknown:
            listener.notice(f"{self.model} does not know these listed species: {index.with_nearest(unknown)}")
        return classes


def _spellings(name: str) -> list[str]:
    """The name, and then both halves if it is `Scientific_Common`."""
    first, underscore, rest = name.partition("_")
    return [name, first, rest] if underscore and len(first.split()) > 1 else [name]


def _letters(common_name: str) -> str:
    """What the checklists' spellings of a common name share, as of Grey Plover and Gray-Plover."""
    plain = unicodedata.normalize("NFKD", common_name.casefold())
    return re.sub(r"[-\s_'\u2010-\u2019\u0300-\u036f]", "", plain).replace("grey", "gray")


def _epithet(key: str) -> str:
    return re.sub(r"(us|um|is|a|e|ii?)$", "", "".join(key.split()[1:2]))
