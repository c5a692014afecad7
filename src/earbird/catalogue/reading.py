"""Reading catalogues from tables and from one folder per species."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.audio.finding import find_recordings
from earbird.catalogue.recordings import Annotation, Catalogue, Recording, Split
from earbird.errors import TableError
from earbird.labels import Label, name_key
from earbird.storage import StrPath
from earbird.tables import Row, read_table

_SPLITS: dict[str, Split] = {
    "": "",
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_NO_BIRD_FOLDERS = {"background", "no bird", "no birds", "no-bird", "no-birds", "noise", "silence"}
# How R, pandas and people write an empty cell.
_NOTHING = {"", "-", "?", "#n/a", "n/a", "na", "nan", "none", "null"}
_NOBODY = _NOTHING | {"anonymous", "unknown"}


@dataclass(frozen=True)
class _Entry:
    """One row of a table, or one file of a folder."""

    path: Path
    annotation: Annotation
    split: Split = ""
    recordist: str = ""
    common_name: str = ""


def as_paths(data: StrPath | Iterable[StrPath]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(data)] if isinstance(data, str | os.PathLike) else [Path(path) for path in data]


def read_training_catalogue(sources: Sequence[Path]) -> Catalogue:
    """What training reads: every row but those about a file that any row puts in the test split."""
    entries = [entry for source in sources for entry in _read_source(source)]
    held_out = {each.path for each in _merge(entries).recordings if each.split == "test"}
    return _merge([entry for entry in entries if entry.path not in held_out])


def read_test_catalogue(sources: Sequence[Path]) -> Catalogue:
    """What evaluation reads: of a source that has test rows, only those. Labels cover all rows."""
    tables = [_read_source(source) for source in sources]
    divided = [table for table in tables if any(entry.split == "test" for entry in table)]
    in_divided = {entry.path for table in divided for entry in table}
    whole = _merge([entry for table in tables for entry in table])
    chosen = (each for each in whole.recordings if each.split == "test" or each.path not in in_divided)
    return replace(whole, recordings=tuple(chosen))


def _read_source(source: Path) -> list[_Entry]:
    if source.is_dir():
        entries = list(_read_folder(source))
        # As in birds/audio/ beside birds/recordings.csv, where "audio" is no species.
        if len({entry.annotation for entry in entries}) == 1 and (table := next(source.glob("*.csv"), None)):
            raise TableError(f"{source}: not one folder per species. Give its table instead, such as {table}")
    else:
        entries = [_read_row(row) for row in read_table(source, required=("file", "species"))]
    if not entries:
        raise TableError(f"{source}: it holds no recordings")
    return entries


def _read_folder(root: Path) -> Iterator[_Entry]:
    for path in find_recordings(root):
        *folders, _ = path.relative_to(root).parts
        # A layout such as test/Parus major/a.wav must not make "test" a species.
        split = _SPLITS[folders.pop(0).casefold()] if folders and folders[0].casefold() in _SPLITS else ""
        if not folders:
            raise TableError(
                f"{path}: not in a species' folder. Give one folder per species, or a CSV catalogue"
            )
        name, common_name = _split_name(folders[0])
        species = () if name_key(name) in _NO_BIRD_FOLDERS else (name,)
        yield _Entry(path.resolve(), Annotation(species), split, common_name=common_name)


def _split_name(text: str) -> tuple[str, str]:
    """The id and common name in `Parus major`, `Parus_major` or BirdNET's `Parus major_Great Tit`."""
    name, _, common_name = text.partition("_")
    if " " not in name.strip():
        name, common_name = text.replace("_", " "), ""
    return " ".join(name.split()), common_name.strip()


def _read_row(row: Row) -> _Entry:
    if not row.text("file"):
        raise row.error("the file is not named")
    if (split := _SPLITS.get(_cell(row, "split").casefold())) is None:
        raise row.error(f"split is {row.text('split')!r}; write train, validation or test, or leave it empty")
    if row.text("species") == "?":
        raise row.error("the species is '?'. Name it or remove the row; an empty cell means no bird")
    species, background, absent = (_names(row, column) for column in ("species", "background", "absent"))
    if both := set(map(name_key, species)) & set(map(name_key, absent)):
        raise row.error(f"{min(both)} is listed both as a species and as absent")
    # Backslashes are separators, so that a table made on Windows works anywhere.
    path = (row.path.parent / row.text("file").replace("\\", "/")).resolve()
    recordist = name_key(row.text("recordist"))
    return _Entry(
        path,
        Annotation(species, background, absent, _span(row)),
        split,
        "" if recordist in _NOBODY else recordist,
        _cell(row, "common_name") or _split_name(row.text("species"))[1],
    )


def _cell(row: Row, column: str) -> str:
    return "" if row.text(column).casefold() in _NOTHING else " ".join(row.text(column).split())


def _names(row: Row, column: str) -> tuple[str, ...]:
    text = _cell(row, column)
    # A comma stands between two species, unless it is the one in "Parus major Linnaeus, 1758".
    if re.search(r",\s*\d", text):
        raise row.error(f"{column} is {text!r}. Leave out author and year, and put ';' between species")
    return tuple(_split_name(name)[0] for name in re.split("[;,]", text) if name.strip())


def _span(row: Row) -> tuple[float, float] | None:
    start_s, end_s = (row.number(column) if _cell(row, column) else None for column in ("start_s", "end_s"))
    if start_s is None and end_s is None:
        return None
    if start_s is None or end_s is None or not 0 <= start_s <= end_s:
        raise row.error("give both start_s and end_s, from 0 up and in that order, or neither")
    return start_s, end_s


def _merge(entries: Sequence[_Entry]) -> Catalogue:
    spelling = _usual_spellings(entry.annotation for entry in entries)
    by_path: dict[Path, list[_Entry]] = defaultdict(list)
    common_names: dict[str, str] = {}
    for entry in entries:
        note = entry.annotation
        species, background, absent = (
            tuple(spelling[name] for name in names) for names in (note.species, note.background, note.absent)
        )
        by_path[entry.path].append(
            replace(entry, annotation=Annotation(species, background, absent, note.span_s))
        )
        for name in species:
            common_names[name] = common_names.get(name) or (entry.common_name if len(species) == 1 else "")
    return Catalogue(
        tuple(_recording(path, by_path[path]) for path in sorted(by_path)),
        tuple(Label(name, common_names[name]) for name in sorted(common_names)),
    )


def _usual_spellings(annotations: Iterable[Annotation]) -> dict[str, str]:
    """For each name, the most frequent of the spellings that mean the same."""
    counts = Counter(name for note in annotations for name in (*note.species, *note.background, *note.absent))
    usual = {name_key(name): name for name, _ in reversed(counts.most_common())}
    return {name: usual[name_key(name)] for name in counts}


def _recording(path: Path, entries: Sequence[_Entry]) -> Recording:
    splits = sorted({entry.split for entry in entries} - {""})
    if len(splits) > 1:
        raise TableError(f"{path}: listed in the splits {' and '.join(splits)}. A recording belongs to one")
    return Recording(
        path,
        tuple(dict.fromkeys(entry.annotation for entry in entries)),
        splits[0] if splits else "",
        next((entry.recordist for entry in entries if entry.recordist), ""),
    )
