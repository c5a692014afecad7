"""All detections of a survey as columns in memory, so that any view of a million takes milliseconds.

They are derived from the store and kept in a file beside it. Only recordings that changed are read again.
"""

import calendar
import datetime as dt
import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import earbird
from earbird.analysis.gate import Fate
from earbird.analysis.whereabouts import Whereabouts
from earbird.circumstances import UNKNOWN
from earbird.labels import Classes, Label
from earbird.models.pooling import Doubles, logit
from earbird.priors.prior import CLEAR, is_unusual
from earbird.progress import Listener
from earbird.review.effort import Effort, effort_of, local_start
from earbird.review.identity import key_of
from earbird.storage import write_atomically
from earbird.survey.passages import Stored
from earbird.survey.places import Placed, stored_prior, with_circumstances
from earbird.survey.selection import FOUND, Selection
from earbird.survey.settings import Settings
from earbird.survey.store import Store, open_store

type Rows = NDArray[np.intp]

IMPORTED = "imported"

# Review reaches under the model's thresholds, so that a species' own threshold may lie lower.
LEAST_SCORE = 0.1
# A missed voice costs more than a lost clip, so this is far under any threshold for a detection.
VOICE_SCORE = 0.03

_CACHE = ".index.npz"
_ROW = np.dtype([*FOUND.descr, ("file", "i8"), ("from_voice", "f4"), ("gated", "?")])


@dataclass(frozen=True, eq=False)
class Index:
    """Birds and other animals from the score `least` up, in order of file and time.

    `columns` are those of `FOUND`, the position in `files`, the samples between the window and the nearest
    voice, and whether the gate doubts it. A window that only its audio score puts here has the log-odds
    minus infinity.
    """

    settings: Settings
    classes: Classes
    labels: tuple[Label, ...]
    least: float
    files: list[Placed]
    effort: Effort
    columns: dict[str, NDArray[Any]]
    keys: NDArray[np.uint64]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def prepared(self) -> Index:
        """With all that is slow worked out, so that no view waits for it."""
        _ = self.claims, self.audio_claims, self.occasions, self.starts_s, self.file_keys
        return self

    @cached_property
    def claims(self) -> Doubles:
        """The log-odds that thresholds go by: a clear call is not lowered by its context or prior."""
        score, audio = self["log_odds"], self["audio_log_odds"]
        return np.where(audio >= CLEAR, np.maximum(score, audio), score)

    @cached_property
    def audio_claims(self) -> Doubles:
        """The log-odds by the window's own sound: no context and no prior, but the gate's word counts."""
        return np.where(self["gated"], -np.inf, self["audio_log_odds"])

    @cached_property
    def positions(self) -> NDArray[np.int64]:
        """On the line of all recordings, and so in order."""
        return np.asarray(self.effort.origins[self["file"]] + self["start"])

    @cached_property
    def stretches(self) -> Rows:
        return self.effort.stretches["start"].searchsorted(self.positions, "right") - 1

    @cached_property
    def occasions(self) -> Rows:
        """A number for each species, site and day, in that order."""
        return np.unique(self["label"] << 32 | self.effort.visits[self.stretches], return_inverse=True)[1]

    @cached_property
    def starts_s(self) -> Doubles:
        """Of each recording, on its local clock. One without a time starts with its day."""
        starts = [local_start(known) or known.date or dt.date.min for _, known in self.files]
        return np.array([calendar.timegm(each.timetuple()) for each in starts], float)

    @cached_property
    def file_keys(self) -> dict[str, int]:
        return {key_of(file): at for at, (file, _) in enumerate(self.files) if file.stop}

    @cached_property
    def file_paths(self) -> dict[str, int]:
        return {file.path: at for at, (file, _) in enumerate(self.files) if file.stop}

    @cached_property
    def label_numbers(self) -> dict[str, int]:
        return {label.id: at for at, label in reversed(list(enumerate(self.labels)))}

    @cached_property
    def wild(self) -> NDArray[np.bool_]:
        return _is_wild(self.labels)

    @property
    def hears_voices(self) -> bool:
        """Whether the stored scores can be trusted to show speech. A filter may have taken it out."""
        band = self.settings.low_hz <= 300 and self.settings.high_hz >= 3400
        return band and self.settings.identity != IMPORTED and any(x.kind == "human" for x in self.labels)

    def milliseconds(self, samples: Any) -> Any:
        return (2000 * samples + self.settings.rate_hz) // (2 * self.settings.rate_hz)

    def in_window(self, file: int, start_ms: int, end_ms: int) -> list[int]:
        """The rows of one window."""
        origin, rate_hz = self.effort.origins[file], self.settings.rate_hz
        reach = [origin + (start_ms + side) * rate_hz // 1000 for side in (-1, 2)]
        return [
            row
            for row in range(*self.positions.searchsorted(reach).tolist())
            if self["file"][row] == file
            and self.milliseconds(int(self["start"][row])) == start_ms
            and self.milliseconds(int(self["stop"][row])) == end_ms
        ]


def read_index(
    folder: Path,
    told: Whereabouts,
    language: str | None,
    least: float,
    listener: Listener,
    last: Index | None,
) -> Index:
    """`last` itself if nothing has changed."""
    with open_store(folder) as store:
        settings, classes = store.settings(), store.classes()
        least = max(min(least, *classes.thresholds), settings.floor)
        files = with_circumstances(store, store.files(), told)
        keys = _keys(files, (earbird.__version__, settings, least, classes.labels, classes.thresholds), store)
        if last and np.array_equal(keys, last.keys):
            return last
        old_keys, old = (last.keys, last.columns) if last else _cached(folder / _CACHE)
        now_at = {key: at for at, key in enumerate(keys.tolist())}
        moved = np.array([now_at.pop(key, -1) for key in old_keys.tolist()], np.int64)[old["file"]]
        finder, prior = _Finder(classes, settings, least, listener), stored_prior(folder, store)
        parts = [np.empty(0, _ROW)]
        for done, at in enumerate(now_at.values()):
            listener.advance("Reading the survey", done / len(now_at), f"{done} of {len(now_at)} files")
            if units := list(store.units(files[at][0])):
                parts.append(finder.rows(units, prior.shifts(UNKNOWN if settings.raw else files[at][1]), at))
        gated = store.gated()
    new, kept, old = np.concatenate(parts), moved >= 0, old | {"file": moved}
    order = np.argsort(np.concatenate([moved[kept], new["file"]]), kind="stable")
    columns = {name: np.concatenate([old[name][kept], new[name]])[order] for name in old}
    # During a scan, the file is not worth writing every few seconds.
    if now_at and (not last or all(file.done or file.error for file, _ in files)):
        with suppress(OSError), write_atomically(folder / _CACHE) as cache:  # the folder may be read-only
            np.savez(cache, keys, *(columns[name] for name in _ROW.names or ()))
    effort = effort_of(files, gated, rate_hz=settings.rate_hz)
    return Index(settings, classes, classes.in_language(language), least, files, effort, columns, keys)


def _keys(files: Sequence[Placed], general: object, store: Store) -> NDArray[np.uint64]:
    """For each file, a hash of all that decides its rows."""
    salt = hashlib.sha256(ascii((general, VOICE_SCORE, store.prior(), store.has_ranges())).encode()).digest()
    texts = (ascii((*vars(file).values(), *vars(known).values())).encode() for file, known in files)
    return np.frombuffer(b"".join(hashlib.sha256(salt + text).digest()[:8] for text in texts), np.uint64)


def _cached(path: Path) -> tuple[NDArray[np.uint64], dict[str, NDArray[Any]]]:
    names = _ROW.names or ()
    try:
        with path.open("rb") as file, np.load(file) as cache:
            keys, *columns = cache.values()
            return keys, dict(zip(names, columns, strict=True))
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return np.empty(0, np.uint64), {name: np.empty(0, _ROW[name]) for name in names}


class _Finder:
    def __init__(self, classes: Classes, settings: Settings, least: float, listener: Listener) -> None:
        self._selection = Selection(classes, listener, raw=settings.raw, min_conf=least)
        kinds = np.array([label.kind for label in classes.labels])
        self._birds, self._humans, self._wild = kinds == "bird", kinds == "human", _is_wild(classes.labels)
        self._settings, self._least, self._voice = settings, logit(least), logit(VOICE_SCORE)

    def rows(self, units: list[Stored], prior: Doubles, file: int) -> NDArray[Any]:
        found = np.concatenate(
            [np.empty(0, FOUND), *self._selection.detections(units, self._settings, prior)]
        )
        stored = Stored.joined(units)
        found = np.concatenate([found[self._wild[found["label"]]], self._by_audio(stored, found, prior)])
        found, rows = found[np.argsort(found["start"], kind="stable")], np.empty(len(found), _ROW)
        rows[list(FOUND.names or ())], rows["file"] = found, file
        rows["gated"] = self._is_gated(stored, found["start"], found["label"])
        spoken = self._humans[stored.scores["label"]] & (stored.scores["log_odds"] >= self._voice)
        rows["from_voice"] = _distances(found, stored.pieces[stored.scores["piece"][spoken]])
        return rows

    def _is_gated(self, stored: Stored, starts: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        no_bird = stored.pieces["start"][stored.fates == Fate.NO_BIRD]
        return np.asarray(self._birds[labels] & np.isin(starts, no_bird))

    def _by_audio(self, stored: Stored, found: NDArray[Any], prior: Doubles) -> NDArray[Any]:
        """The windows that context or prior pushed out. Histories must still count them."""
        if self._settings.raw:
            return found[:0]
        scores = stored.scores[stored.scores["log_odds"] >= self._least]
        label, windows = scores["label"], stored.pieces[scores["piece"]]
        kept = self._wild[label] & ~self._is_gated(stored, windows["start"], label)
        kept &= ~np.isin(windows["start"] * len(prior) + label, found["start"] * len(prior) + found["label"])
        more = np.empty(np.count_nonzero(kept), FOUND)
        more["start"], more["stop"], more["label"] = (
            windows["start"][kept],
            windows["stop"][kept],
            label[kept],
        )
        more["log_odds"], more["audio_log_odds"] = -np.inf, scores["log_odds"][kept]
        more["unusual"] = is_unusual(prior[more["label"]])
        return more


def _is_wild(labels: Sequence[Label]) -> NDArray[np.bool_]:
    return np.array([label.is_wild for label in labels], bool)


def _distances(windows: NDArray[Any], others: NDArray[Any]) -> Doubles:
    """From each window to the nearest of the others, or 0 if they touch."""
    others = others[np.argsort(others["start"])]
    after = others["start"].searchsorted(windows["start"])
    ahead = np.concatenate([others["start"], [np.inf]])[after] - windows["stop"]
    behind = windows["start"] - np.concatenate([[-np.inf], np.maximum.accumulate(others["stop"])])[after]
    return np.asarray(np.minimum(ahead, behind).clip(0))
