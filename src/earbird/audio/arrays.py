"""An array in memory as a recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import BLOCK_SAMPLES, NOT_NUMBERS, Block, layout_problem, mix_down
from earbird.errors import AudioError


@dataclass(frozen=True)
class Samples:
    """Floats or PCM integers: (samples,), (samples, channels) or (channels, samples)."""

    values: NDArray[Any]
    rate_hz: int

    def __str__(self) -> str:
        return "<array>"


class ArraySource:
    def __init__(self, samples: Samples) -> None:
        values = samples.values
        if values.dtype.kind not in "fiu" or values.ndim not in (1, 2):
            raise AudioError(
                f"{samples}: expected numbers in 1 or 2 dimensions, not {values.dtype} {values.shape}"
            )
        if not values.size:
            raise AudioError(f"{samples}: it holds no samples")
        frames = values.reshape(len(values), -1)
        self._frames = frames if frames.shape[0] >= frames.shape[1] else frames.T
        if problem := layout_problem(samples.rate_hz, self._frames.shape[1]):
            raise AudioError(f"{samples}: {problem}")
        self.rate_hz = int(samples.rate_hz)
        self.damage = ""

    def blocks(self, start: int, stop: int | None) -> Iterator[Block]:
        frames = self._frames[:stop]
        kind, half_range = frames.dtype.kind, np.float32(2.0 ** (8 * frames.itemsize - 1))
        for at in range(start, len(frames), BLOCK_SAMPLES):
            part = frames[at : at + BLOCK_SAMPLES].astype(np.float32)
            mono, broken = mix_down(part if kind == "f" else part / half_range - np.float32(kind == "u"))
            if broken:
                self.damage = NOT_NUMBERS
            yield Block(at, mono)

    def close(self) -> None:
        pass
