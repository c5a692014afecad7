"""Embeddings as a survey keeps them: a length, and a direction in 16-bit integers.

That is as small as float16, more exact, and several times as fast to compare.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

_ONE = np.iinfo(np.int16).max


@dataclass(frozen=True)
class Packed:
    lengths: Floats
    directions: NDArray[np.int16]

    @staticmethod
    def of(embeddings: Floats) -> Packed:
        lengths = np.linalg.norm(embeddings, axis=1).astype("<f4")
        return Packed(lengths, np.rint(embeddings / lengths.clip(1e-30)[:, None] * _ONE).astype("<i2"))

    @staticmethod
    def from_bytes(lengths: bytes, directions: bytes) -> Packed:
        own = np.frombuffer(lengths, "<f4")
        return Packed(own, np.frombuffer(directions, "<i2").reshape(len(own), -1))

    def embeddings(self) -> Floats:
        return np.asarray(self.directions * (self.lengths[:, None] / _ONE), np.float32)

    def cosines(self, direction: Floats) -> Floats:
        return np.asarray(self.directions.astype(np.float32) @ (direction / _ONE))
