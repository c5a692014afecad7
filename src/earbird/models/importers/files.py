"""Finding a published model's files by what they hold, in a folder or in zip archives."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from earbird.audio.finding import find_files
from earbird.errors import ModelError, UsageError

_SUFFIXES = (".csv", ".json", ".onnx", ".tflite", ".txt", ".zip")
_LARGEST_TEXT = 10_000_000


@dataclass(frozen=True)
class Known:
    """A file, with the SHA-256 of each edition by its size in bytes."""

    title: str
    hashes: Mapping[int, str]


@dataclass(frozen=True)
class _Entry:
    path: Path
    size: int
    member: str = ""

    def read(self) -> bytes:
        if not self.member:
            return self.path.read_bytes()
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(self.member)
        except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
            raise ModelError(f"{self.path.name}: a damaged archive ({error})") from None


class Files:
    """All that lies under a folder, or in one archive. Messages call it `title`."""

    def __init__(self, path: Path, *, title: str = "") -> None:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        self._title = title or str(path)
        # Labels lie beside a model file that is given by itself.
        folder = path if path.is_dir() else path.parent
        paths = [path] if zipfile.is_zipfile(path) else find_files(folder, _SUFFIXES, on_error=lambda _: None)
        self._entries = [entry for each in paths if each.is_file() for entry in _entries(each)]

    def __str__(self) -> str:
        return self._title

    def find(self, known: Known) -> bytes | None:
        for entry in (each for each in self._entries if each.size in known.hashes):
            if hashlib.sha256(content := entry.read()).hexdigest() == known.hashes[entry.size]:
                return content
        return None

    def need(self, known: Known) -> bytes:
        if content := self.find(known):
            return content
        if any(entry.size in known.hashes for entry in self._entries):
            raise ModelError(f"{self}: its copy of {known.title} is damaged: the SHA-256 is wrong")
        raise ModelError(f"{self}: it lacks {known.title}, or that file is cut off")

    def texts(self, name: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str]]:
        for entry in self._entries:
            match = name.fullmatch(PurePosixPath(entry.member).name or entry.path.name)
            if match and entry.size <= _LARGEST_TEXT:
                yield match, entry.read().decode("utf-8-sig", "replace")


def _entries(path: Path) -> list[_Entry]:
    if not (path.suffix.lower() == ".zip" and zipfile.is_zipfile(path)):
        return [_Entry(path, path.stat().st_size)]
    try:
        with zipfile.ZipFile(path) as archive:
            return [_Entry(path, each.file_size, each.filename) for each in archive.infolist()]
    except zipfile.BadZipFile:
        return []
