"""Opening a file, and decoding the compressed ones with PyAV, which brings its own FFmpeg.

A sample's position is the one that it has when the file is decoded from its start. PCM and FLAC can
seek to exactly that. Lossy decoders carry state and their timestamps are rounded, so they never seek:
they count the samples on the way.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from earbird.audio.arrays import as_floats
from earbird.audio.blocks import BLOCK_SAMPLES, Floats, Source, layout_problem
from earbird.audio.channels import average
from earbird.audio.chunks import SAMPLES, Chunks
from earbird.audio.losses import UNDECODABLE, Packet, Step, watch_losses
from earbird.audio.pcm import STOPPED_EARLY as STOPPED_EARLY
from earbird.audio.pcm import PcmSource, find_layout, measure_samples
from earbird.errors import AudioError

# Containers only: a playlist under an audio file's name would make FFmpeg open other files and hosts.
_FORMATS = "aac,aiff,amr,ape,asf,au,avi,caf,flac,matroska,mov,mp3,mpegts,ogg,w64,wav,wv"
# FFmpeg would otherwise spend 15 ms on a WAV, searching it for a film's sound track in disguise.
_OPTIONS = {"format_whitelist": _FORMATS, "max_probe_packets": "1"}
_EXACT_FORMATS = {"aiff", "flac", "w64", "wav"}
# An MP3 decoder's state goes back a few frames, so one that starts this early gives the same samples.
_SETTLING_S = 2
_NOT_AUDIO = "not a known audio format, or its header is damaged"
_NO_INDEX = "an MP4 or M4A file whose index is missing or damaged, as when it is cut off"


def open_file(path: Path) -> Source:
    damage = ""
    try:
        if path.is_file():
            with ExitStack() as resources:
                chunks = Chunks(file := resources.enter_context(path.open("rb")))
                if layout := find_layout(chunks):
                    source = PcmSource(path, file, chunks, layout)
                    resources.pop_all()
                    return source
                if SAMPLES in chunks.found:
                    _, damage = measure_samples(file, chunks)
        return CompressedSource(path, damage)
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror or error}") from None


def stated_duration_s(path: Path) -> float:
    """What the header says or the bit rate suggests; 0 if that cannot be read."""
    try:
        with closing(open_file(path)) as source:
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


class CompressedSource:
    """`damage` is what is already known to be wrong with the sizes in its header."""

    def __init__(self, path: Path, damage: str) -> None:
        self._path, self.damage = path, damage
        self._options = _OPTIONS | ({"ignore_length": "1"} if damage else {})
        self._resources, self._is_used = ExitStack(), False
        self._open()

    def frames(self, start: int) -> Generator[Floats]:
        if self._is_used:
            self._open()
        self._is_used = True
        position, frames = self._seek(start) if self.seeks else self._skip(start)
        for frame in self._interleaved(frames):
            values = as_floats(frame.to_ndarray()).reshape(frame.samples, -1)
            if values.shape[1] != self.channels:
                values = np.repeat(average(values)[:, None], self.channels, axis=1)
            if position + len(values) > start:
                yield values[max(start - position, 0) :]
            position += len(values)
        if not position:
            raise self._error("the file holds no audio that can be decoded")

    def close(self) -> None:
        self._resources.close()

    def _open(self) -> None:
        self.close()
        try:
            self._open_stream()
        except BaseException:
            self.close()
            raise

    def _open_stream(self) -> None:
        head = b""
        try:
            self._file = file = self._resources.enter_context(self._path.open("rb"))
            if not (head := file.peek(8)):
                raise self._error("the file is empty")
            opened = av.open(file, "r", container_options=self._options)
            self._container = self._resources.enter_context(opened)
        except av.FFmpegError:
            raise self._error(_NO_INDEX if head[4:8] == b"ftyp" else _NOT_AUDIO) from None
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        if not self._container.streams.audio:
            raise self._error("the file has no audio track")
        self._stream = self._container.streams.audio[0]
        codec, kind = self._stream.codec_context, self._container.format.name
        if codec is None or not codec.sample_rate:
            raise self._error(_NOT_AUDIO)
        self.rate_hz, self.channels = codec.sample_rate, codec.layout.nb_channels
        if problem := layout_problem(self.rate_hz, self.channels):
            raise self._error(problem)
        self.stated_s = (self._container.duration or 0) / av.time_base
        self._exact = kind in _EXACT_FORMATS and codec.name.startswith(("pcm_", "flac"))
        # A FLAC that was cut from a longer one without encoding it again keeps that one's timestamps.
        self.seeks = self._exact and not self._stream.start_time
        self._losses = watch_losses(self._path, self._stream, exact=self._exact)

    def _seek(self, start: int) -> tuple[int, Iterator[av.AudioFrame]]:
        """Frames from `start` or earlier, and the position of the first."""
        if start:
            try:
                self._container.seek(int(start), stream=self._stream)
                frames = chain.from_iterable(map(self._decode, self._steps()))
                first = next(frames, None)
                if first is not None and first.pts is not None and first.pts <= start:
                    return first.pts, chain([first], frames)
            except av.FFmpegError, OSError:
                pass
            # The seek missed, as it does past the end. Reading from the start cannot.
            self._open()
        return self._skip(start)

    def _skip(self, start: int) -> tuple[int, Iterator[av.AudioFrame]]:
        """The same by counting from the file's start. MP3 frames need not be decoded for that."""
        position, steps, frames = 0, self._steps(), list[av.AudioFrame]()
        frame_samples, settling_from = 0, start - _SETTLING_S * self.rate_hz
        while position < settling_from and (step := next(steps, None)) is not None:
            if isinstance(step, float):
                if position + step * self.rate_hz > settling_from:
                    steps = chain([step], steps)
                    break
                position, self.damage = position + round(step * self.rate_hz), UNDECODABLE
            elif frame_samples and self._losses.steady:
                position += frame_samples
            else:
                frames = list(self._decode(step))
                stop = position + sum(each.samples for each in frames)
                if stop > start or any(each.sample_rate != self.rate_hz for each in frames):
                    break
                position, frames = stop, []
                if position:  # the encoder's delay is behind
                    frame_samples = round(self._losses.seconds(step) * self.rate_hz)
        return position, chain(frames, chain.from_iterable(map(self._decode, steps)))

    def _steps(self) -> Iterator[Step]:
        try:
            yield from self._losses.steps(self._packets())
        except (av.FFmpegError, OSError) as error:
            self.damage = f"{STOPPED_EARLY} ({error.strerror})"
        else:
            self.damage = self._losses.damage or self.damage

    def _packets(self) -> Iterator[Packet]:
        """FFmpeg gives up on a long stretch of rubbish, but goes on from there when asked again."""
        reached = -1
        while True:
            try:
                yield from self._container.demux(self._stream)
            except av.InvalidDataError:
                self.damage, before, reached = UNDECODABLE, reached, self._file.tell()
                if reached > before:
                    continue
            return

    def _decode(self, step: Step) -> Iterable[av.AudioFrame]:
        """Silence stands in for what is lost, to keep later times."""
        if isinstance(step, float):
            self.damage = UNDECODABLE
            if self._losses.steady:  # what came before the gap may have been skipped
                self._stream.codec_context.flush_buffers()
            return self._silence(step)
        try:
            frames = self._stream.decode(step)
        except av.FFmpegError:
            self.damage = UNDECODABLE
            return self._silence(self._losses.give_up(step))
        if self._exact:
            self._losses.decoded_ticks = sum([each.samples for each in frames])
        return frames

    def _silence(self, seconds: float) -> Iterator[av.AudioFrame]:
        samples = round(seconds * self.rate_hz)
        for at in range(0, samples, BLOCK_SAMPLES):
            zeros = np.zeros((1, min(samples - at, BLOCK_SAMPLES)), np.float32)
            frame = av.AudioFrame.from_ndarray(zeros, format="flt", layout="mono")
            frame.sample_rate = self.rate_hz
            yield frame

    def _interleaved(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """All at the file's first rate, since files joined end to end may change rate or channels."""
        for (rate_hz, layout, kind), run in groupby(
            _gathered(frames), lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
        ):
            if rate_hz == self.rate_hz and (layout == "mono" or av.AudioFormat(kind).is_packed):
                yield from run
                continue
            converter = av.AudioResampler("flt", rate=self.rate_hz)
            try:
                for frame in chain(run, [None]):
                    yield from converter.resample(frame)
            except av.FFmpegError:
                self.damage = UNDECODABLE

    def _error(self, cause: str) -> AudioError:
        return AudioError(f"{self._path}: {cause}")
