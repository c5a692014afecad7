"""Audio clips of each species' best detections."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from earbird.errors import AudioError, UsageError
from earbird.progress import Listener
from earbird.review.excerpts import Excerpt, excerpt_of
from earbird.review.privacy import deaf_to_voices, free_of_voices, shareable, shareable_name
from earbird.review.session import RIGHT, Review
from earbird.review.views import EVERYTHING, Filter, View, described
from earbird.storage import StrPath
from earbird.survey.publishing import publishing
from earbird.tables import write_table

_TABLE = "clips.csv"
_COLUMNS = (
    *("clip", "scientific_name", "common_name", "score", "verdict", "site", "day", "time"),
    *("recording", "start_s", "end_s"),
)
_MOST_PAD_S = 30


class Picker:
    """Finds clips that may be shared, and counts those that it passes over."""

    def __init__(self, view: View, *, voices: bool, pad_s: float = 0.0) -> None:
        self._view, self._pad_s, index = view, pad_s, view.index
        rows = view.rows if voices else view.rows[free_of_voices(view.reviewed, view.rows, pad_s=pad_s)]
        self._rows, self._labels = rows, index["label"][rows]
        self.near_voices = len(view.rows) - len(rows)
        self.unreadable: dict[int, str] = {}

    def best(self, species: str) -> Iterator[tuple[dict[str, Any], Excerpt]]:
        """Those judged right first, then by score. No two overlap."""
        index, reviewed = self._view.index, self._view.reviewed
        rows, taken = self._rows[self._labels == index.label_numbers[species]], list[tuple[int, int, int]]()
        for row in rows[np.lexsort((-index["log_odds"][rows], reviewed.marks[rows] != RIGHT))]:
            file, start, stop = (int(index[name][row]) for name in ("file", "start", "stop"))
            if file in self.unreadable or any(f == file and a < stop and start < b for f, a, b in taken):
                continue
            [clip] = described(reviewed, [row])
            span_s = max(clip["start_s"] - self._pad_s, 0), clip["end_s"] + self._pad_s
            try:
                excerpt = excerpt_of(index.files[file][0], index.settings, *span_s)
            except AudioError as error:
                self.unreadable[file] = str(error)
                continue
            taken.append((file, start, stop))
            yield clip, excerpt

    def report(self, listener: Listener) -> None:
        if self.near_voices:
            listener.notice(f"Detections that are near a human voice and give no clip: {self.near_voices}")
        if self.unreadable:
            first, *others = self.unreadable.values()
            more = f", and {len(others)} more recordings cannot be read" if others else ""
            listener.notice(f"{first}{more}. `earbird relocate` finds recordings that were moved")


def write_clips(
    review: Review,
    folder: StrPath,
    chosen: Filter = EVERYTHING,
    *,
    per_species: int = 5,
    pad_s: float = 0.0,
    voices: bool = False,
) -> list[dict[str, Any]]:
    """A folder of WAV files for each species, and clips.csv, whose rows it gives.

    Without `voices`, no clip is of a window with a human voice or of its neighbours.
    """
    if not 0 <= pad_s <= _MOST_PAD_S or per_species < 1:
        raise UsageError(f"ask for one clip or more, with 0 to {_MOST_PAD_S} s around each")
    view, listener, table = View(review, chosen), review.listener, []
    if not voices and (why := deaf_to_voices(view.reviewed)):
        listener.notice(f"{why}, so listen to these clips before you share them")
    picker, species, names = Picker(view, voices=voices, pad_s=pad_s), view.species(), Names()
    Path(folder).mkdir(parents=True, exist_ok=True)
    with publishing(Path(folder), listener) as drafts:
        for at, each in enumerate(species):
            listener.advance("Cutting clips", at / len(species), each["scientific_name"])
            for clip, excerpt in islice(picker.best(each["scientific_name"]), per_species):
                site, recording = shareable(clip["site"]), shareable_name(clip["file"])
                when = f"{clip['day']}_{clip['time']}" if clip["time"] else Path(recording).stem
                stem = f"{clip['score'] or 0:.3f}_{site}_{when}_{math.floor(clip['start_s'])}s"
                name = names.write(drafts, clip["scientific_name"], stem, excerpt)
                row = clip | {"clip": name, "site": site, "recording": recording}
                table.append({column: row[column] for column in _COLUMNS})
        picker.report(listener)
        if picker.unreadable and not table:
            raise AudioError("no clip could be read")
        write_table(drafts / _TABLE, _COLUMNS, table)
    return table


class Names:
    """Files whose names any system takes, whatever a label or a site is called."""

    def __init__(self) -> None:
        self._taken = Counter[str]()

    def write(self, root: Path, folder: str, stem: str, excerpt: Excerpt) -> str:
        name = f"{_plain(folder)}/{_plain(stem)}"
        self._taken[name.casefold()] += 1
        name += f" ({count}).wav" if (count := self._taken[name.casefold()]) > 1 else ".wav"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(excerpt.wav())
        return name


def _plain(text: str) -> str:
    short = re.sub(r"[^\w .+-]", "-", text).encode()[:150].decode(errors="ignore")
    return short.strip(" .-+") or "unnamed"
