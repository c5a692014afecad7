"""Sliding windows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Interval, Piece


@dataclass(frozen=True)
class Windows:
    """Windows of `length` samples every `hop`.

    A `shifted` tail is one whole window that ends with the recording. In a `padded` one, windows keep to
    their grid for as long as they start within the recording, as BirdNET's do.
    """

    length: int
    hop: int
    tail: Literal["shifted", "padded"] = "shifted"
    kind: Literal["windows"] = "windows"

    def __post_init__(self) -> None:
        if not 0 < self.hop <= self.length or self.tail not in ("shifted", "padded"):
            raise ValueError(f"no cutter is {self}")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length,)

    def describe(self, rate_hz: int) -> str:
        return f"windows of {self.length / rate_hz:g} s every {self.hop / rate_hz:g} s"

    def ranges(self, start: int, stop: int, *, final: bool = True) -> list[Interval]:
        """Unless `stop` is `final`, the window that ends there is left to whoever cuts what follows."""
        last = max(stop - self.length, start)
        if final and self.tail == "padded":
            starts = list(range(start, stop, self.hop))
        else:
            starts = [*range(start, last, self.hop), *([last] if final else [])]
        return [(at, min(at + self.length, stop)) for at in starts]

    def cut(self, samples: Floats) -> list[Piece]:
        return [Piece(self.fill(samples[a:b]), ((a, b),)) for a, b in self.ranges(0, len(samples))]

    def fill(self, samples: Floats) -> Floats:
        """Complete a short window with silence."""
        missing = self.length - len(samples)
        return np.pad(samples, (0, missing)) if missing else samples
