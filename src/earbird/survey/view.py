"""A survey as users hold it."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, count, takewhile
from pathlib import Path, PurePath
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.whereabouts import Whereabouts
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import UsageError
from earbird.labels import Label
from earbird.priors.prior import Prior
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, write_text
from earbird.survey.counts import SpeciesCounts
from earbird.survey.formats import FILES, FORMATS, Rows, Texts, choose_formats, own_columns
from earbird.survey.places import Placed, stored_prior, with_circumstances
from earbird.survey.publishing import publishing
from earbird.survey.selection import FOUND, Options, Selection, split_options
from earbird.survey.store import FileState, Store, open_store
from earbird.survey.writers import joined, open_table
from earbird.tables import write_table

_FILE_COLUMNS = (
    "file",
    "status",
    "duration_s",
    "start_time",
    "lat",
    "lon",
    "elevation_m",
    "message",
    "model",
    "site",
    "recorded_s",
    "gated_s",
)
_RAVEN_LIST = "raven.list.txt"
_LONGEST_STEM_BYTES = 160


def open_survey(folder: StrPath, *, listener: Listener = QUIET, **options: Unpack[Options]) -> Survey:
    """A survey's detections under a threshold, a species list, a place and the like, without its audio."""
    choices, where = split_options(options)
    told = Whereabouts(listener, **where)
    with open_store(Path(folder)) as store:
        raw = store.settings().raw
        if told:
            told.check(each.path for each in store.files())
        if told and raw:
            listener.notice(f"{folder} was scanned with --raw, so no place or date moves its scores")
        selection = Selection(store.classes(), listener, raw=raw, **choices)
        return Survey(Path(folder), selection, told, stored_prior(Path(folder).absolute(), store))


class Survey:
    """`pandas.DataFrame` takes what `detections`, `files` and `species` give."""

    def __init__(self, folder: Path, selection: Selection, told: Whereabouts, prior: Prior) -> None:
        self.folder, self._selection, self._told, self._prior = folder.absolute(), selection, told, prior
        with open_store(self.folder) as store:
            self.settings = store.settings()
        if selection.least_score < self.settings.floor:
            raise UsageError(
                f"{folder}: {self.settings.floor_problem()}, and these choices need them from "
                f"{selection.least_score:.3g}. Scan into another folder with the same choices"
            )
        texts = Texts(selection.labels)
        self._no_rows = Rows(np.empty(0, FOUND), FileState(0, ""), self.settings, texts, selection.shift)
        # The files as they were when their species were last counted, as each export does on its way.
        self._counted: tuple[list[Placed], SpeciesCounts] = [], SpeciesCounts(self.labels)

    def __repr__(self) -> str:
        return f"<Survey {self.folder} by {self.settings.model}>"

    @property
    def labels(self) -> tuple[Label, ...]:
        return self._selection.labels

    def detections(self) -> dict[str, NDArray[Any]]:
        """The columns of detections.csv."""
        with open_store(self.folder) as store:
            return joined(
                own_columns(self._no_rows), map(own_columns, self._rows(store, self._placed(store)))
            )

    def files(self) -> list[dict[str, Any]]:
        """The rows of files.csv."""
        with open_store(self.folder) as store:
            return self._file_rows(store, self._placed(store))

    def species(self) -> list[dict[str, Any]]:
        """For each class that was detected, the most frequent first: detections, files and best score.

        `unusual` counts the detections that are so.
        """
        with open_store(self.folder) as store:
            if (files := self._placed(store)) != self._counted[0]:
                counts = SpeciesCounts(self.labels)
                for rows in self._rows(store, files):
                    counts.add(rows)
                self._counted = files, counts
        return self._counted[1].rows()

    def export(
        self, formats: str | Sequence[str] = (), *, per_file: bool | None = None, listener: Listener = QUIET
    ) -> tuple[Path, ...]:
        """Write files.csv, detections.csv and the tables of `formats`. Gives their files or folders."""
        names = choose_formats(formats) or ["csv"]
        split = [name for name in names if (FORMATS[name].per_file if per_file is None else per_file)]
        combined = dict.fromkeys(["csv", *(name for name in names if name not in split)])
        with open_store(self.folder) as store, publishing(self.folder, listener) as drafts:
            write_table(drafts / FILES, _FILE_COLUMNS, self._file_rows(store, files := self._placed(store)))
            heard = [each for each in files if each[0].stop]
            if "raven" in combined:
                write_text(drafts / _RAVEN_LIST, "".join(f"{file.path}\n" for file, _ in heard))
            self._counted = files, self._write_detections(store, heard, drafts, combined, split, listener)
            return tuple(self.folder / each.name for each in sorted(drafts.iterdir()))

    def _write_detections(
        self,
        store: Store,
        heard: Sequence[Placed],
        folder: Path,
        combined: Iterable[str],
        split: Iterable[str],
        listener: Listener,
    ) -> SpeciesCounts:
        """All tables in one pass. A file counts towards the offset whether or not it has a detection."""

        def opened(name: str, table: str, stack: ExitStack) -> Callable[[Rows], object]:
            (folder / table).parent.mkdir(parents=True, exist_ok=True)
            form = FORMATS[name]
            write = stack.enter_context(open_table(folder / table, form, form.columns(self._no_rows)))
            return lambda rows: write(form.columns(rows))

        counts, before, offset, files = SpeciesCounts(self.labels), 0, 0, [file for file, _ in heard]
        own_tables = {name: _own_tables(files, name, self._named(FORMATS[name].ending)) for name in split}
        with ExitStack() as throughout:
            shared = [opened(name, self._named(FORMATS[name].combined), throughout) for name in combined]
            for at, (file, known) in enumerate(heard):
                listener.advance("Exporting", at / len(heard), f"{at} of {len(heard)} files")
                with ExitStack() as meanwhile:
                    own = [opened(name, tables[at], meanwhile) for name, tables in own_tables.items()]
                    for rows in self._rows(store, [(file, known)]):
                        for write in (counts.add, *own):
                            write(rows)
                        for write in shared:
                            write(replace(rows, before=before, offset=offset))
                        before += len(rows.found)
                offset += file.stop
        return counts

    def _placed(self, store: Store) -> list[Placed]:
        return with_circumstances(store, store.files(), self._told)

    def _rows(self, store: Store, files: Iterable[Placed]) -> Iterator[Rows]:
        for file, known in files:
            prior, before = self._prior.shifts(UNKNOWN if self.settings.raw else known), 0
            for found in self._selection.detections(store.units(file), self.settings, prior):
                yield replace(self._no_rows, found=found, file=file, known=known, before=before)
                before += len(found)

    def _file_rows(self, store: Store, files: Iterable[Placed]) -> list[dict[str, Any]]:
        noise, dead = Counter[int](), Counter[int]()
        for number, _, _, unit_noise, unit_dead in store.gated():
            noise[number] += unit_noise
            dead[number] += unit_dead

        def row(file: FileState, known: Circumstances) -> tuple[object, ...]:
            duration_s, recorded_s, gated_s = (
                round(samples / self.settings.rate_hz, 6) if file.stop else None
                for samples in (file.stop, file.stop - dead[file.id], noise[file.id])
            )
            where = known.start_time, known.lat, known.lon, known.elevation_m
            about = file.message, self.settings.model, known.site
            return file.path, file.status, duration_s, *where, *about, recorded_s, gated_s

        return [dict(zip(_FILE_COLUMNS, row(*each), strict=True)) for each in files]

    def _named(self, pattern: str) -> str:
        return pattern.format(model=re.sub(r"[^\w.+-]", "_", self.settings.model)[:20])


def _own_tables(files: Sequence[FileState], folder: str, ending: str) -> list[str]:
    """A table for each recording, in folders like the recordings' own, because cards repeat names."""
    parents = [PurePath(each.path).parent.parts for each in files]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*parents, strict=False))))
    tables, taken = [], set()
    for file, parent in zip(files, parents, strict=True):
        # Only recordings on several drives keep the first part, such as `C:\`.
        folders = parent[shared:] if shared else (re.sub(r"\W", "", parent[0]), *parent[1:])
        stem = os.fsencode(PurePath(file.path).stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore")
        marks = chain([""], (f"-{number}" for number in count(2)))
        names = ("/".join([folder, *folders, f"{stem}{mark}{ending}"]) for mark in marks)
        name = next(each for each in names if each.casefold() not in taken)
        taken.add(name.casefold())
        tables.append(name)
    return tables
