"""Reading catalogues of any kind, for each use."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from earbird.audio.finding import find_recordings
from earbird.catalogue import kaggle, rows
from earbird.catalogue.birdclef import read_birdclef
from earbird.catalogue.classes import classes_in, is_class_table, read_classes
from earbird.catalogue.folders import read_folder
from earbird.catalogue.merging import merge
from earbird.catalogue.recordings import Catalogue, Source, Split, with_circumstances
from earbird.catalogue.selections import Sounds, is_selection_table, read_selections
from earbird.errors import TableError
from earbird.progress import Listener, counted
from earbird.tables import read_table


def read_catalogue(sources: Sequence[Path]) -> Catalogue:
    """Every row."""
    return _merged(_read_sources(sources))


def read_training_catalogue(sources: Sequence[Path]) -> Catalogue:
    """What training reads: every row but those about a file that any row puts in the test split."""
    whole = _merged(tables := _read_sources(sources))
    held_out = {each.path for each in whole.recordings if each.split == "test"}
    return _merged(tables, held_out) if held_out else whole


def read_test_catalogue(sources: Sequence[Path], *, split: Split = "") -> Catalogue:
    """What evaluation reads: one split, or else of a source that has test rows, only those.

    The labels cover all rows.
    """
    whole = _merged(tables := _read_sources(sources))
    divided = [table for table in tables if split or any(entry.split == "test" for entry in table.entries)]
    in_divided = {entry.path for table in divided for entry in table.entries}
    chosen = [
        each for each in whole.recordings if each.split == (split or "test") or each.path not in in_divided
    ]
    if not chosen:
        raise TableError(f"{', '.join(map(str, sources))}: no recording is in the split {split}")
    return replace(whole, recordings=tuple(chosen))


def report_problems(catalogue: Catalogue, listener: Listener) -> None:
    for message in (*catalogue.failures, *catalogue.remarks):
        listener.notice(message)


def _merged(sources: Sequence[Source], held_out: Collection[Path] = ()) -> Catalogue:
    catalogue = merge(
        [entry for each in sources for entry in each.entries if entry.path not in held_out],
        [failure for each in sources for failure in each.failures],
        [label for each in sources for label in each.classes],
    )
    return replace(
        catalogue, remarks=(*(text for each in sources for text in each.remarks), *catalogue.remarks)
    )


def _read_sources(paths: Sequence[Path]) -> list[Source]:
    sources, near = [], cache(lambda folder: (Sounds.around(folder), classes_in(folder)))
    for path in paths:
        if is_class_table(path) and len(paths) > 1:
            sources.append(Source(classes=read_classes(path)))
            continue
        if is_selection_table(path):
            sounds, classes = near(path.parent)
            source = replace(read_selections(path, sounds), classes=classes)
        else:
            source = _read_folder(path) if path.is_dir() else _read_table(path)
        if not source.entries:
            raise TableError(f"{path}: it holds no recordings")
        unread = [
            f"{each.path}: its XML file has no ClassId" for each in source.entries if not each.annotation
        ]
        if not (entries := [each for each in source.entries if each.annotation]):
            raise TableError(f"{path}: its XML files have no ClassId. `earbird predict` scores such a set")
        sources.append(replace(source, entries=entries, failures=[*source.failures, *unread]))
    return sources


def _read_table(path: Path) -> Source:
    if not (table := list(read_table(path, *rows.LAYOUTS, kaggle.REQUIRED))):
        return Source()
    if kaggle.is_kaggle(table[0]):
        return Source(with_circumstances(list(map(kaggle.read_kaggle_row, table))))
    return rows.read_rows(table)


def _read_folder(root: Path) -> Source:
    entries, failures = read_birdclef(root)
    if entries:
        described = {each.path for each in entries}
        if rest := [path for path in find_recordings(root) if path.resolve() not in described]:
            count = counted(len(rest), "recording")
            failures.append(f"{root}: left out {count} without readable XML, such as {rest[0].name}")
        return Source(entries, failures=failures)
    if failures and (root / "xml").is_dir():
        raise TableError(failures[0])
    return read_folder(root)
