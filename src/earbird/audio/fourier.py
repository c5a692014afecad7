"""Resampling and filtering one window by itself, through its Fourier transform."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

_ORDER = 5
_PHASES = (4, 5)
# A Kaiser window of this many steps and this shape leaves under a millionth of what would alias.
_KERNEL_STEPS, _KERNEL_SHAPE = 8, 18


@dataclass(frozen=True)
class Band:
    """The frequencies to keep. Without `high_hz`, all from `low_hz` up."""

    low_hz: float = 0.0
    high_hz: float | None = None


def resample(samples: Floats, length: int) -> Floats:
    """The same span of time in `length` samples, taken as one period of a signal."""
    if len(samples) == length:
        return samples
    if not len(samples):
        return np.zeros(length, np.float32)
    shared = min(len(samples), length)
    count, step = shared // 2 + 1, len(samples) // (2 * length)
    if step > 1 and len(samples) % (_KERNEL_STEPS * step) == 0:
        spectrum = _first_bins(_thinned(samples, step), count)
        spectrum *= _undoing(len(samples), step, count)
    else:
        spectrum = _first_bins(samples, count)
    if shared % 2 == 0:
        # The shorter one's last bin stands for both a positive and a negative frequency of the longer.
        spectrum[-1] *= 2 if length < len(samples) else 0.5
    # A transform that need not scale its result is done in double precision, which takes longer.
    spectrum *= length
    return np.asarray(np.fft.irfft(spectrum, length), np.float32)


def _thinned(samples: Floats, step: int) -> Floats:
    """Smoothed means, `step` samples apart. They cost less than transforming every sample does."""
    own, following = _smoothing(step)
    rows = samples.reshape(-1, len(own))
    means = rows @ own
    spilt = rows @ following
    means[:-1] += spilt[1:]
    means[-1] += spilt[0]
    return np.ravel(means)


@lru_cache(8)
def _smoothing(step: int) -> Floats:
    """A column for each mean that begins in a row of samples: its weights in that row, and in the next."""
    kernel = np.pad(np.kaiser(_KERNEL_STEPS * step, _KERNEL_SHAPE), (0, _KERNEL_STEPS * step))
    columns = np.stack([np.roll(kernel, at * step) for at in range(_KERNEL_STEPS)], axis=1)
    return np.asarray(columns.reshape(2, -1, _KERNEL_STEPS), np.float32)


@lru_cache(8)
def _undoing(length: int, step: int, count: int) -> NDArray[np.complex64]:
    """The inverse of what the smoothing does to each bin."""
    turns = np.exp(2j * np.pi * np.arange(count) / length)
    return np.asarray(1 / np.polyval(_smoothing(step)[0, ::-1, 0], turns), np.complex64)


def _first_bins(samples: Floats, count: int) -> NDArray[np.complex64]:
    """From the transforms of every fourth sample or so: NumPy vectorises only across several at once."""
    if not (phases := next((each for each in _PHASES if len(samples) % each == 0), 0)):
        return np.asarray(np.fft.rfft(samples, norm="forward")[:count])
    period = len(samples) // phases
    parts, half = np.empty((phases, max(count, period // 2 + 1)), np.complex64), period // 2 + 1
    np.fft.rfft(samples.reshape(-1, phases).T, norm="forward", out=parts[:, :half])
    # Past its half each is its own mirror image, and past its period it repeats.
    mirrored = parts[:, half:period]
    np.conjugate(parts[:, period - half : 0 : -1][:, : mirrored.shape[1]], out=mirrored)
    for at in range(period, count, period):
        parts[:, at : at + period] = parts[:, : min(period, count - at)]
    parts = parts[:, :count]
    parts *= _delays(len(samples), phases, count)
    return np.asarray(parts.sum(axis=0))


@lru_cache(8)
def _delays(length: int, phases: int, count: int) -> NDArray[np.complex64]:
    turns = np.outer(np.arange(phases), np.arange(count)) / length
    return np.asarray(np.exp(-2j * np.pi * turns) / phases, np.complex64)


def keep_band(samples: Floats, band: Band, *, rate_hz: int) -> Floats:
    """Through a fifth-order Butterworth filter, forward only, as in BirdNET-Analyzer."""
    # Room for the filter to ring out, which would otherwise wrap around to the start.
    length = (len(samples) // rate_hz + 2) * rate_hz
    spectrum = np.fft.rfft(samples, length) * _response(band, length, rate_hz)
    return np.asarray(np.fft.irfft(spectrum, length)[: len(samples)], np.float32)


@lru_cache(8)
def _response(band: Band, length: int, rate_hz: int) -> NDArray[np.complex64]:
    """The analogue prototype, moved to the band, at the frequencies of the bilinear transform."""
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(length)).clip(min=1e-12)
    low = np.tan(np.pi * band.low_hz / rate_hz)
    if band.high_hz is None:
        moved = low / s
    else:
        high = np.tan(np.pi * band.high_hz / rate_hz)
        moved = (s * s + low * high) / (s * (high - low))
    poles = np.exp(1j * np.pi * (2 * np.arange(_ORDER) + _ORDER + 1) / (2 * _ORDER))
    response: NDArray[np.complex64] = (1 / np.prod(moved - poles[:, None], axis=0)).astype(np.complex64)
    return response
