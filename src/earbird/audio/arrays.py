"""An array in memory as a recording."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import BLOCK_SAMPLES, Floats, layout_problem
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
        self.rate_hz, self.channels = int(samples.rate_hz), self._frames.shape[1]
        self.stated_s, self.seeks, self.damage = len(self._frames) / self.rate_hz, True, ""

    def frames(self, start: int) -> Generator[Floats]:
        for at in range(start, len(self._frames), BLOCK_SAMPLES):
            yield as_floats(self._frames[at : at + BLOCK_SAMPLES])

    def close(self) -> None:
        pass


def as_floats(values: NDArray[Any]) -> Floats:
    """A copy in which full scale is 1."""
    if values.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return values.astype(np.float32)
    floats: Floats = np.multiply(values, 2.0 ** (1 - 8 * values.itemsize), dtype=np.float32)
    if values.dtype.kind == "u":
        floats -= 1
    return floats
