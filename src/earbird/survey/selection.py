"""From a recording's stored scores to its detections."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.model import check_min_conf
from earbird.errors import UsageError
from earbird.labels import Classes
from earbird.models.pooling import logit, sigmoid
from earbird.progress import Listener

FOUND = np.dtype([("start", "i8"), ("stop", "i8"), ("label", "i8"), ("audio_log_odds", "f8")])
_ROWS_AT_ONCE = 50_000


class Choices(TypedDict, total=False):
    min_conf: float | None
    species: Sequence[str] | None
    sensitivity: float
    top: int | None
    merge: bool
    language: str | None


class Selection:
    """`shift` is what the sensitivity adds to log-odds, as in BirdNET-Analyzer 2."""

    def __init__(self, classes: Classes, listener: Listener, **choices: Unpack[Choices]) -> None:
        if unknown := choices.keys() - Choices.__annotations__:
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        check_min_conf(min_conf := choices.get("min_conf"))
        if not 0.5 <= (sensitivity := choices.get("sensitivity", 1.0)) <= 1.5:
            raise UsageError(f"the sensitivity is {sensitivity}, not from 0.5 to 1.5")
        self._top, self._merge = choices.get("top"), choices.get("merge", False)
        if self._top is not None and self._top < 1:
            raise UsageError(f"top is {self._top}, not a whole number from 1 up")
        self.labels = classes.in_language(choices.get("language"))
        self.shift = 10 * (sensitivity - 1)
        listed = classes.select(choices.get("species"), self.labels, listener)
        thresholds = np.take(classes.thresholds, listed) if min_conf is None else min_conf
        self._least = np.full(len(self.labels), np.inf)
        self._least[listed] = logit(thresholds) - self.shift
        # Rounded, so that a threshold of 0.01 does not come back as a little less.
        self.least_score = float(f"{sigmoid(self._least.min()):.12g}")

    def detections(self, units: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Iterator[NDArray[Any]]:
        """In order of time, the best of a piece first, in parts of a bounded size."""
        parts = (self._of_unit(pieces, scores) for pieces, scores in units)
        gathered, rows = [], 0
        for part in [_merged(np.concatenate([np.empty(0, FOUND), *parts]))] if self._merge else parts:
            gathered.append(part)
            if (rows := rows + len(part)) >= _ROWS_AT_ONCE:
                yield from np.array_split(np.concatenate(gathered), rows // _ROWS_AT_ONCE)
                gathered, rows = [], 0
        if rows:
            yield gathered[0] if len(gathered) == 1 else np.concatenate(gathered)

    def _of_unit(self, pieces: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
        scores = scores[scores["log_odds"] >= self._least[scores["label"]]]
        scores = scores[np.lexsort((-scores["log_odds"], scores["piece"], pieces["start"][scores["piece"]]))]
        if self._top:
            positions = np.arange(len(scores))
            firsts = np.maximum.accumulate(np.where(np.diff(scores["piece"], prepend=-1), positions, 0))
            scores = scores[positions - firsts < self._top]
        found = np.empty(len(scores), FOUND)
        found[["start", "stop"]] = pieces[scores["piece"]]
        found["label"], found["audio_log_odds"] = scores["label"], scores["log_odds"]
        return found


def _merged(found: NDArray[Any]) -> NDArray[Any]:
    """A species' detections that touch or overlap become one, with the best of their scores."""
    if not len(found):
        return found
    found = found[np.lexsort((found["start"], found["label"]))]
    # Each species gets a stretch of its own on one time line, so that one pass serves them all.
    origins = found["label"] * (found["stop"].max() + 1)
    reach = np.maximum.accumulate(origins + found["stop"])
    firsts = np.flatnonzero(np.r_[True, (origins + found["start"])[1:] > reach[:-1]])
    merged = found[firsts]
    for name in ("stop", "audio_log_odds"):
        merged[name] = np.maximum.reduceat(found[name], firsts)
    return merged[np.lexsort((-merged["audio_log_odds"], merged["start"]))]
