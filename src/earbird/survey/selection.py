"""From a recording's stored scores to its detections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.context import REACH_S, Cells, within_reach
from earbird.analysis.gate import DOUBTED, Fate
from earbird.analysis.model import check_min_conf
from earbird.analysis.whereabouts import Where
from earbird.cutters.pieces import Flags
from earbird.errors import UsageError
from earbird.labels import Classes, LabelIndex
from earbird.models.pooling import Doubles, logit, sigmoid
from earbird.priors.prior import CLEAR, is_unusual, weigh
from earbird.progress import Listener
from earbird.survey.passages import Stored, passages
from earbird.survey.settings import Settings

FOUND = np.dtype(
    [
        ("start", "i8"),
        ("stop", "i8"),
        ("label", "i8"),
        ("log_odds", "f8"),
        ("audio_log_odds", "f8"),
        ("unusual", "?"),
    ]
)
_ROWS_AT_ONCE = 50_000


class Choices(TypedDict, total=False):
    min_conf: float | None
    thresholds: Mapping[str, float] | None
    species: Sequence[str] | None
    sensitivity: float
    top: int | None
    merge: bool
    noises: bool
    language: str | None


class Options(Choices, Where, total=False):
    """All that shapes a survey's tables."""


def split_options(options: Options) -> tuple[Choices, Where]:
    choices: Any = {name: value for name, value in options.items() if name in Choices.__annotations__}
    where: Any = {name: value for name, value in options.items() if name not in choices}
    return choices, where


def least_log_odds(
    classes: Classes, min_conf: float | None, thresholds: Mapping[str, float] | None, listener: Listener
) -> Doubles:
    """For each class: its own threshold if one is given, else `min_conf`, else the model's."""
    least = np.array(classes.thresholds if min_conf is None else [min_conf] * len(classes.labels), float)
    if thresholds:
        classes.select(list(thresholds), classes.labels, listener)
        index = LabelIndex(classes.labels)
        for name, threshold in thresholds.items():
            check_min_conf(threshold)
            if (at := index.find(name)) is not None:
                least[at] = threshold
    return logit(least)


class Selection:
    """`shift` is what the sensitivity adds to log-odds, as in BirdNET-Analyzer 2."""

    def __init__(
        self, classes: Classes, listener: Listener, *, raw: bool, **choices: Unpack[Choices]
    ) -> None:
        check_min_conf(min_conf := choices.get("min_conf"))
        if not 0.5 <= (sensitivity := choices.get("sensitivity", 1.0)) <= 1.5:
            raise UsageError(f"the sensitivity is {sensitivity}, not from 0.5 to 1.5")
        self._top, self._merge = choices.get("top"), choices.get("merge", False)
        if self._top is not None and self._top < 1:
            raise UsageError(f"top is {self._top}, not a whole number from 1 up")
        self.labels = classes.in_language(choices.get("language"))
        self.shift = 10 * (sensitivity - 1)
        self._birds = np.array([label.kind == "bird" for label in self.labels])
        self._thresholds = logit(classes.thresholds)
        listed = classes.select(choices.get("species"), self.labels, listener)
        self._least = np.full(len(self.labels), np.inf)
        least = least_log_odds(classes, min_conf, choices.get("thresholds"), listener)
        self._least[listed] = least[listed] - self.shift
        if not (raw or choices.get("noises") or choices.get("species") is not None):
            self._least[[not label.is_wild for label in self.labels]] = np.inf
        # Rounded, so that a threshold of 0.01 does not come back as a little less.
        self.least_score = float(f"{sigmoid(self._least.min()):.12g}")

    def detections(
        self, units: Iterable[Stored], settings: Settings, prior: Doubles
    ) -> Iterator[NDArray[Any]]:
        """In order of time, the best of a piece first, in parts of a bounded size.

        `prior` has what the recording's circumstances add to each class's log-odds.
        """
        parts = (
            self._listed(stored, *self._judged(stored, own, settings, prior), prior)
            for stored, own in passages(units, reach=0 if settings.raw else round(REACH_S * settings.rate_hz))
        )
        for part in [_merged(np.concatenate([np.empty(0, FOUND), *parts]))] if self._merge else parts:
            yield from (part[at : at + _ROWS_AT_ONCE] for at in range(0, len(part), _ROWS_AT_ONCE))

    def _judged(
        self, stored: Stored, own: slice, settings: Settings, prior: Doubles
    ) -> tuple[NDArray[Any], NDArray[Any], Doubles, Doubles]:
        """The piece, the class, the log-odds and the audio's log-odds of each detection in `own`."""
        piece, label, audio = (stored.scores[name] for name in ("piece", "label", "log_odds"))
        if settings.raw:
            kept = (audio >= self._least[label]) & (piece >= own.start) & (piece < own.stop)
            return piece[kept], label[kept], audio[kept].astype(float), audio[kept].astype(float)
        # Context takes no score past the best of its class, so few classes need a look.
        hopeful = audio + np.where(audio >= CLEAR, prior[label].clip(0), prior[label]) >= self._least[label]
        if not hopeful.any():
            return piece[:0], label[:0], np.empty(0), np.empty(0)
        floor, classes = logit(settings.floor), np.unique(label[hopeful])
        needed = self._least[classes] - max(floor, -1e9) - prior[classes].clip(max=0)
        cells, audio = _cells(stored, classes, needed, settings.rate_hz)
        piece, label, fates = cells.piece, classes[cells.column], stored.fates[cells.piece]
        heard = _believed(audio, (fates == Fate.NO_BIRD) & self._birds[label], cells)
        shifts = cells.shifts(heard)
        scores = weigh(np.maximum(heard, floor) + shifts, heard, prior[label], self._thresholds[label])
        # A window whose own score was too low to store is listed only on its context's word.
        kept = np.isfinite(heard) | ((shifts > 0) & (fates <= Fate.NO_BIRD))
        kept &= np.where(heard >= CLEAR, np.maximum(scores, heard), scores) >= self._least[label]
        kept &= (piece >= own.start) & (piece < own.stop)
        return piece[kept], label[kept], scores[kept], audio[kept]

    def _listed(
        self,
        stored: Stored,
        piece: NDArray[Any],
        label: NDArray[Any],
        log_odds: Doubles,
        audio: Doubles,
        prior: Doubles,
    ) -> NDArray[Any]:
        order = np.lexsort((-audio, -log_odds, piece, stored.pieces["start"][piece]))
        if self._top:
            positions = np.arange(len(order))
            firsts = np.maximum.accumulate(np.where(np.diff(piece[order], prepend=-1), positions, 0))
            order = order[positions - firsts < self._top]
        found = np.empty(len(order), FOUND)
        found["start"], found["stop"] = (
            stored.pieces["start"][piece[order]],
            stored.pieces["stop"][piece[order]],
        )
        found["label"], found["unusual"] = label[order], is_unusual(prior[label[order]])
        found["log_odds"], found["audio_log_odds"] = log_odds[order], audio[order]
        return found


def _cells(stored: Stored, classes: NDArray[Any], needed: Doubles, rate_hz: int) -> tuple[Cells, Doubles]:
    """Those of these classes that could be detections, and their audio's log-odds."""
    scores = stored.scores[np.isin(stored.scores["label"], classes, kind="table")]
    scored, column = np.zeros((len(stored.pieces), len(classes)), bool), classes.searchsorted(scores["label"])
    scored[scores["piece"], column] = True
    cells = Cells(within_reach(scored, stored.pieces, needed), stored.pieces, rate_hz=rate_hz)
    audio = np.full(len(cells.piece), -np.inf)
    audio[cells.places(column, scores["piece"])] = scores["log_odds"]
    return cells, audio


def _believed(log_odds: Doubles, doubted: Flags, cells: Cells) -> Doubles:
    """Where the gate hears no bird, one counts only as far as the windows that it passed bear it out."""
    if not doubted.any():
        return log_odds
    around = cells.remembered(np.where(doubted, -np.inf, log_odds))
    return np.where(doubted, np.minimum(log_odds, around.clip(DOUBTED)), log_odds)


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
    for name in ("stop", "log_odds", "audio_log_odds"):
        merged[name] = np.maximum.reduceat(found[name], firsts)
    return merged[np.lexsort((-merged["log_odds"], merged["start"]))]
