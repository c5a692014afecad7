"""The shapes in which audio moves through earbird."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

MIN_RATE_HZ, MAX_RATE_HZ = 1_000, 1_000_000
MAX_CHANNELS = 64
BLOCK_SAMPLES = 1 << 16
# Full scale is 1, but some programs write floats in 32-bit integer units.
_LARGEST_SAMPLE = 2.0**32
NOT_NUMBERS = "samples that are not numbers were read as silence"


@dataclass(frozen=True)
class Block:
    """Mono samples, and the position of the first one in the recording."""

    start: int
    samples: Floats

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    def within(self, start: int, stop: int | None) -> "Block":
        """The part that lies in a range of positions; it may be empty."""
        end = None if stop is None else max(stop - self.start, 0)
        return Block(max(start, self.start), self.samples[max(start - self.start, 0) : end])


class Source(Protocol):
    """A recording at its own rate. `damage` says what could not be read so far, if anything."""

    rate_hz: int
    damage: str

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        """Consecutive blocks from `start` up to `stop` or the recording's end."""
        ...

    def close(self) -> None: ...


def mix_down(frames: Floats) -> tuple[Floats, bool]:
    """Average (samples, channels) to (samples,), and say whether non-numbers had to be zeroed."""
    broken = not (frames.min() >= -_LARGEST_SAMPLE and frames.max() <= _LARGEST_SAMPLE)
    if broken:
        frames = np.where(np.abs(frames) <= _LARGEST_SAMPLE, frames, np.float32(0))
    if (channels := frames.shape[1]) == 1:
        return frames[:, 0], broken
    # Column by column: NumPy's mean over a short last axis is many times slower.
    total = sum((frames[:, channel] for channel in range(1, channels)), frames[:, 0])
    return total / np.float32(channels), broken


def layout_problem(rate_hz: float, channels: int) -> str:
    """Why audio of this rate and channel count is refused, or "" if it is not."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ or rate_hz % 1:
        return f"the sample rate is {rate_hz} Hz, not a whole number from {MIN_RATE_HZ} to {MAX_RATE_HZ}"
    if not 1 <= channels <= MAX_CHANNELS:
        return f"it has {channels} channels, not 1 to {MAX_CHANNELS}"
    return ""
