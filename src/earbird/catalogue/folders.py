"""A folder as a catalogue: one folder per species, or recordings with Raven's or Audacity's tables."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from earbird.audio.finding import find_files, find_recordings
from earbird.catalogue.cells import SPLITS, Split, looks_scientific, means_no_bird, split_name
from earbird.catalogue.classes import classes_in, is_class_table
from earbird.catalogue.recordings import Annotation, Entry, Source
from earbird.catalogue.selections import Sounds, is_detections, is_selection_table, read_selections
from earbird.errors import TableError
from earbird.labels import Label, LabelIndex
from earbird.progress import counted


def read_folder(root: Path) -> Source:
    """A folder of any layout but BirdCLEF's."""
    classes = classes_in(root)
    if not (tables := [path for path in find_files(root, {".txt"}) if _holds_labels(path)]):
        return Source(read_folders(root), classes)
    paths = find_recordings(root)
    sounds, timed, failures, remarks = Sounds(paths), list[Entry](), [], list[str]()
    for table in tables:
        try:
            source = read_selections(table, sounds)
        except TableError as error:
            failures.append(str(error))
            continue
        timed += source.entries
        remarks += source.remarks
    filed = [_entry(path, root) for path in paths]
    names = [{name for entry in entries for name in _named(entry)} for entries in (filed, timed)]
    index = LabelIndex([*(Label(name) for name in names[1]), *classes])
    if not all(each.annotation for each in filed) or not any(
        index.find(name) is not None for name in names[0]
    ):
        if all(each.annotation for each in filed) and names[0] and all(map(looks_scientific, names[0])):
            remark = (
                f"{root}: its folders give the species, since tables such as {tables[0].name} name none of "
                "them. To use the tables instead, give them as DATA"
            )
            return Source(filed, classes, remarks=[remark])
        # The other folders are sites or days.
        filed = [replace(each, annotation=None) if _named(each) else each for each in filed]
    return _joined(root, filed, Source(timed, classes, failures, remarks))


def read_folders(root: Path) -> list[Entry]:
    """One folder per species."""
    entries = [_entry(path, root) for path in find_recordings(root)]
    if loose := next((each for each in entries if not each.annotation), None):
        raise TableError(
            f"{loose.path}: not in a species' folder. Give one folder per species, a CSV catalogue, or "
            "recordings with Raven's or Audacity's tables"
        )
    # As in birds/audio/ beside birds/recordings.csv, where "audio" is no species.
    tables = (path for path in root.glob("*.csv") if not is_class_table(path))
    if len({entry.annotation for entry in entries}) == 1 and (table := next(tables, None)):
        raise TableError(f"{root}: not one folder per species. Give its table instead, such as {table}")
    return entries


def folder_name(label: Label) -> str:
    """The folder that is read back as this label, on any system."""
    name = f"{label.id}_{label.common_name}" if label.common_name and " " in label.id else label.id
    unsafe = r'[\x00-\x1f"%*/:;<>?\\|]|^[-.]|\.$|,(?= ?[A-Z][a-z]+[ _][a-z])'
    return re.sub(unsafe, lambda c: {".": "%2E", "-": "%2D"}.get(c[0]) or quote(c[0], ""), name)


def _holds_labels(path: Path) -> bool:
    # Recorders leave logs in any encoding.
    with suppress(TableError):
        return is_selection_table(path) and not is_detections(path)
    return path.name.casefold().endswith("selections.txt")


def _named(entry: Entry) -> tuple[str, ...]:
    return entry.annotation.species if entry.annotation else ()


def _joined(root: Path, filed: Sequence[Entry], tables: Source) -> Source:
    """What the tables say, in their recordings' splits, and what the folders say."""
    splits, covered = {each.path: each.split for each in filed}, {each.path for each in tables.entries}
    entries = [replace(each, split=splits.get(each.path, "")) for each in tables.entries]
    entries += [each for each in filed if each.annotation]
    if not tables.entries and not any(map(_named, entries)):
        raise TableError(tables.failures[0])
    bare = [each.path.name for each in filed if not each.annotation and each.path not in covered]
    left_out = [
        f"{root}: left out {counted(len(bare), 'recording')} without a table, such as {name}"
        for name in bare[:1]
    ]
    return replace(tables, entries=entries, remarks=[*tables.remarks, *left_out])


def _entry(path: Path, root: Path) -> Entry:
    """It has no annotation if it lies in no species' folder."""
    *folders, _ = path.relative_to(root).parts
    # A layout such as test/Parus major/a.wav must not make "test" a species.
    split: Split = SPLITS[folders.pop(0).casefold()] if folders and folders[0].casefold() in SPLITS else ""
    if not folders:
        return Entry(path.resolve(), Annotation() if means_no_bird(root.resolve().name) else None, split)
    # BirdNET-Analyzer's training folders have commas between species, and a minus before absent ones.
    parts = re.split(r";|,(?= ?[A-Z][a-z]+[ _][a-z])", folders[0].removeprefix("-"))
    names = dict(split_name(unquote(part.strip())) for part in parts if part.strip())
    species = tuple(name for name in names if not means_no_bird(name))
    note = Annotation(absent=species) if folders[0].startswith("-") else Annotation(species)
    return Entry(path.resolve(), note, split, common_name=next(iter(names.values()), ""))
