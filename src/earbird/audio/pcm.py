"""Uncompressed WAV and AIFF, as recorders write them: read in place, whatever their sizes claim."""

import math
import struct
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from earbird.audio.arrays import as_floats
from earbird.audio.blocks import BLOCK_SAMPLES, CUT_OFF, Floats, layout_problem
from earbird.audio.chunks import SAMPLES, Chunks
from earbird.audio.triggered import Expanded, is_triggered
from earbird.errors import AudioError

STOPPED_EARLY = "reading stopped early"
_UNCLOSED = "its header was never completed, as after a power cut; all the sound in it was read"
_BAD_MARKER = "a marker of skipped silence is damaged, so the times after it are too early"
_WAV_KINDS, _EXTENSIBLE = {1: "i", 3: "f"}, 0xFFFE
_AIFF_TYPES = {b"": ">i", b"none": ">i", b"twos": ">i", b"sowt": "<i", b"fl32": ">f", b"fl64": ">f"}
_WIDTHS = {"u": (1,), "i": (1, 2, 3, 4), "f": (4, 8)}
# What FFmpeg and SoX write to a pipe, where they cannot go back. SoX rounds it down to whole samples.
_FFMPEG_STREAM, _SOX_STREAM = 0xFFFF_FFFF, range(0x7FFF_E000, 0x7FFF_F001)
_LONGEST_PADDING, _STEP_BYTES = 4096, 1 << 20


@dataclass(frozen=True)
class Layout:
    """`kind` is NumPy's, with the byte order, and the first sample is `skipped` bytes into its chunk."""

    rate_hz: int
    channels: int
    kind: str
    width: int
    skipped: int = 0


def find_layout(chunks: Chunks) -> Layout | None:
    """None unless the file holds plain integers or floats."""
    if SAMPLES not in chunks.found:
        return None
    layout = _wav_layout(chunks.body(b"fmt ")) or _aiff_layout(chunks.body(b"COMM"), chunks.body(SAMPLES, 4))
    return layout if layout and layout.width in _WIDTHS[layout.kind[1]] else None


def _wav_layout(body: bytes) -> Layout | None:
    if len(body) < 16:
        return None
    tag, channels, rate_hz, frame_bytes, bits = struct.unpack_from("<HHI4xHH", body)
    kind = _WAV_KINDS.get(int.from_bytes(body[24:26], "little") if tag == _EXTENSIBLE else tag)
    # Cheap recorders misstate the size of a frame, but 24 bits may really lie in four bytes.
    if not kind or ((width := math.ceil(bits / 8)) == 3 and frame_bytes != channels * width):
        return None
    return Layout(rate_hz, channels, "<u" if (kind, width) == ("i", 1) else f"<{kind}", width)


def _aiff_layout(body: bytes, offset: bytes) -> Layout | None:
    if len(body) < 18 or not (kind := _AIFF_TYPES.get(body[18:22].lower())):
        return None
    channels, bits, exponent, mantissa = struct.unpack_from(">H4xHHQ", body)
    rate_hz = round(math.ldexp(mantissa, min(exponent - 16383 - 63, 0)))  # an 80-bit float
    return Layout(rate_hz, channels, kind, math.ceil(bits / 8), 8 + int.from_bytes(offset))


def measure_samples(file: BinaryIO, chunks: Chunks) -> tuple[int, str]:
    """The bytes of the samples' chunk that hold the recording, and what is wrong with it."""
    chunk = chunks.found[SAMPLES]
    from_ffmpeg = chunk.stated == _FFMPEG_STREAM and chunks.body(b"ISFT").startswith(b"Lavf")
    if chunk.size == chunk.stated or from_ffmpeg or chunk.stated in _SOX_STREAM:
        return chunk.size, ""
    if chunk.size < chunk.stated < _FFMPEG_STREAM - _LONGEST_PADDING:
        return chunk.size, CUT_OFF
    size = _without_final_zeros(file, chunk.start, chunk.size)
    if _LONGEST_PADDING < chunk.stated < chunk.size and size < chunk.stated + _LONGEST_PADDING:
        return chunk.stated, ""
    return (chunk.size if chunk.size - size < _LONGEST_PADDING else size), _UNCLOSED


def _without_final_zeros(file: BinaryIO, start: int, size: int) -> int:
    """Some recorders reserve a file's space before they fill it."""
    while size:
        file.seek(start + (first := max(size - _STEP_BYTES, 0)))
        if (content := file.read(size - first)) != bytes(len(content)):
            return first + len(content.rstrip(b"\0"))
        size = first
    return 0


class PcmSource:
    def __init__(self, path: Path, file: BinaryIO, chunks: Chunks, layout: Layout) -> None:
        if problem := layout_problem(layout.rate_hz, layout.channels):
            raise AudioError(f"{path}: {problem}")
        self._file, self._layout = file, layout
        self.rate_hz, self.channels, self.seeks = layout.rate_hz, layout.channels, True
        self._frame_bytes = layout.channels * layout.width
        self._start = chunks.found[SAMPLES].start + layout.skipped
        size, self.damage = measure_samples(file, chunks)
        # The last sample that is not zero may end in bytes that are.
        room = chunks.found[SAMPLES].size - layout.skipped
        length = min(-((layout.skipped - size) // self._frame_bytes), room // self._frame_bytes)
        if length <= 0:
            raise AudioError(f"{path}: it has a header but no samples")
        self._size, self.stated_s = length * self._frame_bytes, length / self.rate_hz
        squeezed = (layout.channels, layout.width) == (1, 2) and is_triggered(path.stem, chunks.body(b"ICMT"))
        self._expanded = Expanded(self._stored, self._size) if squeezed else None

    def frames(self, start: int) -> Generator[Floats]:
        read = self._expanded.read if self._expanded else self._stored
        at, step = start * self._frame_bytes, BLOCK_SAMPLES * self._frame_bytes
        try:
            while len(content := read(at, step)) >= self._frame_bytes:
                if self._expanded and self._expanded.is_damaged:
                    self.damage = _BAD_MARKER
                yield self._floats(content).reshape(-1, self.channels)
                at += step
        except OSError as error:
            self.damage = f"{STOPPED_EARLY} ({error.strerror})"

    def close(self) -> None:
        self._file.close()

    def _stored(self, at: int, count: int) -> bytes:
        if (count := min(count, self._size - at)) <= 0:
            return b""
        self._file.seek(self._start + at)
        if len(content := self._file.read(count)) < count:
            self.damage = CUT_OFF
        return content

    def _floats(self, content: bytes) -> Floats:
        kind, width = self._layout.kind, self._layout.width
        count = len(content) // self._frame_bytes * self.channels
        if width != 3:
            return as_floats(np.frombuffer(content, f"{kind}{width}", count))
        # Each sample with a neighbour's byte as its lowest, which the mask clears.
        padded = b"\0" + content if kind[0] == "<" else content + b"\0"
        return as_floats(np.ndarray(count, f"{kind}4", padded, strides=(3,)) & -256)
