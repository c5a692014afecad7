"""Recorders overhear people, and their files' names can tell where they stood."""

import re
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from earbird.review.index import IMPORTED, Rows
from earbird.review.session import Reviewed

# As Frontier Labs' recorders write it: `[-27.3866 152.8761]` or `_-27.3866+152.8761`.
_POSITION = re.compile(r"[ _]*\[?[-+]?\d{1,2}\.\d{3,}[ ,_]*[-+]?\d{1,3}\.\d{3,}\]?")


def free_of_voices(reviewed: Reviewed, rows: Rows | list[int], *, pad_s: float = 0.0) -> NDArray[np.bool_]:
    """Whether each clip keeps clear of windows with a voice, by score or verdict, and their neighbours."""
    index, rate_hz = reviewed.index, reviewed.index.settings.rate_hz
    start, stop, file = (index[name][rows] for name in ("start", "stop", "file"))
    # A recording's last window is shorter than its neighbour.
    reach = max((index["stop"] - index["start"]).max(initial=0), 1) + pad_s * rate_hz
    free = index["from_voice"][rows] >= reach
    humans = {label.id for label in index.labels if label.kind == "human"}
    for own, verdict in reviewed.verdicts:
        if verdict.instead in humans or verdict.instead.casefold().startswith(("human", "homo sapiens")):
            first, last = (ms * rate_hz / 1000 for ms in (verdict.start_ms, verdict.end_ms))
            free &= (file != own) | (np.maximum(first - stop, start - last) >= reach)
    return np.asarray(free)


def deaf_to_voices(reviewed: Reviewed) -> str:
    """Why the survey cannot tell where people speak, or ""."""
    index = reviewed.index
    if index.hears_voices:
        return ""
    if index.settings.identity == IMPORTED:
        return "Imported results cannot tell where people speak"
    if any(label.kind == "human" for label in index.labels):
        return "A scan that filters out the band of speech cannot tell where people speak"
    return f"The model {index.settings.model} cannot tell where people speak"


def shareable(name: str) -> str:
    return _POSITION.sub("", name)


def shareable_name(path: str) -> str:
    """A recording's name and its folder's, which tell cards apart."""
    return shareable("/".join(PurePath(path).parts[1:][-2:]))
