"""Sliding windows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Piece


@dataclass(frozen=True)
class Windows:
    """Windows of `length` samples every `hop`, and a last one that ends with the recording."""

    length: int
    hop: int
    kind: Literal["windows"] = "windows"

    def __post_init__(self) -> None:
        if not 0 < self.hop <= self.length:
            raise ValueError(f"no cutter is {self}")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length,)

    def describe(self, rate_hz: int) -> str:
        return f"windows of {self.length / rate_hz:g} s every {self.hop / rate_hz:g} s"

    def cut(self, samples: Floats, *, offset: int = 0, final: bool = True) -> list[Piece]:
        """Cut samples that begin at `offset`.

        Unless they are `final`, the window that ends with them is left to whoever cuts what follows.
        """
        last = max(len(samples) - self.length, 0)
        starts = [*range(0, last, self.hop), *([last] if final else [])]
        parts = ((offset + start, samples[start : start + self.length]) for start in starts)
        return [Piece(self.fill(part), ((at, at + len(part)),)) for at, part in parts]

    def fill(self, samples: Floats) -> Floats:
        """Complete a short window with silence."""
        missing = self.length - len(samples)
        return np.pad(samples, (0, missing)) if missing else samples
