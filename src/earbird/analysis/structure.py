"""Telling a window that holds a sound from one of steady noise, at a small share of a network's cost.

Median clipping asks for blocks of pixels that each stand far above the background, and so loses songs that
a network still names. This sums the power in boxes of many shapes, and asks whether chance explains each.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbird.audio.blocks import Floats

# Frames this long resolve the harmonics of mains hum, which would otherwise beat like a trill.
_FRAME_S = 1 / 12
_FIRST_BIN, _BINS_A_BAND = 2, 5
_LEAST_FRAMES, _LEAST_BANDS = 8, 16
# Under a Hann window, neighbouring bins and frames share their noise, and count as less than one each.
_BIN_WORTH, _FRAME_WORTH = 0.51, 0.95
# In standard deviations. Steady noise exceeds it in about one window of a thousand.
_SURPRISE = 5.8
# Under this share of the strongest band lie only leakage and rounding.
_FLOOR = 1e-9
# A codec's cut-off: after this many even bands, the power falls within so many to this share.
_PLATEAU_BANDS, _CLIFF_BANDS, _CLIFF = 32, 24, 1e-4
# Real noise is never quite steady, so a large box must also be this much stronger.
_LEAST_EVENT = 1.2
_MAINS_HZ, _LINE, _LEAKAGE = np.array([50, 60, 100, 120, 150, 180]), 2.0, 0.03
# A steady song lies above the rumble that microphones and their filters shape.
_LEAST_STEADY_HZ, _LEAST_BUMP = 300, 1.08
# How many half boxes away a bump's flanks lie.
_REACH = 3


def has_structure(samples: Floats, *, rate_hz: int, top_hz: float) -> bool:
    """Whether anything up to `top_hz` is more than smooth, steady noise or hum. If in doubt, it is."""
    frame = _frame_length(rate_hz)
    bins = int(min(top_hz / rate_hz, 0.46) * frame) // _BINS_A_BAND * _BINS_A_BAND
    if len(samples) < (_LEAST_FRAMES + 1) * frame // 2 or bins < _LEAST_BANDS * _BINS_A_BAND:
        return True
    frames = sliding_window_view(samples, frame)[:: frame // 2]
    # A few frames are enough to hear a loud bird, which keeps a busy recording cheap.
    few = _power(frames[:: len(frames) // _LEAST_FRAMES][:_LEAST_FRAMES], bins)
    bins = _under_cliff(few)
    if _has_event(few[:, :bins], longest=1):
        return True
    power = _power(frames, bins)
    return _has_event(power, longest=len(frames) // 2) or _has_steady_song(power, bin_hz=rate_hz / frame)


@lru_cache(16)
def _frame_length(rate_hz: int) -> int:
    """The nearest length whose transform is fast."""
    lengths = np.outer([8, 9, 10, 12, 15], 2 ** np.arange(1, 16)).ravel()
    return int(lengths[np.abs(lengths - rate_hz * _FRAME_S).argmin()])


@lru_cache(16)
def _taper(frame: int) -> Floats:
    return np.hanning(frame + 1)[:-1].astype(np.float32)


def _power(frames: Floats, bins: int) -> Floats:
    """(frames, bins), without the first bins, which hold any offset."""
    power = np.empty((len(frames), bins), np.float32)
    for at in range(0, len(frames), _LEAST_FRAMES):  # larger arrays would each be fetched from the system
        spectra = np.fft.rfft(frames[at : at + _LEAST_FRAMES] * _taper(frames.shape[1]), norm="forward")
        np.abs(spectra[:, _FIRST_BIN : _FIRST_BIN + bins], out=power[at : at + _LEAST_FRAMES])
    return np.square(power, out=power)


def _under_cliff(power: Floats) -> int:
    """The bins under a lossy codec's cut-off. At its edge, bands flicker on and off."""
    bands = power.mean(axis=0).reshape(-1, _BINS_A_BAND).mean(axis=1)
    if len(bands) <= _PLATEAU_BANDS + _CLIFF_BANDS:
        return int(power.shape[1])
    # A cliff falls from an even plateau and never rises again, unlike the flank of a loud song.
    above = np.maximum.accumulate(bands[::-1])[::-1]
    plateaus = sliding_window_view(bands, _PLATEAU_BANDS)[:-_CLIFF_BANDS].min(axis=1)
    cliffs = np.flatnonzero(above[_PLATEAU_BANDS + _CLIFF_BANDS - 1 :] < _CLIFF * plateaus)
    if not len(cliffs):
        return int(power.shape[1])
    level = bands[cliffs[0] : cliffs[0] + _PLATEAU_BANDS].min()
    return int(np.flatnonzero(bands >= level)[-1] + 1) * _BINS_A_BAND


def _has_event(power: Floats, *, longest: int) -> bool:
    """Whether a box of up to `longest` frames stands out from what its bands hold in the whole window."""
    bands = power.reshape(len(power), -1, _BINS_A_BAND) @ np.ones(_BINS_A_BAND, np.float32)
    bands += _FLOOR * bands.max() + np.finfo(np.float32).tiny
    for width, strips in _boxes((bands / bands.mean(axis=0)).T, bands.shape[1] // 2):
        for length, boxes in _boxes(strips.T, longest):
            worth = (_BIN_WORTH * _BINS_A_BAND * width + 0.5) * (_FRAME_WORTH * length + 0.05)
            # A box is part of the mean that it is held against.
            if boxes.max() > width * length * max(
                _by_chance(worth / (1 - length / len(power))), _LEAST_EVENT
            ):
                return True
    return False


def _boxes(rows: Floats, most: int) -> Iterator[tuple[int, Floats]]:
    """The sums of 1, 2, 4 and more neighbouring rows. Each overlaps the next by half."""
    yield 1, rows
    size, sums = 2, rows[:-1] + rows[1:]
    while size <= most and len(sums):
        yield size, sums
        size, sums = 2 * size, sums[:-2:2] + sums[2::2]


def _by_chance(worth: float) -> float:
    """What the mean of this many exponential values hardly ever exceeds (Wilson and Hilferty 1931)."""
    return float((1 - 1 / (9 * worth) + _SURPRISE / (9 * worth) ** 0.5) ** 3)


def _has_steady_song(power: Floats, *, bin_hz: float) -> bool:
    """Whether the mean spectrum has a bump, as a trill leaves that lasts through the whole window."""
    spectrum = power.mean(axis=0)
    spectrum += _FLOOR * spectrum.max() + np.finfo(np.float32).tiny
    groups, worth = spectrum.reshape(-1, _BINS_A_BAND), _BIN_WORTH * _BINS_A_BAND * len(power) / 1.6
    bands = flanks = groups.mean(axis=1)
    if _hums(spectrum, bin_hz):
        # Look between the harmonics, and no deeper than they leak.
        leakage = _LEAKAGE * np.maximum.accumulate(groups.max(axis=1)[::-1])[::-1]
        valleys, worth = groups.min(axis=1), worth / 2
        bands, flanks = valleys * (valleys > leakage), np.maximum(valleys, leakage)
    first, octaves = int(_LEAST_STEADY_HZ / bin_hz / _BINS_A_BAND), np.log(np.arange(len(bands)) + 1.0)
    # On a slope, a faint bump would hide behind its higher flank.
    spread = octaves[first:] - octaves[first:].mean()
    slope = spread @ np.log(flanks[first:]) / (spread @ spread)
    tilted = np.stack([np.ones_like(octaves), np.exp(-slope * octaves)], axis=1)
    for width, sums in _boxes(
        np.stack([bands, flanks], axis=1)[..., None] * tilted[:, None], len(bands) // 4
    ):
        beside = np.maximum(sums[: -2 * _REACH, 1], sums[2 * _REACH :, 1])
        bumps = (sums[_REACH:-_REACH, 0] / beside)[max(first // max(width // 2, 1) - _REACH, 0) :]
        if bumps.max(initial=0) > max(_by_chance(worth * width), _LEAST_BUMP):
            return True
    return False


def _hums(spectrum: Floats, bin_hz: float) -> bool:
    at = np.rint(_MAINS_HZ / bin_hz).astype(int) - _FIRST_BIN
    return bool((spectrum[at] > _LINE * np.maximum(spectrum[np.maximum(at - 2, 0)], spectrum[at + 2])).any())
