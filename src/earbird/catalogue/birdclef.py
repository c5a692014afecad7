"""BirdCLEF's folders of WAV and XML files (2014 to 2018) as catalogues."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from earbird.audio.finding import AUDIO_SUFFIXES, find_files
from earbird.catalogue.cells import recordist_in, tidy
from earbird.catalogue.recordings import Annotation, Entry, with_circumstances

_DETAILS = {
    "media_id": "MediaId",
    "lat": "Latitude",
    "lon": "Longitude",
    "elevation_m": "Elevation",
    "date": "Date",
    "time": "Time",
    "quality": "Quality",
}


def read_birdclef(root: Path) -> tuple[list[Entry], list[str]]:
    """The entries of a folder, and a message for each unread XML file. No entries if it is no such folder.

    The audio may lie anywhere under the folder, or beside it if the folder holds only the XML files.
    """
    records, failures = {}, []
    for path in find_files(root, {".xml"}):
        try:
            audio = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, LookupError, ValueError, OSError) as error:
            failures.append(f"{path}: not readable XML ({error})")
            continue
        fields = {element.tag: tidy(element.text or "") for element in audio}
        if audio.tag == "Audio" and fields.keys() & {"MediaId", "FileName", "ClassId"}:
            records[path] = fields
        else:
            failures.append(f"{path}: not one of BirdCLEF's XML files")
    if not records:
        return [], failures
    sounds: dict[str, list[Path]] = defaultdict(list)
    for path in find_files(root, AUDIO_SUFFIXES) or _beside(root):
        sounds[path.stem.casefold()].append(path)
    entries = [_entry(path, fields, sounds) for path, fields in records.items()]
    return with_circumstances(_one_name_a_class(entries)), failures


def _beside(root: Path) -> list[Path]:
    folder = root.resolve().parent / "wav"
    return find_files(folder, AUDIO_SUFFIXES) if folder.is_dir() else []


def _entry(xml: Path, fields: Mapping[str, str], sounds: Mapping[str, Sequence[Path]]) -> Entry:
    name = PureWindowsPath(fields.get("FileName") or f"{xml.stem}.wav")
    found = sounds.get(name.stem.casefold()) or sounds.get(xml.stem.casefold()) or [xml.parent / name.name]
    # Of files with one name, as in a training and a test folder, the nearest is meant.
    path = max(found, key=lambda each: len(set(each.parents) & set(xml.parents)))
    code, genus, epithet = (fields.get(tag, "") for tag in ("ClassId", "Genus", "Species"))
    names = (each.strip() for each in fields.get("BackgroundSpecies", "").split(","))
    # Some years write "Common Name (Genus species)".
    background = tuple(re.sub(r".*\((.+)\)$", r"\1", each) for each in names if each)
    return Entry(
        path.resolve(),
        Annotation((f"{genus} {epithet}" if genus and epithet else code,), background) if code else None,
        recordist=recordist_in(fields.get("Author", "")) or fields.get("AuthorID", ""),
        common_name=fields.get("VernacularNames", "").partition(",")[0],
        code=code,
        details={ours: fields.get(theirs, "") for ours, theirs in _DETAILS.items()},
    )


def _one_name_a_class(entries: Sequence[Entry]) -> list[Entry]:
    """ClassId is the label. Its scientific name stands for it only where no other class has that name."""
    names: dict[str, str] = {}
    for entry in entries:
        if entry.annotation and names.get(entry.code, entry.code) == entry.code:
            names[entry.code] = entry.annotation.species[0]
    codes = defaultdict(list)
    for code, name in names.items():
        codes[name.casefold()].append(code)
    ids = {
        code: name if len(codes[name.casefold()]) == 1 else f"{name} {code}" for code, name in names.items()
    }
    return [
        replace(each, annotation=replace(each.annotation, species=(ids[each.code],)))
        if each.annotation
        else each
        for each in entries
    ]
