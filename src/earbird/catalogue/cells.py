"""What the names and values in every kind of catalogue mean."""

import re

from earbird.catalogue.recordings import Split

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
_LOWEST_M, _HIGHEST_M = -500, 9000


def tidy(text: str) -> str:
    """The text with single spaces, or "" if it stands for no value."""
    return "" if text.strip().casefold() in _NOTHING else " ".join(text.split())


def recordist_in(text: str) -> str:
    return "" if text.strip().casefold() in _NOBODY else tidy(text)


def split_name(text: str) -> tuple[str, str]:
    """The id and common name in `Parus major`, `Parus_major` or BirdNET's `Parus major_Great Tit`."""
    name, _, common_name = text.partition("_")
    if " " not in name.strip():
        name, common_name = text.replace("_", " "), ""
    return " ".join(name.split()), common_name.strip()


def metres_in(text: str) -> float:
    """An elevation such as `1200`, `1200,5` or `1 200 m`. Raises ValueError with what is wrong."""
    number = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text.casefold().removesuffix("m").strip())
    if re.fullmatch(r"[1-9][.,]\d{3}", number):
        raise ValueError("may or may not mean thousands")
    if not re.fullmatch(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", number):
        raise ValueError("is not a number of metres")
    if not _LOWEST_M <= (metres := float(number.replace(",", "."))) <= _HIGHEST_M:
        raise ValueError(f"is not from {_LOWEST_M} to {_HIGHEST_M} m")
    return metres
