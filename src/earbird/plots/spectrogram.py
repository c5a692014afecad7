"""A spectrogram to look at, of the same size for any length of recording."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbird.audio.blocks import Floats
from earbird.audio.channels import Channel
from earbird.audio.reader import Audio, Reader

_RATE_HZ, _FRAME, _HOP = 24_000, 512, 256
_MOST_COLUMNS = 2000
_FRAMES_AT_ONCE = 4096


@dataclass(frozen=True)
class Overview:
    """Levels of shape (frequencies, columns), from 0 Hz to `top_hz` and from 0 s to `duration_s`."""

    levels_db: Floats
    duration_s: float
    top_hz: float = _RATE_HZ / 2


def overview(audio: Audio, *, duration_s: float, channel: Channel = "auto") -> Overview:
    """Each column holds the loudest of its frames, so that short calls show in long recordings."""
    frames = max(math.ceil(duration_s * _RATE_HZ / _HOP), 1)
    per_column = math.ceil(frames / _MOST_COLUMNS)
    step = math.ceil(_FRAMES_AT_ONCE / per_column) * per_column
    window, columns = np.hanning(_FRAME).astype(np.float32), []
    with Reader(audio, rate_hz=_RATE_HZ, channel=channel) as reader:
        for first in range(0, frames, step):
            count = min(step, frames - first)
            length = (count - 1) * _HOP + _FRAME
            samples = reader.read(first * _HOP, first * _HOP + length)
            framed = sliding_window_view(np.pad(samples, (0, length - len(samples))), _FRAME)[::_HOP]
            columns.append(
                np.maximum.reduceat(np.abs(np.fft.rfft(framed * window)), range(0, count, per_column))
            )
    levels = np.concatenate(columns).T
    return Overview(20 * np.log10(levels + 1e-7), levels.shape[1] * per_column * _HOP / _RATE_HZ)
