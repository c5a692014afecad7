"""The thesis's prepared corpus as a catalogue. A recording is the segments that share a name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.audio.finding import find_recordings
from earbird.catalogue.folders import read_folders
from earbird.catalogue.merging import merge
from earbird.catalogue.recordings import Catalogue, Entry, Split
from earbird.errors import TableError

_SEGMENT = re.compile(r"_seg_\d+$")


@dataclass(frozen=True)
class Segments:
    """`files` has the segments of each recording of the catalogue, and `noise` those of the noise pool."""

    catalogue: Catalogue
    files: dict[Path, list[Path]]
    noise: dict[Path, list[Path]]


def segment_name(stem: str, number: int) -> str:
    return f"{stem}_seg_{number}.wav"


def read_segments(training: Path, validation: Path | None, noise: Path | None) -> Segments:
    folders: dict[Split, Path | None] = {"train": training, "validation": validation, "": noise}
    for folder in filter(None, folders.values()):
        if not folder.is_dir():
            raise TableError(f"{folder}: no such folder of segments")
    entries: list[Entry] = [
        replace(entry, split=split)
        for split, folder in folders.items()
        if split and folder
        for entry in read_folders(folder)
    ]
    if not any(entry.split == "train" for entry in entries):
        raise TableError(f"{training}: it holds no segments")
    return Segments(
        merge([replace(entry, path=_recording(entry.path)) for entry in entries]),
        _grouped(entry.path for entry in entries),
        _grouped(find_recordings(noise.resolve()) if noise else ()),
    )


def _recording(segment: Path) -> Path:
    return segment.with_name(_SEGMENT.sub("", segment.stem) + segment.suffix)


def _grouped(segments: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[_recording(segment)].append(segment)
    return dict(groups)
