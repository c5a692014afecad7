"""Martinsson's (2017) separation of signal from noise by median clipping, and his segments."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags, Piece, Splice, merge_intervals, runs_of
from earbird.cutters.spectra import power_blocks

RATE_HZ, SEGMENT_S = 22_050, 3
FRAME, HOP, BINS = 512, 128, slice(4, 232)
SIGNAL_FACTOR, NOISE_FACTOR = 3.0, 2.5
BLOCK = 4
# The thesis dilates twice with four ones. An even kernel has no centre, so the reach is lopsided.
_FRAMES_BEFORE, _FRAMES_AFTER = 4, 2
_PIXELS_AT_ONCE = 100_000


class Clipping:
    """A recording's power (bins, frames) above its minimum, with the medians that clip it."""

    def __init__(self, samples: Floats) -> None:
        self._length = len(samples)
        self.power = np.empty((BINS.stop - BINS.start, 1 + len(samples) // HOP), np.float32)
        self._of_frames = np.empty(self.power.shape[1], np.float32)
        window = np.hanning(FRAME + 1)[:-1]
        for frames, block in power_blocks(samples, window, hop=HOP, bins=BINS, padding=FRAME // 2):
            self.power[:, frames] = block.T
            block.sort()
            self._of_frames[frames] = _middle(block)
        # The thesis also divides by the range, which changes no comparison with a median.
        least = self.power.min()
        self.power -= least
        self._of_frames -= least
        # A few rows at a time, so that no step needs a second spectrogram's memory.
        step = max(_PIXELS_AT_ONCE // self.power.shape[1], 1)
        self._groups = [slice(at, at + step) for at in range(0, len(self.power), step)]
        self._of_bins = np.concatenate([_medians(self.power[rows]) for rows in self._groups])

    def pixels(self, factor: float) -> Flags:
        """The pixels above `factor` times the medians of both their bin and their frame."""
        on, of_frames = np.empty(self.power.shape, bool), factor * self._of_frames
        for rows in self._groups:
            power = self.power[rows]
            np.logical_and(power > factor * self._of_bins[rows, None], power > of_frames, out=on[rows])
        return on

    def runs(self, frames: Flags) -> NDArray[np.int64]:
        """The (start, stop) samples of each run of frames."""
        return runs_of(frames) * self._length // len(frames)

    def signal(self) -> NDArray[np.int64]:
        return self.runs(smooth(block_frames(self.pixels(SIGNAL_FACTOR))))

    def noise(self) -> NDArray[np.int64]:
        return self.runs(~smooth(block_frames(self.pixels(NOISE_FACTOR))))


def block_corners(on: Flags) -> Flags:
    """The first pixel of each 4 x 4 block that is all on. Erosion and dilation leave just those blocks."""
    for step in (1, 2):
        on = on[step:] & on[:-step]
        on = on[:, step:] & on[:, :-step]
    return on


def block_frames(on: Flags) -> Flags:
    """The frames that keep a pixel after erosion and dilation."""
    first = np.zeros(on.shape[1], bool)
    first[: 1 - BLOCK] = block_corners(on).any(axis=0)
    return spread(first, before=0, after=BLOCK - 1)


def smooth(frames: Flags) -> Flags:
    return spread(frames, before=_FRAMES_BEFORE, after=_FRAMES_AFTER)


def spread(flags: Flags, *, before: int, after: int) -> Flags:
    """Let each true value turn on its neighbours along the first axis."""
    wider = flags.copy()
    for step in range(1, before + 1):
        wider[:-step] |= flags[step:]
    for step in range(1, after + 1):
        wider[step:] |= flags[:-step]
    return wider


def join(samples: Floats, runs: NDArray[np.int64]) -> Floats:
    return np.concatenate([samples[:0], *(samples[start:stop] for start, stop in runs.tolist())])


def _medians(rows: Floats) -> Floats:
    # np.median selects two places at once, which forgoes the vectorised selection.
    count = rows.shape[1]
    parted = np.partition(rows, count // 2)
    return _middle(np.stack([parted[:, : (count + 1) // 2].max(axis=1), parted[:, count // 2]], axis=1))


def _middle(ordered: Floats) -> Floats:
    count = ordered.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / np.float32(2)


@dataclass(frozen=True)
class SignalSegments:
    """The signal of a whole recording, joined and cut into segments of `length` samples."""

    length: int
    kind: Literal["signal"] = "signal"

    def __post_init__(self) -> None:
        if self.length < 1:
            raise ValueError(f"no cutter is {self}")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length,)

    def describe(self, rate_hz: int) -> str:
        return f"segments of {self.length / rate_hz:g} s of the signal that median clipping finds"

    def cut(self, samples: Floats) -> list[Piece]:
        return self._signal_segments(samples, Clipping(samples).signal())

    def separate(self, samples: Floats) -> tuple[list[Piece], list[Piece]]:
        """The segments of the signal, and those of the noise."""
        clipping = Clipping(samples)
        signal, noise = clipping.signal(), clipping.noise()
        del clipping
        return self._signal_segments(samples, signal), self._segments(samples, noise)

    def _signal_segments(self, samples: Floats, runs: NDArray[np.int64]) -> list[Piece]:
        return self._segments(samples, runs) or self._segments(samples, np.array([[0, len(samples)]]))

    def _segments(self, samples: Floats, runs: NDArray[np.int64]) -> list[Piece]:
        wave, splice, segments = join(samples, runs), Splice(runs), []
        for start in range(0, len(wave), self.length):
            values, sources = wave[start : start + self.length], splice.sources(start, start + self.length)
            if missing := self.length - len(values):
                values = np.concatenate([values, np.resize(wave[:missing], missing)])
                sources += splice.sources(0, missing)
            segments.append(Piece(values, merge_intervals(sources)))
        return segments
