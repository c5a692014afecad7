"""What the names and values in every kind of catalogue mean."""

import re
from typing import Literal

from earbird.labels import Kind, name_key

type Split = Literal["", "train", "validation", "test"]

SPLITS: dict[str, Split] = {
    "": "",
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# How R, pandas and people write an empty cell.
_NOTHING = {"", "-", "?", "#n/a", "n/a", "na", "nan", "none", "null"}
_NOBODY = {"anonymous", "unknown"}
_NO_BIRD = {"background", "negative", "negatives", "no bird", "no birds", "nocall", "noise", "silence"}
_ANIMALS = (
    "animal amphibia amphibian bat cricket frog grasshopper insect insecta mammal mammalia reptilia toad"
)
_KINDS: dict[str, Kind] = {"bird": "bird", "aves": "bird", "human": "human", "noise": "noise"}
_KINDS |= dict.fromkeys([*_ANIMALS.split(), "land mammal", "other animal"], "animal")


def tidy(text: str) -> str:
    """The text with single spaces, or "" if it stands for no value."""
    return "" if text.strip().casefold() in _NOTHING else " ".join(text.split())


def is_empty(text: str) -> bool:
    """Whether nothing was meant. A question mark means a value that its writer did not know."""
    return text != "?" and text.casefold() in _NOTHING


def recordist_in(text: str) -> str:
    return "" if text.strip().casefold() in _NOBODY else tidy(text)


def kind_in(text: str) -> Kind | None:
    """From earbird's own word for it, a group such as `frogs`, or a class such as `Amphibia`."""
    return _KINDS.get(key := name_key(text)) or _KINDS.get(key.removesuffix("s"))


def means_no_bird(name: str) -> bool:
    return name_key(name.replace("-", " ")) in _NO_BIRD


def looks_scientific(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Z][a-z]+ [a-z]+", name))


def split_name(text: str) -> tuple[str, str]:
    """The id and common name in `Parus major`, `Parus_major` or BirdNET's `Parus major_Great Tit`."""
    name, _, common_name = text.partition("_")
    if len(name.split()) < 2:
        name, common_name = text.replace("_", " "), ""
    return " ".join(name.split()), common_name.strip()
