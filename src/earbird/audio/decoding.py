"""Decoding a file with PyAV, which brings its own FFmpeg.

A sample's position is the one that it has when the file is decoded from its start. PCM and FLAC can
seek to exactly that. Lossy decoders carry state and their timestamps are rounded, so they never seek:
they read on from where they are, and keep a little of the past for ranges that overlap.
"""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from earbird.audio.blocks import BLOCK_SAMPLES, NOT_NUMBERS, Block, layout_problem, mix_down
from earbird.errors import AudioError

# Containers only: a playlist under an audio file's name would make FFmpeg open other files and hosts.
_FORMATS = "aac,aiff,amr,ape,asf,au,avi,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv"
# FFmpeg would otherwise spend 15 ms on each 16-bit WAV, searching it for a film's sound track in disguise.
_OPTIONS = {"format_whitelist": _FORMATS, "max_probe_packets": "1"}
_EXACT_FORMATS = {"aiff", "flac", "w64", "wav"}
_REMEMBERED_S = 20
_LONGEST_PACKET_S = 2
_NOT_AUDIO = "not a known audio format, or its header is damaged"
_CUT_OFF = "it is shorter than its header says"
STOPPED_EARLY = "reading stopped early"
_UNDECODABLE = "parts of it could not be decoded"


def stated_duration_s(path: Path) -> float:
    """What the header says or the bit rate suggests; 0 if that cannot be read."""
    try:
        with closing(FileSource(path)) as source:
            return source.stated_s
    except AudioError:
        return 0.0


def _gathered(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Small frames as large ones, because each further step costs more for a frame than decoding it does."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # it differs from those before it
            yield from queue.read_many(BLOCK_SAMPLES, partial=True)
            (queue := av.AudioFifo()).write(frame)
        if queue.samples >= BLOCK_SAMPLES:
            yield from queue.read_many(BLOCK_SAMPLES)
    yield from queue.read_many(BLOCK_SAMPLES, partial=True)


class FileSource:
    _decoded: Iterator[Block]

    def __init__(self, path: Path) -> None:
        self.damage = ""
        self._path = path
        self._resources = ExitStack()
        self._recent: deque[Block] = deque()
        self._restart(0)

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        behind = start < (self._recent[0].start if self._recent else self._position)
        if behind or (self._seeks_exactly and start > self._position + _REMEMBERED_S * self.rate_hz):
            self._restart(start)
        for block in chain(list(self._recent), self._read_on()):
            if len((part := block.within(start, stop)).samples):
                yield part
            if stop is not None and block.stop >= stop:
                return

    def close(self) -> None:
        self._resources.close()

    def _read_on(self) -> Iterator[Block]:
        for block in self._decoded:
            self._position = block.stop
            self._recent.append(block)
            while self._recent[0].stop < block.start - _REMEMBERED_S * self.rate_hz:
                self._recent.popleft()
            yield block

    def _restart(self, start: int) -> None:
        self.close()
        try:
            self._open()
        except BaseException:
            self.close()
            raise
        self._recent.clear()
        self._position = 0
        self._decoded = decoded = self._decode(*self._frames_from(start if self._seeks_exactly else 0))
        self._resources.callback(decoded.close)

    def _open(self) -> None:
        try:
            file = self._resources.enter_context(self._path.open("rb"))
            if not file.peek(1):
                raise self._error("the file is empty")
            self._container = self._resources.enter_context(av.open(file, "r", container_options=_OPTIONS))
        except av.FFmpegError:
            raise self._error(_NOT_AUDIO) from None
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        if not self._container.streams.audio:
            raise self._error("the file has no audio track")
        self._stream = self._container.streams.audio[0]
        codec = self._stream.codec_context
        if codec is None or not codec.sample_rate:
            raise self._error(_NOT_AUDIO)
        if problem := layout_problem(codec.sample_rate, codec.layout.nb_channels):
            raise self._error(problem)
        self.rate_hz, self.stated_s = codec.sample_rate, (self._container.duration or 0) / av.time_base
        self._seeks_exactly = self._container.format.name in _EXACT_FORMATS and codec.name.startswith(
            ("pcm_", "flac")
        )

    def _frames_from(self, start: int) -> tuple[int, Iterator[av.AudioFrame]]:
        """Frames from `start` or earlier, and the position of the first."""
        if start:
            try:
                self._container.seek(start, stream=self._stream)
                frames = self._frames()
                first = next(frames, None)
                if first is not None and first.pts is not None and first.pts <= start:
                    return first.pts, chain([first], frames)
            except av.FFmpegError:
                pass
            # The seek missed, as it does past the end. Reading from the start cannot.
            self.close()
            self._open()
        return 0, self._frames()

    def _frames(self) -> Iterator[av.AudioFrame]:
        """The frames from where the file stands. Silence stands in for lost ones, to keep later times."""
        return self._fill_gaps(self._decode_packets()) if self._seeks_exactly else self._decode_packets()

    def _decode_packets(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:
                    self.damage = _CUT_OFF
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    self.damage = _UNDECODABLE
                    if not self._seeks_exactly:
                        lost_s = min(
                            (packet.duration or 0) * (self._stream.time_base or 0), _LONGEST_PACKET_S
                        )
                        yield from self._silence(round(lost_s * self.rate_hz))
        except (av.FFmpegError, OSError) as error:
            self.damage = f"{STOPPED_EARLY} ({error.strerror})"

    def _fill_gaps(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """For frames whose timestamps count samples."""
        expected = None
        for frame in frames:
            if frame.pts is not None:
                if expected is not None and expected < frame.pts < (self._stream.duration or 0):
                    self.damage = _UNDECODABLE
                    yield from self._silence(frame.pts - expected)
                expected = frame.pts
            expected = None if expected is None else expected + frame.samples
            yield frame

    def _silence(self, samples: int) -> Iterator[av.AudioFrame]:
        for at in range(0, samples, BLOCK_SAMPLES):
            zeros = np.zeros((1, min(samples - at, BLOCK_SAMPLES)), np.float32)
            frame = av.AudioFrame.from_ndarray(zeros, format="flt", layout="mono")
            frame.sample_rate = self.rate_hz
            yield frame

    def _decode(self, position: int, frames: Iterator[av.AudioFrame]) -> Generator[Block]:
        for frame in self._as_floats(frames):
            mono, broken = mix_down(np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1))
            if broken:
                self.damage = NOT_NUMBERS
            yield Block(position, mono)
            position += len(mono)
        if not position:
            raise self._error("the file holds no audio that can be decoded")
        if self._seeks_exactly and position < (self._stream.duration or 0):
            self.damage = _CUT_OFF

    def _as_floats(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Files joined end to end may change rate or channels."""
        for _, run in groupby(
            _gathered(frames), lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
        ):
            converter = av.AudioResampler("flt", rate=self.rate_hz)
            try:
                for frame in chain(run, [None]):
                    yield from converter.resample(frame)
            except av.FFmpegError:
                self.damage = _UNDECODABLE

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"{self._path}: {cause}")
