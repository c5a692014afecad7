"""Where in a recording the song is, judged without a model."""

import numpy as np

from earbird.audio.blocks import Floats

_BANDS = 35
_FRAMES_A_STEP = 4


def step_samples(rate_hz: int) -> int:
    """The samples that one value of `song_activity` stands for: about 0.1 s."""
    return rate_hz // 40 * _FRAMES_A_STEP


def song_activity(samples: Floats, *, rate_hz: int) -> Floats:
    """How far each step rises above the steady background of its frequency bands.

    Bands are weighed by the root of their background. Weighing by the background itself would favour
    faint, distant birds in quiet bands, and not weighing would favour wind.
    """
    step = step_samples(rate_hz)
    frames = np.pad(samples, (0, -len(samples) % step)).reshape(-1, step // _FRAMES_A_STEP)
    frames = frames / (np.abs(frames).max() or 1)
    power = np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1]))) ** 2
    edges = np.linspace(6, power.shape[1], _BANDS, endpoint=False).astype(int)  # from 240 Hz up
    bands = np.add.reduceat(power, edges, axis=1)
    bands += 1e-5 * bands.max() + 1e-20
    background = np.median(bands, axis=0)
    excess = np.maximum(bands - 3 * background, 0) / np.sqrt(background * background.mean())
    activity: Floats = np.sqrt(excess.sum(axis=1)).reshape(-1, _FRAMES_A_STEP).mean(axis=1).astype(np.float32)
    return activity
