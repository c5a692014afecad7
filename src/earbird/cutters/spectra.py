"""Short-time power spectra, in blocks that fit the processor's cache."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

_FRAMES_AT_ONCE = 64


def power_blocks(
    samples: Floats, window: NDArray[np.float64], *, hop: int, bins: slice
) -> Iterator[tuple[slice, Floats]]:
    """The squared magnitudes (frames, bins) of each block of frames, and which frames those are."""
    frames = sliding_window_view(samples, len(window))[::hop]
    for at in range(0, len(frames), _FRAMES_AT_ONCE):
        # In float32, the transform's rounding would move quiet bins across their medians.
        parts = np.fft.rfft(frames[at : at + _FRAMES_AT_ONCE] * window)[:, bins].astype(np.complex64)
        yield slice(at, at + len(parts)), np.square(np.abs(parts))
