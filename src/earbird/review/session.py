"""A survey together with its verdicts."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.model import check_min_conf
from earbird.analysis.whereabouts import Where, Whereabouts
from earbird.errors import UsageError
from earbird.labels import LabelIndex
from earbird.progress import QUIET, Listener
from earbird.review.identity import check_in_place
from earbird.review.index import LEAST_SCORE, Index, read_index
from earbird.review.verdicts import VERDICTS, Answer, Verdict, Verdicts
from earbird.storage import StrPath
from earbird.survey.formats import DETECTIONS, FILES
from earbird.survey.store import DATABASE

ANSWERS: tuple[str, ...] = ("", *VERDICTS)
UNJUDGED, RIGHT, WRONG, OTHER, UNSURE = range(len(ANSWERS))
IS_REJECTED = np.isin(range(len(ANSWERS)), (WRONG, OTHER))

# Some drives keep a file's time to two seconds, so a change that soon after another may not show.
_SETTLING_S = 3
_LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Reviewed:
    """One moment's detections and verdicts.

    `marks` has each row's place in `ANSWERS`. `verdicts` come with their file's position, once for each
    copy of it. `strays` are on recordings that the survey does not hold.
    """

    index: Index
    marks: NDArray[np.int8]
    verdicts: list[tuple[int, Verdict]]
    strays: int
    instead: dict[int, str] = field(repr=False)

    @cached_property
    def confirmed(self) -> list[tuple[str, int]]:
        """The species and the stretch of each window in which somebody heard it."""
        index = self.index
        heard = [(file, each) for file, each in self.verdicts if each.answer in ("right", "other")]
        # A millisecond on, so that rounding cannot put it into the stretch before.
        positions = [
            index.effort.origins[file] + (each.start_ms + 1) * index.settings.rate_hz // 1000
            for file, each in heard
        ]
        stretches = index.effort.stretches["start"].searchsorted(positions, "right") - 1
        return [
            (each.instead or each.label, at) for (_, each), at in zip(heard, stretches.tolist(), strict=True)
        ]


class Review:
    """A survey that is open for review. It may be scanned meanwhile: `refresh` catches up.

    `min_conf` reaches lower than the usual 0.1, and the rest is as for `open_survey`.
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        min_conf: float | None = None,
        language: str | None = None,
        listener: Listener = QUIET,
        **where: Unpack[Where],
    ) -> None:
        check_min_conf(min_conf)
        self.folder, self.listener = Path(folder).absolute(), listener
        least = LEAST_SCORE if min_conf is None else min(min_conf, LEAST_SCORE)
        self._reading = Whereabouts(listener, **where), language, least, listener
        self._verdicts, self._lock = Verdicts(self.folder), threading.Lock()
        self._rows: dict[tuple[int, int, int, str], int | None] = {}
        self._now: tuple[tuple[int, ...], Reviewed] | None = None
        self._read_at = self._store_state()
        self.index = read_index(self.folder, *self._reading, None).prepared()
        self._reading[0].check(file.path for file, _ in self.index.files)

    def __repr__(self) -> str:
        return f"<Review of {self.folder}>"

    @property
    def own_files(self) -> list[Path]:
        """What no table of a review may overwrite."""
        return [self.folder / DETECTIONS, self.folder / FILES]

    @property
    def is_behind(self) -> bool:
        return self._read_at is None or self._read_at != self._store_state()

    def refresh(self) -> None:
        """Until it returns, other threads go on seeing the survey as it was."""
        state, index = self._store_state(), read_index(self.folder, *self._reading, self.index)
        index.prepared()
        with self._lock:
            if index is not self.index:
                self.index, self._rows, self._now = index, {}, None
            self._read_at = state

    def now(self) -> Reviewed:
        with self._lock:
            state = self._verdicts.state()
            if not self._now or self._now[0] != state:
                self._now = state, self._joined()
            return self._now[1]

    def judge(self, clip: Mapping[str, Any], answer: Answer, instead: str = "") -> int:
        """Store a verdict on a row with `file`, `start_s`, `end_s` and `scientific_name`.

        With the answer "other", `instead` names the species that was heard. Gives the number for `undo`.
        """
        index = self.index
        if answer not in VERDICTS:
            raise UsageError(f"{answer!r} is no verdict. Choose from: {', '.join(VERDICTS)}")
        if (answer == "other") != bool(instead := " ".join(instead.split())):
            raise UsageError('the verdict "other", and no other, needs the species that was heard instead')
        file = index.files[self._position(clip)][0]
        if not 0 <= clip["start_s"] < min(clip["end_s"], file.stop / index.settings.rate_hz):
            raise UsageError(f"{file.path}: no part of it runs from {clip['start_s']} to {clip['end_s']} s")
        label = index.labels[self.species_number(clip["scientific_name"])].id
        if instead and (instead := self._known_as(instead)) == label:
            answer, instead = "right", ""
        check_in_place(file)
        start_ms, end_ms = (
            index.milliseconds(round(clip[name] * index.settings.rate_hz)) for name in ("start_s", "end_s")
        )
        return self._verdicts.add(file, (start_ms, end_ms), label, answer, instead)

    def undo(self, number: int | None = None) -> bool:
        """Take back that verdict, or the last one. False if there is none."""
        return self._verdicts.undo(number)

    def species_number(self, name: str) -> int:
        if (at := self.index.label_numbers.get(name)) is not None:
            return at
        if (at := (names := LabelIndex(self.index.labels)).find(name)) is None:
            raise UsageError(f"{self.index.settings.model} does not know {names.with_nearest([name])}")
        return at

    def _known_as(self, name: str) -> str:
        """A species that the model lacks is taken as it is typed: it may be the next model's."""
        if (at := LabelIndex(self.index.labels).find(name)) is not None:
            return self.index.labels[at].id
        if len(name) > _LONGEST_NAME or set(name) & set(";,?"):
            raise UsageError(f"{name[:_LONGEST_NAME]!r} is not the name of one species")
        return name

    def _position(self, clip: Mapping[str, Any]) -> int:
        if "recording" in clip:
            at = self.index.file_keys.get(clip["recording"])
        else:
            at = self.index.file_paths.get(str(clip["file"]))
        if at is None:
            raise UsageError(f"{clip.get('file', 'That recording')} is not in this survey, or is no longer")
        return at

    def _joined(self) -> Reviewed:
        index, standing = self.index, self._verdicts.standing()
        holders = self._verdicts.holders([file for file, _ in index.files])
        placed = [(file, each) for each in standing for file in holders.get(each.fingerprint, ())]
        marks, instead = np.zeros(len(index["file"]), np.int8), {}
        for file, each in placed:
            if (key := (file, each.start_ms, each.end_ms, each.label)) not in self._rows:
                rows = index.in_window(*key[:3])
                self._rows[key] = next(
                    (at for at in rows if index.labels[index["label"][at]].id == key[3]), None
                )
            if (row := self._rows[key]) is not None:
                marks[row], instead[row] = ANSWERS.index(each.answer), each.instead
        return Reviewed(index, marks, placed, sum(x.fingerprint not in holders for x in standing), instead)

    def _store_state(self) -> tuple[int, int] | None:
        """None if it may not show the next change. The file stays shut: closing it lifts a scan's lock."""
        try:
            facts = (self.folder / DATABASE).stat()
        except OSError:
            return None
        return (facts.st_mtime_ns, facts.st_size) if abs(time.time() - facts.st_mtime) > _SETTLING_S else None
