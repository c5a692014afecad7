"""A cutter's pieces on disk, so that a recording is separated once."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.cutters.kinds import Cutter
from earbird.cutters.median_clipping import SignalSegments
from earbird.cutters.pieces import Piece
from earbird.storage import write_atomically, write_text
from earbird.training.examples.cache import cache_file

# Part of every key: raise it when a cutter's pieces change.
_VERSION = 1


@dataclass(frozen=True)
class CachedPieces:
    """A file of pieces, one for each list of `intervals`, and then of `noise_segments`.

    They are float32: in float16, rounding would fill the quiet bands that the papers' features show.
    """

    path: Path
    shape: tuple[int, ...]
    length: int
    intervals: list[list[list[int]]]
    noise_segments: int
    damage: str

    def __len__(self) -> int:
        return len(self.intervals)

    def piece(self, number: int) -> Floats:
        size = math.prod(self.shape)
        return np.fromfile(self.path, np.float32, size, offset=4 * size * number).reshape(self.shape)

    def noise(self, number: int) -> Floats:
        return self.piece(len(self) + number)


def cache_pieces(paths: Sequence[Path], cutter: Cutter, *, rate_hz: int) -> CachedPieces:
    """Cut each of the files that make one recording, unless that was done for them as they are now."""
    values = cache_file(paths, [_VERSION, rate_hz, asdict(cutter)], suffix=".f32")
    if not ((facts := values.with_suffix(".json")).exists() and values.exists()):
        pieces: list[Piece] = []
        noise: list[Piece] = []
        length, damage = 0, ""
        for path in paths:
            with Reader(path, rate_hz=rate_hz) as reader:
                samples, damage = reader.read_whole(), reader.damage or damage
            own, quiet = (
                cutter.separate(samples) if isinstance(cutter, SignalSegments) else (cutter.cut(samples), [])
            )
            pieces, noise, length = pieces + own, noise + quiet, length + len(samples)
        with write_atomically(values) as file:
            file.writelines(np.ascontiguousarray(piece.values).data for piece in pieces + noise)
        about = {"length": length, "intervals": [piece.intervals for piece in pieces], "damage": damage}
        write_text(facts, json.dumps(about | {"noise_segments": len(noise)}))
    return CachedPieces(values, cutter.shape, **json.loads(facts.read_bytes()))
