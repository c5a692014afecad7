"""Short-time power spectra, in blocks that fit the processor's cache."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

_FRAMES_AT_ONCE = 64


def power_blocks(
    samples: Floats, window: NDArray[np.float64], *, hop: int, bins: slice, padding: int = 0
) -> Iterator[tuple[slice, Floats]]:
    """Which frames each block has, and their squared magnitudes (frames, bins).

    `padding` samples are mirrored at each end. In float32, the transform's rounding would move quiet
    bins across their medians, so only its result is rounded.
    """
    frames = 1 + (len(samples) + 2 * padding - len(window)) // hop
    stretch = np.zeros((_FRAMES_AT_ONCE - 1) * hop + len(window))
    framed = np.lib.stride_tricks.sliding_window_view(stretch, len(window))[::hop]
    windowed, spectra = np.empty(framed.shape), np.empty((len(framed), len(window) // 2 + 1), complex)
    for first in range(0, frames, _FRAMES_AT_ONCE):
        count = min(_FRAMES_AT_ONCE, frames - first)
        stretch[:] = _mirrored(samples, first * hop - padding, len(stretch))
        np.fft.rfft(np.multiply(framed, window, out=windowed), out=spectra)
        power = np.abs(spectra[:count, bins].astype(np.complex64))
        yield slice(first, first + count), np.square(power, out=power)


def _mirrored(samples: Floats, start: int, length: int) -> Floats:
    if 0 <= start <= len(samples) - length:
        return samples[start : start + length]
    period = max(2 * len(samples) - 2, 1)
    places = np.arange(start, start + length) % period
    return samples.take(np.minimum(places, period - places))
