"""Reading catalogues of any kind, for each use."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earbird.audio.finding import find_recordings
from earbird.catalogue import kaggle, rows
from earbird.catalogue.birdclef import read_birdclef
from earbird.catalogue.folders import read_folders
from earbird.catalogue.merging import merge
from earbird.catalogue.recordings import Catalogue, Entry, Split, with_circumstances
from earbird.errors import TableError
from earbird.progress import Listener
from earbird.tables import read_table


def read_catalogue(sources: Sequence[Path]) -> Catalogue:
    """Every row."""
    tables, failures = _read_sources(sources)
    return merge([entry for table in tables for entry in table], failures)


def read_training_catalogue(sources: Sequence[Path]) -> Catalogue:
    """What training reads: every row but those about a file that any row puts in the test split."""
    tables, failures = _read_sources(sources)
    entries = [entry for table in tables for entry in table]
    held_out = {each.path for each in merge(entries).recordings if each.split == "test"}
    return merge([entry for entry in entries if entry.path not in held_out], failures)


def read_test_catalogue(sources: Sequence[Path], *, split: Split = "") -> Catalogue:
    """What evaluation reads: one split, or else of a source that has test rows, only those.

    The labels cover all rows.
    """
    tables, failures = _read_sources(sources)
    divided = [table for table in tables if split or any(entry.split == "test" for entry in table)]
    in_divided = {entry.path for table in divided for entry in table}
    whole = merge([entry for table in tables for entry in table], failures)
    chosen = [
        each for each in whole.recordings if each.split == (split or "test") or each.path not in in_divided
    ]
    if not chosen:
        raise TableError(f"{', '.join(map(str, sources))}: no recording is in the split {split}")
    return replace(whole, recordings=tuple(chosen))


def report_problems(catalogue: Catalogue, listener: Listener) -> None:
    for message in (*catalogue.failures, *catalogue.remarks):
        listener.notice(message)


def _read_sources(sources: Sequence[Path]) -> tuple[list[list[Entry]], list[str]]:
    tables, failures = [], []
    for source in sources:
        entries, unread = _read_source(source)
        if not entries:
            raise TableError(f"{source}: it holds no recordings")
        unread += [f"{each.path}: its XML file has no ClassId" for each in entries if not each.annotation]
        if not (entries := [each for each in entries if each.annotation]):
            raise TableError(f"{source}: its XML files have no ClassId. `earbird predict` scores such a set")
        tables.append(entries)
        failures += unread
    return tables, failures


def _read_source(source: Path) -> tuple[list[Entry], list[str]]:
    if not source.is_dir():
        table = read_table(source, rows.REQUIRED, kaggle.REQUIRED)
        entries = [
            rows.read_row(row) if set(rows.REQUIRED) <= row.cells.keys() else kaggle.read_kaggle_row(row)
            for row in table
        ]
        return with_circumstances(entries), []
    entries, failures = read_birdclef(source)
    if entries:
        described = {each.path for each in entries}
        if rest := [path for path in find_recordings(source) if path.resolve() not in described]:
            failures.append(
                f"{source}: left out {len(rest)} recordings without readable XML, such as {rest[0].name}"
            )
        return entries, failures
    if failures and (source / "xml").is_dir():
        raise TableError(failures[0])
    return read_folders(source), []
