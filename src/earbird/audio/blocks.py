"""The shapes in which audio moves through earbird."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

MIN_RATE_HZ, MAX_RATE_HZ = 1_000, 1_000_000
MAX_CHANNELS = 64
LONGEST_H = 1_000
BLOCK_SAMPLES = 1 << 16
CUT_OFF = "it is shorter than its header says"


@dataclass(frozen=True)
class Block:
    """Mono samples, and the position of the first one in the recording."""

    start: int
    samples: Floats

    @property
    def stop(self) -> int:
        return self.start + len(self.samples)

    def within(self, start: int, stop: int | None) -> Block:
        """The part that lies in a range of positions; it may be empty."""
        end = None if stop is None else max(stop - self.start, 0)
        return Block(max(start, self.start), self.samples[max(start - self.start, 0) : end])


class Source(Protocol):
    """A recording at its own rate. `damage` says what could not be read so far, if anything.

    One that `seeks` begins anywhere at the same cost. `stated_s` is what its header says, or else 0.
    """

    rate_hz: int
    channels: int
    stated_s: float
    seeks: bool
    damage: str

    def frames(self, start: int) -> Generator[Floats]:
        """Consecutive arrays (samples, channels) from `start` to the end. It voids any earlier call."""
        ...

    def close(self) -> None: ...


def layout_problem(rate_hz: float, channels: int) -> str:
    """Why audio of this rate and channel count is refused, or "" if it is not."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ or rate_hz % 1:
        return f"the sample rate is {rate_hz} Hz, not a whole number from {MIN_RATE_HZ} to {MAX_RATE_HZ}"
    if not 1 <= channels <= MAX_CHANNELS:
        return f"it has {channels} channels, not 1 to {MAX_CHANNELS}"
    return ""


def length_problem(seconds: float) -> str:
    too_long = seconds > LONGEST_H * 3600
    return f"its header gives it {seconds / 3600:.0f} hours, and the limit is {LONGEST_H}" if too_long else ""
