"""Raven's selection tables and Audacity's label tracks as catalogues."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path, PureWindowsPath

from earbird.audio.finding import AUDIO_SUFFIXES, is_litter
from earbird.catalogue.cells import kind_in, means_no_bird, split_name, tidy
from earbird.catalogue.recordings import Annotation, Entry, Source
from earbird.catalogue.rows import names_in, span_in
from earbird.errors import TableError
from earbird.labels import name_key
from earbird.progress import counted
from earbird.tables import SPECIES_COLUMNS, Row, bounded_lines, check_decimal_marks, has_header, read_table

_TIMES = ("begin_time_s", "end_time_s")
_OFFSET = "file_offset_s"
_LABELS = (*SPECIES_COLUMNS, "common_name", "species_code", "annotation", "label", "class", "tags", "tag")
_TYPES = ("call_type", "sound_type", "type")
_UNNAMED = {"", "unidentified", "unk", "unkn", "unknown"}
_AUDACITY = re.compile(r"\s*(\d[\d.,]*)\t(\d[\d.,]*)(?:\t([^\t]*)(\t.*)?)?")
# As earbird and BirdNET-Analyzer write a detection.
_DETECTION = re.compile(r"(.*?)(?:, (.*?))?(?: \([01]\.\d+\)|\t[01][.,]\d+)")
_AUDIO_FOLDERS = {"audio", "flac", "mp3", "recordings", "sounds", "wav", "wavs"}


class Sounds:
    """Recordings by name, for tables that give no path or a stale one."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[name_key(path.stem)].append(path.absolute())

    @staticmethod
    def around(folder: Path) -> Sounds:
        """Those in a folder, and in folders such as `audio` inside it or beside it."""
        folder = folder.resolve()
        near = (each for each in (*folder.glob("*"), *folder.parent.glob("*")) if each != folder)
        folders = [folder, *(each for each in near if each.name.casefold() in _AUDIO_FOLDERS)]
        files = (path for each in folders for path in each.glob("*") if not is_litter(path.name))
        return Sounds(path for path in files if path.suffix.lower() in AUDIO_SUFFIXES)

    def of_table(self, table: Path) -> Path:
        """The recording whose name the table's starts with, as `a.Table.1.selections.txt` with `a`."""
        name = re.sub(r"[-_ ](annotations?|labels?|selections?)(?=\.\w+$)", ".", table.name, flags=re.I)
        stems = [table.stem, *(name[:at] for at in reversed(range(len(name))) if name[at] == ".")]
        if not (found := next(filter(None, (self._by_stem.get(name_key(each)) for each in stems)), None)):
            raise TableError(
                f"{table}: found no recording named {stems[-1]} for it. Put it beside this table"
            )
        return self._nearest(found, table, table.name)

    def named(self, text: str, table: Path) -> Path:
        """Tables move between computers, so a path that leads nowhere counts by its last parts."""
        path = table.parent / text.replace("\\", "/")
        found = self._by_stem.get(name_key(PureWindowsPath(text).stem))
        if not found or path.is_file():
            return path.resolve()
        shared = [_shared(each.parent.parts[::-1], path.parent.parts[::-1]) for each in found]
        best = [each for each, count in zip(found, shared, strict=True) if count == max(shared)]
        return self._nearest(best, table, path.name)

    @staticmethod
    def _nearest(found: Sequence[Path], table: Path, name: str) -> Path:
        folder = table.resolve().parent

        def nearness(path: Path) -> tuple[int, bool, bool]:
            parent = path.parent.resolve()
            shared = _shared(parent.parts, folder.parts)
            return shared, parent == folder, name.casefold().startswith(path.name.casefold())

        first, *rest = sorted(found, key=nearness, reverse=True)
        if rest and nearness(rest[0]) == nearness(first):
            raise TableError(f"{table}: it may be about {first} or {rest[0]}. Put it beside the one alone")
        return first.resolve()


def is_selection_table(path: Path) -> bool:
    """Whether it is Raven's or Audacity's."""
    return path.is_file() and (_is_raven(path) or (path.suffix.lower() == ".txt" and _is_audacity(path)))


def is_detections(path: Path) -> bool:
    """Whether a selection table is a model's output, and so no one's labels."""
    if _is_raven(path):
        return has_header(path, [*_TIMES, "confidence", "species_code"])
    return any(_DETECTION.fullmatch(line.split("\t", 2)[-1]) for line in islice(_lines(path), 1))


def read_selections(path: Path, sounds: Sounds) -> Source:
    """An entry for each selection, and one for each recording which says that there is nothing else."""
    rows = list(read_table(path, _TIMES) if _is_raven(path) else _audacity_rows(path))
    check_decimal_marks(rows, (*_TIMES, _OFFSET))
    columns = [name for name in (*_LABELS, *_TYPES) if any(row.text(name) for row in rows)]
    if rows and not columns:
        raise TableError(f"{path}: no selection has a label. Raven's need a column Species or Annotation")
    files = {text: sounds.named(text, path) for text in {_file(row) for row in rows} - {""}}
    if len(set(files.values())) > 1 and _OFFSET not in rows[0].cells:
        raise TableError(f"{path}: it spans several recordings, so it needs Raven's column File Offset (s)")
    files = files or {"": sounds.of_table(path)}
    species: dict[Path, dict[str, None]] = {each: {} for each in files.values()}
    entries, unnamed = [], []
    for row in rows:
        if _file(row) not in files:
            raise row.error("the file is not named")
        if name_key(tidy(row.text(columns[0]))) in _UNNAMED:
            unnamed.append(row)
            continue
        entries.append(entry := _entry(row, columns[0], files[_file(row)]))
        species[entry.path] |= dict.fromkeys(entry.annotation.species if entry.annotation else ())
    wholes = [
        Entry(each, Annotation(tuple(sorted(names))), where=str(path)) for each, names in species.items()
    ]
    remarks = [
        f"{row.where}: left out {counted(len(unnamed), 'selection')} without a label" for row in unnamed[:1]
    ]
    return Source([*sorted(wholes, key=lambda each: each.path), *entries], remarks=remarks)


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))


def _is_raven(path: Path) -> bool:
    return has_header(path, _TIMES) and not has_header(path, ["file", "species"])


def _is_audacity(path: Path) -> bool:
    return any(_AUDACITY.fullmatch(line) for line in islice(_lines(path), 1))


def _lines(path: Path) -> Iterator[str]:
    return (line.rstrip("\n") for line in bounded_lines(path) if line.strip())


def _audacity_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(bounded_lines(path), start=1):
        # A line that starts with a backslash gives the frequencies of the label above it.
        if not line.strip() or line.startswith("\\"):
            continue
        row = Row(path, number, {})
        if not (parts := _AUDACITY.fullmatch(line.rstrip())):
            raise row.error("not a start, an end and a label with tabs between them")
        label = (parts[3] or "").strip()
        label, common_name = (
            found.groups("") if (found := _DETECTION.fullmatch(label + (parts[4] or ""))) else (label, "")
        )
        cells = {_TIMES[0]: parts[1], _TIMES[1]: parts[2], "species": label, "common_name": common_name}
        yield replace(row, cells=cells)


def _file(row: Row) -> str:
    return row.first(("begin_path", "begin_file"))


def _entry(row: Row, column: str, recording: Path) -> Entry:
    if not (span_s := span_in(row, *_TIMES)):
        raise row.error("the selection has no times")
    # Begin Time runs on through all files of a sequence.
    if _file(row) and (start_s := row.number(_OFFSET)) is not None and start_s != span_s[0]:
        if start_s < 0:
            raise row.error(f"{_OFFSET} is {start_s:g}, which is before the file's start")
        span_s = start_s, round(start_s + span_s[1] - span_s[0], 9)
    common_name = tidy(row.text("common_name")) if column != "common_name" else ""
    code = tidy(row.text("species_code"))
    return Entry(
        recording,
        Annotation(tuple(name for name in names_in(row, column) if not means_no_bird(name)), span_s=span_s),
        common_name=common_name or split_name(row.text(column))[1],
        # BirdNET-Analyzer and earbird write the name there if they know no code.
        code="" if " " in code else code,
        where=row.where,
        kind=kind_in(row.text("kind")),
    )
