"""The one way to read audio: any range of any recording, in mono, at the rate asked for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import soxr

from earbird.audio.arrays import ArraySource, Samples
from earbird.audio.blocks import Block, Floats, length_problem
from earbird.audio.channels import Channel, channel_problem
from earbird.audio.decoding import open_file
from earbird.audio.stream import MonoStream
from earbird.errors import AudioError
from earbird.storage import StrPath

type Audio = StrPath | Samples

# BirdCLEF's longest soundscape lasts 2 h 18 min.
LONGEST_WHOLE_H = 3
# Enough for any unit of work and the window after it.
_FIRST_ROOM = 8_000_000


class Reader:
    """Reads ranges of a recording, at its own rate if none is given.

    `channel` is a number from 1, the plain "mean" of all, or "auto": the mean without what spoils it.
    What a range holds never depends on what was read before it.
    """

    def __init__(self, audio: Audio, *, rate_hz: int | None, channel: Channel = "auto") -> None:
        source = ArraySource(audio) if isinstance(audio, Samples) else open_file(Path(audio))
        if problem := channel_problem(channel, source.channels) or length_problem(source.stated_s):
            source.close()
            raise AudioError(f"{audio}: {problem}")
        self._source = MonoStream(source, channel)
        self._audio, self.own_rate_hz = audio, source.rate_hz
        self.rate_hz = rate_hz or self.own_rate_hz

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    @property
    def damage(self) -> str:
        """What was wrong with the audio read so far, or ""."""
        return self._source.damage

    def read(self, start: int = 0, stop: int | None = None) -> Floats:
        """The samples from `start` up to `stop`; fewer where the recording ends first."""
        # One array is resized in place, where joining blocks would need twice the memory.
        samples, count = (
            np.empty(_FIRST_ROOM if stop is None else min(max(stop - start, 0), _FIRST_ROOM), np.float32),
            0,
        )
        for block in self.blocks(start, stop):
            if (end := count + len(block.samples)) > len(samples):
                samples.resize(end + end // 8, refcheck=False)
            samples[count:end], count = block.samples, end
        samples.resize(count, refcheck=False)
        return samples

    def read_whole(self) -> Floats:
        """All samples, for a method that needs them at once."""
        most = LONGEST_WHOLE_H * 3600 * self.rate_hz
        if not len(samples := self.read(0, most + 1)):
            raise AudioError(f"{self._audio}: it holds no audio")
        if len(samples) > most:
            raise AudioError(
                f"{self._audio}: longer than {LONGEST_WHOLE_H} hours, and this method holds a whole "
                "recording in memory. Split the file"
            )
        return samples

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        """The same samples as a stream of consecutive blocks."""
        if self.own_rate_hz == self.rate_hz:
            yield from self._source.blocks(start, stop)
            return
        # Both sample grids meet on whole seconds. One more second at each end lets the filter settle.
        first_s = max(start // self.rate_hz - 1, 0)
        native_stop = None if stop is None else (stop // self.rate_hz + 2) * self.own_rate_hz
        position = first_s * self.rate_hz
        for samples in self._resample(self._source.blocks(first_s * self.own_rate_hz, native_stop)):
            if len((part := Block(position, samples).within(start, stop)).samples):
                yield part
            position += len(samples)

    def _resample(self, blocks: Iterator[Block]) -> Iterator[Floats]:
        resampler = soxr.ResampleStream(self.own_rate_hz, self.rate_hz, 1, dtype="float32")
        for block in blocks:
            yield resampler.resample_chunk(block.samples)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
