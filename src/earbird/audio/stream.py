"""A recording in mono at its own rate, with a little of the past kept for ranges that overlap."""

from collections import deque
from collections.abc import Generator, Iterator
from itertools import chain

import numpy as np

from earbird.audio.blocks import Block, Floats, Source
from earbird.audio.channels import Channel, Mixer, average

_REMEMBERED_S = 20
# Full scale is 1, but some programs write floats in 32-bit integer units.
_LARGEST_SAMPLE = 2.0**32
_NOT_NUMBERS = "samples that are not numbers were read as silence"


class MonoStream:
    def __init__(self, source: Source, channel: Channel) -> None:
        self._source, self._channel = source, channel
        self._recent: deque[Block] = deque()
        self._position = 0
        self._blocks: Generator[Block] | None = None
        self._has_holes = False

    @property
    def damage(self) -> str:
        return self._source.damage or (_NOT_NUMBERS if self._has_holes else "")

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        """Consecutive blocks from `start` up to `stop` or the recording's end."""
        behind = start < (self._recent[0].start if self._recent else self._position)
        far_ahead = start > self._position + _REMEMBERED_S * self._source.rate_hz
        if self._blocks is None or behind or (far_ahead and self._source.seeks):
            self._recent.clear()
            self._position, self._blocks = start, self._mixed(start)
        for block in chain(list(self._recent), self._read_on(self._blocks)):
            if len((part := block.within(start, stop)).samples):
                yield part
            if stop is not None and block.stop >= stop:
                return

    def close(self) -> None:
        self._blocks = None
        self._source.close()

    def _read_on(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            self._position = block.stop
            self._recent.append(block)
            while self._recent[0].stop < block.start - _REMEMBERED_S * self._source.rate_hz:
                self._recent.popleft()
            yield block

    def _mixed(self, start: int) -> Generator[Block]:
        if self._channel == "auto" and self._source.channels > 1:
            mixer = Mixer(self._source.rate_hz, self._source.channels)
            position = mixer.first_needed(start)
            mono = mixer.mix(self._numbers(position))
        else:
            position, mono = start, map(average, self._numbers(start))
        for samples in mono:
            if len((part := Block(position, samples).within(start, None)).samples):
                yield part
            position += len(samples)

    def _numbers(self, start: int) -> Iterator[Floats]:
        columns = slice(self._channel - 1, self._channel) if isinstance(self._channel, int) else slice(None)
        for frames in (each[:, columns] for each in self._source.frames(start)):
            if frames.min() >= -_LARGEST_SAMPLE and frames.max() <= _LARGEST_SAMPLE:
                yield frames
            else:
                self._has_holes = True
                yield np.where(np.abs(frames) <= _LARGEST_SAMPLE, frames, np.float32(0))
