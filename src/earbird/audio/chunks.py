"""The chunks of a WAV, RF64, Wave64 or AIFF file, with the size that its samples really have.

Recorders write the sizes last, so after a power cut they are zero or stale. However a header lies, this
reads a bounded number of bytes.
"""

import os
import re
from dataclasses import dataclass, replace
from struct import Struct
from typing import BinaryIO

SAMPLES = b"data"
_MOST_CHUNKS, _MOST_BODY_BYTES, _TAIL_BYTES = 256, 1 << 18, 1 << 14
_WRAP = 1 << 32
_TAG = re.compile(rb"(?!RIFF)[A-Za-z_(][\w ()\xa9]{3}")
_METADATA = re.compile(rb"guan|wamd|LIST|bext|iXML|id3 ")
_APPENDED_TAGS = (b"TAG", b"ID3", b"APET")


@dataclass(frozen=True)
class _Dialect:
    """Where the first chunk is, a chunk's tag and size, its alignment, and how much of the size is header."""

    first: int
    header: Struct
    alignment: int = 2
    counted: int = 0


_RIFF, _AIFF = _Dialect(12, Struct("<4sI")), _Dialect(12, Struct(">4sI"))
_DIALECTS = {
    **dict.fromkeys((b"RIFFWAVE", b"RF64WAVE", b"BW64WAVE"), _RIFF),
    **dict.fromkeys((b"FORMAIFF", b"FORMAIFC"), _AIFF),
    b"riff\xa5\xd6\x28\xdb": _Dialect(40, Struct("<4s12xQ"), alignment=8, counted=24),
}


@dataclass(frozen=True)
class Chunk:
    """A body of `size` bytes at `start`, for which the header says `stated`."""

    start: int
    size: int
    stated: int


class Chunks:
    """The first chunk of each tag, those of an INFO list included. Other kinds of file have none."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        self.found: dict[bytes, Chunk] = {}
        head = self._read(0, 12)
        if dialect := _DIALECTS.get(head[:4] + head[8:]):
            self._dialect = dialect
            self._walk()

    def body(self, tag: bytes, most: int = _MOST_BODY_BYTES) -> bytes:
        chunk = self.found.get(tag)
        return self._read(chunk.start, min(chunk.size, most)) if chunk else b""

    def _walk(self) -> None:
        at = self._dialect.first
        for _ in range(_MOST_CHUNKS):
            if not (entry := self._entry(at)):
                return
            tag, chunk = entry
            if tag == b"LIST" and self._read(chunk.start, 4) == b"INFO":
                at = chunk.start + 4
                continue
            if tag in (SAMPLES, b"SSND") and SAMPLES not in self.found:
                tag, chunk = SAMPLES, self._samples(chunk)
            self.found.setdefault(tag, chunk)
            at = self._after(chunk)

    def _entry(self, at: int) -> tuple[bytes, Chunk] | None:
        header = self._dialect.header
        if len(raw := self._read(at, header.size)) < header.size or not _TAG.match(raw):
            return None
        tag, size = header.unpack(raw)
        start, size = at + header.size, max(size - self._dialect.counted, 0)
        return tag, Chunk(start, min(size, self._size - start), size)

    def _after(self, chunk: Chunk) -> int:
        """Some writers leave out the padding."""
        stop = chunk.start + chunk.size
        padded = stop + -stop % self._dialect.alignment
        return stop if padded != stop and self._entry(stop) else padded

    def _samples(self, chunk: Chunk) -> Chunk:
        stated, room = chunk.stated, self._size - chunk.start
        if stated == _WRAP - 1 and (sizes := self.body(b"ds64")):
            stated = int.from_bytes(sizes[8:16], "little")
        elif stated == _WRAP - 1 and room > stated:
            stated = self._before_metadata(chunk.start)
        elif stated and room > stated:
            # Past 4 GiB, a size of 32 bits starts again from zero.
            wrapped = replace(chunk, size=stated + (room - stated) // _WRAP * _WRAP)
            stated = wrapped.size if self._is_closed(wrapped) else stated
        if stated <= room and self._is_closed(closed := Chunk(chunk.start, stated, stated)):
            return closed
        return Chunk(chunk.start, self._before_metadata(chunk.start), stated)

    def _is_closed(self, chunk: Chunk) -> bool:
        """Whether anything but more samples follows."""
        at = self._after(chunk)
        if at >= self._size or self._read(chunk.start + chunk.size, 4).startswith(_APPENDED_TAGS):
            return True
        entry = self._entry(at)
        return entry is not None and (entry[1].size == entry[1].stated or bool(_METADATA.match(entry[0])))

    def _before_metadata(self, start: int) -> int:
        """How many bytes lie between `start` and the chunks at the end of the file, if there are any."""
        first = max(start, self._size - _TAIL_BYTES)
        for match in _METADATA.finditer(self._read(first, _TAIL_BYTES)):
            if (entry := self._entry(first + match.start())) and entry[1].size == entry[1].stated:
                return first + match.start() - start
        return self._size - start

    def _read(self, at: int, count: int) -> bytes:
        self._file.seek(at)
        return self._file.read(count)
