"""From a recording's channels to one.

The mean is right for sound microphones, and "auto" leaves it only on evidence: it turns over a channel that
would cancel another, drops a dead one, and turns down one whose noise would drown what the others hear.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats

type Channel = Literal["auto", "mean"] | int

# Each segment on a fixed grid has its own weights. It is shorter where it would take too much memory.
_SEGMENT_S, _MOST_VALUES, _FADE_S = 3, 1 << 23, 0.01
# A channel is lively for this many segments from one in which a cell stands out of its noise.
_LIVELY_SEGMENTS, _STANDS_OUT_DB = 4, 13
# The spectra sample a quarter of the time.
_FRAME_S, _HOP_FRAMES, _LEAST_FRAMES, _BAND_HZ = 0.01, 4, 16, (150, 12_000)
# A lively channel's noise may be this many times the quietest one's noise, or its whole power.
_OVER_NOISE, _OVER_POWER = 100, 4
# Idle channels with this many times the noise of the lively ones are turned down to that share of it. That
# must hold for most frequencies, or for most of those of hum and wind: a steady trill is idle too.
_IDLE_NOISE, _IDLE_NOISE_LEFT, _HUM_HZ = 1.7, 0.1, 800
_OPPOSED, _VOTES_DB, _LEAST_VOTES = -0.5, 9.5, 6
_MEAN_OVER_GEOMETRIC = math.exp(np.euler_gamma)
_TINY = np.float32(1e-12)


def chosen_channel(number: int | None, *, raw: bool) -> Channel:
    """What `--channel` and `--raw` come to."""
    return number or ("mean" if raw else "auto")


def channel_problem(channel: Channel, channels: int) -> str:
    """Why this channel cannot be read, or ""."""
    if channel in ("auto", "mean") or (isinstance(channel, int) and 1 <= channel <= channels):
        return ""
    return f"it has no channel {channel}, only {'one' if channels == 1 else f'1 to {channels}'}"


def average(frames: Floats) -> Floats:
    """From (samples, channels) to (samples,)."""
    if (channels := frames.shape[1]) == 1:
        return frames[:, 0]
    # Column by column: NumPy's mean over a short last axis is many times slower.
    total = sum((frames[:, channel] for channel in range(1, channels)), frames[:, 0])
    return total / np.float32(channels)


class Mixer:
    """Mixes one stream of frames, which must begin at `first_needed`."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._segment = min(_SEGMENT_S * rate_hz, _MOST_VALUES // channels)
        self._fade = np.linspace(1, 0, round(_FADE_S * rate_hz), dtype=np.float32)
        length = 1 << round(np.log2(max(_FRAME_S * rate_hz, 64)))
        self._window = np.hanning(length).astype(np.float32)
        low, high = (round(hertz * length / rate_hz) for hertz in _BAND_HZ)
        self._band = slice(max(low, 2), min(high, length // 2))
        self._hum_bins = max(round(_HUM_HZ * length / rate_hz) - self._band.start, 1)
        self._lively: deque[NDArray[np.bool_]] = deque(maxlen=_LIVELY_SEGMENTS)
        self._even = np.full(channels, 1 / channels, np.float32)

    def first_needed(self, start: int) -> int:
        """Where to begin so that the samples from `start` on are those of a reading from 0."""
        return max(start // self._segment - _LIVELY_SEGMENTS, 0) * self._segment

    def mix(self, frames: Iterator[Floats]) -> Iterator[Floats]:
        before = None
        for segment in _regrouped(frames, self._segment):
            is_sliver = before is not None and len(segment) < self._segment // 4
            weights = before if before is not None and is_sliver else self._weights(segment)
            mono = average(segment) if np.array_equal(weights, self._even) else _weighted(segment, weights)
            if before is not None and not np.array_equal(weights, before):
                head = segment[: len(self._fade)]
                mono[: len(head)] += _weighted(head, before - weights) * self._fade[: len(head)]
            before = weights
            yield mono

    def _weights(self, segment: Floats) -> Floats:
        spectra = self._spectra(segment)
        if spectra is None:
            self._lively.append(np.zeros(len(self._even), np.bool_))
            return self._even
        power = np.square(spectra.real) + np.square(spectra.imag)
        sounding = power.max(axis=(1, 2)) > _TINY
        # Steady noise and hum lie along time, clicks along frequency. A bird is what neither explains.
        power += _TINY
        excess = 10 * np.log10(power)
        # In noise, the geometric mean is this much less than the mean. Hum pulses, so it needs the other.
        quarters = np.array([each.mean(axis=1) for each in np.array_split(power, 4, axis=1)])
        floor = np.maximum(10 ** (excess.mean(axis=1) / 10) * _MEAN_OVER_GEOMETRIC, quarters.min(axis=0))
        excess -= 10 * np.log10(floor)[:, None]
        excess -= np.maximum(excess.mean(axis=2, keepdims=True) + 10 * math.log10(_MEAN_OVER_GEOMETRIC), 0)
        self._lively.append(excess.max(axis=(1, 2)) > _STANDS_OUT_DB)
        if not sounding.any():
            return self._even
        lively = np.any(self._lively, axis=0) & sounding
        gains = _gains(floor, quarters.mean(axis=0), lively, self._hum_bins) * sounding
        weights = gains * _signs(spectra, excess, gains) / gains.sum()
        return self._even if (weights == weights[0]).all() else weights.astype(np.float32)

    def _spectra(self, segment: Floats) -> NDArray[np.complex64] | None:
        """(channels, frames, bins), on a scale where the loudest sample is 1. None if there is too little."""
        length, channels = len(self._window), segment.shape[1]
        hop = max(min(_HOP_FRAMES * length, (len(segment) - length) // _LEAST_FRAMES), 1)
        if len(segment) < 2 * length:
            return None
        views = np.lib.stride_tricks.sliding_window_view(segment, length, axis=0)[::hop]
        pieces = np.empty((channels, len(views), length), np.float32)
        np.subtract(views.transpose(1, 0, 2), segment[0, :, None, None], out=pieces)
        if (peak := max(pieces.max(), -pieces.min())) < 1e-30:
            return None
        pieces -= pieces.mean(axis=2, keepdims=True)
        pieces *= self._window * length / peak  # NumPy keeps single precision only in a scaled transform
        return np.asarray(np.fft.rfft(pieces, norm="forward")[..., self._band])


def _gains(floor: Floats, power: Floats, lively: NDArray[np.bool_], hum_bins: int) -> NDArray[np.float64]:
    """From the spectra (channels, bins) of steady noise and of all sound. An idle one's clicks are noise."""
    if not lively.any():
        return np.ones(len(floor))
    noise = floor.mean(axis=1)
    quietest = np.argmin(np.where(lively, noise, np.inf))
    allowed = max(_OVER_NOISE * noise[quietest], _OVER_POWER * power[quietest].mean())
    powers = np.minimum(allowed / noise.astype(np.float64), 1)
    ratios = power[~lively].sum(axis=0) / (powers[:, None] * floor)[lively].sum(axis=0)
    masking = max(np.median(ratios), np.median(ratios[:hum_bins]))
    powers[~lively] = _IDLE_NOISE_LEFT / masking if masking > _IDLE_NOISE else 1
    return np.asarray(np.sqrt(powers))


def _signs(spectra: NDArray[np.complex64], excess: Floats, gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each cell that stands out votes with its phase against the clearest channel's."""
    leading = np.flatnonzero(gains == gains.max())
    first = leading[np.argmax(excess[leading].max(axis=(1, 2)))]
    cells = excess[first] > _VOTES_DB
    chosen = spectra[:, cells] if cells.sum() >= _LEAST_VOTES else spectra[:, ::4].reshape(len(gains), -1)
    cross = chosen * chosen[first].conj()
    signs = np.where((cross.real / (np.abs(cross) + _TINY**2)).mean(axis=1) < _OPPOSED, -1.0, 1.0)
    return np.asarray(signs * signs[leading[0]])


def _weighted(frames: Floats, weights: Floats) -> Floats:
    """Not a matrix product, whose rounding can depend on where the array lies in memory."""
    parts = (frames[:, channel] * weight for channel, weight in enumerate(weights) if weight)
    return sum(parts, np.zeros(len(frames), np.float32))


def _regrouped(frames: Iterator[Floats], length: int) -> Iterator[Floats]:
    held: list[Floats] = []
    room = length
    for rest in frames:
        while len(rest) >= room:
            yield np.concatenate([*held, rest[:room]])
            held, rest, room = [], rest[room:], length
        held.append(rest)
        room -= len(rest)
    if room < length:
        yield np.concatenate(held)
