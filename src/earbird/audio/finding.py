"""Finding the recordings in a folder, and knowing one again."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection
from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    {".aac", ".aif", ".aifc", ".aiff", ".caf", ".flac", ".m4a", ".mp3", ".mp4", ".oga", ".ogg", ".opus"}
    | {".w64", ".wav", ".wave", ".webm", ".amr", ".ape", ".bwf", ".m4b", ".mka", ".mp2", ".rf64", ".weba"}
    | {".wma", ".wv", ".3ga", ".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mts"}
)
_LITTER = {"__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"}
# A network drive's bin, and its previews of each file.
_LITTER |= {"#recycle", "@recycle", "@eadir"}
_STAMPED_BYTES = 1 << 14


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that an operating system left, such as `._a.wav`."""
    return name.startswith(".") or name.lower() in _LITTER


def _stop(error: OSError) -> None:
    raise error


def find_recordings(folder: Path, *, on_error: Callable[[OSError], None] = _stop) -> list[Path]:
    return find_files(folder, AUDIO_SUFFIXES, on_error=on_error)


def search_folder(folder: Path, problems: list[str]) -> list[Path]:
    """The recordings that can be found. What is wrong with the folder is added to `problems`."""
    found = find_recordings(
        folder, on_error=lambda error: problems.append(f"{error.filename}: {error.strerror}")
    )
    if not found:
        problems.append(f"{folder}: no recordings in this folder")
    return found


def find_files(
    folder: Path, suffixes: Collection[str], *, on_error: Callable[[OSError], None] = _stop
) -> list[Path]:
    """The files at any depth under a folder, in order. Links are followed, but not in circles."""
    found = []
    for name, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        parent = Path(name)
        above = {each.resolve() for each in (parent, *parent.parents)} if folders else set()
        folders[:] = [
            each for each in folders if not is_litter(each) and (parent / each).resolve() not in above
        ]
        found += [parent / each for each in files if not is_litter(each)]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def file_stamp(path: str) -> tuple[str, str]:
    """What changes when the file does, or else why it cannot be read.

    Size and time are not enough: a recorder with an unset clock repeats both, and the name, on each card.
    """
    try:
        if not stat.S_ISREG((facts := Path(path).stat()).st_mode):
            return "", "not a regular file"
        with Path(path).open("rb") as file:
            digest = hashlib.sha256(file.read(_STAMPED_BYTES)).hexdigest()[:16]
    except OSError as error:
        return "", error.strerror or str(error)
    return f"{facts.st_size} {facts.st_mtime_ns} {digest}", ""


def content_mark(stamp: str) -> str:
    """A stamp without the file's time, which a copy loses and another machine may see otherwise."""
    return " ".join(stamp.split()[::2])


def content_stamp(path: str) -> tuple[str, str]:
    stamp, error = file_stamp(path)
    return content_mark(stamp), error
