"""The papers' cutters written plainly on other libraries, to hold the fast ones against."""

import librosa
import numpy as np
from matplotlib import mlab
from scipy import ndimage
from skimage import morphology


def _mask(power, factor, length):
    on = (power > factor * np.median(power, axis=1, keepdims=True)) & (
        power > factor * np.median(power, axis=0)
    )
    # A frame of off pixels stands for the outside, whichever way scikit-image treats borders.
    on = morphology.opening(np.pad(on, 4), np.ones((4, 4), bool))[4:-4, 4:-4]
    frames = on.any(axis=0)
    for _ in range(2):
        frames = ndimage.binary_dilation(frames, np.ones(4, bool))
    return frames.repeat(np.diff(np.arange(len(frames) + 1) * length // len(frames)))


def signal_and_noise(samples):
    """Which samples are signal, and which are noise."""
    power = np.abs(librosa.stft(samples, n_fft=512, hop_length=128, pad_mode="reflect"))[4:232] ** 2
    power = (power - power.min()) / (np.ptp(power) or 1)
    return _mask(power, 3, len(samples)), ~_mask(power, 2.5, len(samples))


def filtered_cells(samples, remove_empty):
    density, _, _ = mlab.specgram(
        samples * 32768.0, NFFT=512, Fs=16_000, window=np.hamming(512), noverlap=256
    )
    levels = np.log10(np.maximum(density, 1e-10))[:200]
    starts = range(0, levels.shape[1], 30)
    kept = np.zeros((20, len(starts)), bool)
    for row, band in enumerate(np.split(levels, 20)):
        for column, start in enumerate(starts):
            cell = np.sort(band[:, start : start + 30], axis=None)
            kept[row, column] = cell.mean() >= 0 and cell[-10:].mean() >= 1.5 * (band.mean() + band.std())
    if not kept.any():
        return levels
    filtered = levels * np.kron(ndimage.binary_dilation(kept), np.ones((10, 30)))[:, : levels.shape[1]]
    return filtered[:, (filtered == 0).sum(axis=0) <= 190] if remove_empty else filtered


def as_mask(runs, length):
    mask = np.zeros(length, bool)
    for start, stop in runs:
        mask[start:stop] = True
    return mask
