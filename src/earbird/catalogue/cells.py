"""What the names and values in every kind of catalogue mean."""

from typing import Literal, TypeAlias

Split: TypeAlias = Literal["", "train", "validation", "test"]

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


def tidy(text: str) -> str:
    """The text with single spaces, or "" if it stands for no value."""
    return "" if text.strip().casefold() in _NOTHING else " ".join(text.split())


def is_empty(text: str) -> bool:
    """Whether nothing was meant. A question mark means a value that its writer did not know."""
    return text != "?" and text.casefold() in _NOTHING


def recordist_in(text: str) -> str:
    return "" if text.strip().casefold() in _NOBODY else tidy(text)


def split_name(text: str) -> tuple[str, str]:
    """The id and common name in `Parus major`, `Parus_major` or BirdNET's `Parus major_Great Tit`."""
    name, _, common_name = text.partition("_")
    if " " not in name.strip():
        name, common_name = text.replace("_", " "), ""
    return " ".join(name.split()), common_name.strip()
