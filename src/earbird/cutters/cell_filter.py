"""Tóth and Czeba's (2016) filter of spectrogram cells, and their pieces."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags, Piece, Splice, merge_intervals, runs_of
from earbird.cutters.spectra import power_blocks

RATE_HZ, FRAME, HOP, ROWS = 16_000, 512, 256, 200
CELL_ROWS, CELL_FRAMES = 10, 30
# The rule compares logarithms with 0, so it only works in the units of 16-bit samples.
_FULL_SCALE = 32_768
_LOUDEST, _FACTOR = 10, 1.5
_MOST_ZEROS = 0.95
_WINDOW = np.hamming(FRAME)


def log_density(samples: Floats) -> Floats:
    """Log10 of the one-sided power spectral density, (ROWS, frames)."""
    samples = np.pad(samples, (0, FRAME - len(samples))) if len(samples) < FRAME else samples
    scale = np.full(ROWS, 2 * _FULL_SCALE**2 / (RATE_HZ * np.square(_WINDOW).sum()), np.float32)
    scale[0] /= 2
    levels = np.empty((ROWS, 1 + (len(samples) - FRAME) // HOP), np.float32)
    for frames, block in power_blocks(samples, _WINDOW, hop=HOP, bins=slice(ROWS)):
        levels[:, frames] = np.log10(np.maximum(block * scale, 1e-10)).T
    return levels


def loud_cells(levels: Floats) -> Flags:
    """The cells (bands, blocks) whose loudest values stand out from their band."""
    whole = levels.shape[1] // CELL_FRAMES * CELL_FRAMES
    flags = []
    for band in levels.reshape(-1, CELL_ROWS, levels.shape[1]):
        limit = _FACTOR * (band.mean(dtype=np.float64) + band.std(dtype=np.float64))
        cells = band.T[:whole].reshape(-1, CELL_ROWS * CELL_FRAMES), band.T[whole:].reshape(1, -1)
        flags.append(np.concatenate([_stand_out(each, limit) for each in cells if each.size]))
    return np.array(flags)


def _stand_out(cells: Floats, limit: float) -> Flags:
    loudest = np.sort(cells)[:, -_LOUDEST:]
    flags: Flags = (cells.mean(axis=1) >= 0) & (loudest.mean(axis=1) >= limit)
    return flags


def with_neighbours(cells: Flags) -> Flags:
    framed = np.pad(cells, 1)
    return cells | framed[:-2, 1:-1] | framed[2:, 1:-1] | framed[1:-1, :-2] | framed[1:-1, 2:]


def as_pixels(cells: Flags, frames: int) -> Flags:
    return cells.repeat(CELL_ROWS, axis=0).repeat(CELL_FRAMES, axis=1)[:, :frames]


def filled_frames(filtered: Floats) -> Flags:
    filled: Flags = np.count_nonzero(filtered, axis=0) >= round((1 - _MOST_ZEROS) * ROWS)
    return filled


def kept_sound(samples: Floats, pixels: Flags) -> Floats:
    """The sound of the true pixels (ROWS, frames) alone, by overlap-add."""
    padded = np.pad(samples, (HOP, FRAME + HOP))
    frames, sound = sliding_window_view(padded, FRAME)[::HOP], np.zeros_like(padded)
    # Halves of this window add up to 1, and one more frame at each end covers the edges.
    window, gains = np.hanning(FRAME + 1)[:-1], np.zeros(FRAME // 2 + 1)
    for at, frame in enumerate(frames):
        gains[:ROWS] = pixels[:, min(max(at - 1, 0), pixels.shape[1] - 1)]
        if gains.any():
            sound[at * HOP : at * HOP + FRAME] += np.fft.irfft(np.fft.rfft(frame * window) * gains)
    return sound[HOP : HOP + len(samples)]


@dataclass(frozen=True)
class FilteredCells:
    """The filtered spectrogram of a whole recording at RATE_HZ, in pieces of `frames` columns."""

    frames: int
    remove_empty: bool
    kind: Literal["cells"] = "cells"

    def __post_init__(self) -> None:
        if self.frames < 1:
            raise ValueError(f"no cutter is {self}")

    @property
    def shape(self) -> tuple[int, ...]:
        return (ROWS, self.frames)

    def describe(self, rate_hz: int) -> str:
        empty = "without" if self.remove_empty else "with"
        return f"pieces of {self.frames * HOP / rate_hz:g} s of the cell filter, {empty} empty frames"

    def cut(self, samples: Floats) -> list[Piece]:
        image = log_density(samples)
        kept = np.ones(image.shape[1], bool)
        if (cells := with_neighbours(loud_cells(image))).any():
            image[~as_pixels(cells, image.shape[1])] = 0
            if self.remove_empty and (filled := filled_frames(image)).any():
                image, kept = image[:, filled], filled
        last, splice = max(image.shape[1] - self.frames, 0), Splice(runs_of(kept))
        if missing := max(self.frames - image.shape[1], 0):
            image = np.pad(image, ((0, 0), (0, missing)))
        pieces = []
        for start in (*range(0, last, self.frames), last):
            sources = splice.sources(start, start + self.frames)
            ranges = ((first * HOP, min((stop - 1) * HOP + FRAME, len(samples))) for first, stop in sources)
            pieces.append(Piece(image[:, start : start + self.frames], merge_intervals(ranges)))
        return pieces
