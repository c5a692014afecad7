"""One folder per species as a catalogue."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from earbird.audio.finding import find_recordings
from earbird.catalogue.cells import SPLITS, split_name
from earbird.catalogue.recordings import Annotation, Entry
from earbird.errors import TableError
from earbird.labels import Label, name_key

_NO_BIRD_FOLDERS = {"background", "no bird", "no birds", "no-bird", "no-birds", "noise", "silence"}


def read_folders(root: Path) -> list[Entry]:
    entries = list(_entries(root))
    # As in birds/audio/ beside birds/recordings.csv, where "audio" is no species.
    if len({entry.annotation for entry in entries}) == 1 and (table := next(root.glob("*.csv"), None)):
        raise TableError(f"{root}: not one folder per species. Give its table instead, such as {table}")
    return entries


def folder_name(label: Label) -> str:
    """The folder that is read back as this label, on any system."""
    name = f"{label.id}_{label.common_name}" if label.common_name and " " in label.id else label.id
    return re.sub(r'[\x00-\x1f"%*/:<>?\\|]|^\.|\.$', lambda c: quote(c[0], "").replace(".", "%2E"), name)


def _entries(root: Path) -> Iterator[Entry]:
    for path in find_recordings(root):
        *folders, _ = path.relative_to(root).parts
        # A layout such as test/Parus major/a.wav must not make "test" a species.
        split = SPLITS[folders.pop(0).casefold()] if folders and folders[0].casefold() in SPLITS else ""
        if not folders:
            raise TableError(
                f"{path}: not in a species' folder. Give one folder per species, or a CSV catalogue"
            )
        name, common_name = split_name(unquote(folders[0]))
        species = () if name_key(name) in _NO_BIRD_FOLDERS else (name,)
        yield Entry(path.resolve(), Annotation(species), split, common_name=common_name)
