"""One recording's steps as a figure, and its signal and noise as audio."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.audio.writing import write_wav
from earbird.cutters import cell_filter, median_clipping
from earbird.cutters.median_clipping import BLOCK, Clipping, block_corners, block_frames, join, smooth, spread
from earbird.cutters.pieces import Flags
from earbird.plots.steps import Step, plot_steps
from earbird.progress import Listener
from earbird.storage import write_atomically


@dataclass(frozen=True)
class Separation:
    signal: Floats
    noise: Floats
    steps: list[Step]
    hop: int
    bins: range


def output_names(path: Path, cutter: str) -> list[str]:
    return [f"{path.stem}.{cutter}.{part}" for part in ("steps.png", "signal.wav", "noise.wav")]


def separate_recording(path: Path, folder: Path, cutter: str, listener: Listener) -> None:
    """Write the files of `output_names`, for the cutter "signal" or "cells"."""
    rate_hz = median_clipping.RATE_HZ if cutter == "signal" else cell_filter.RATE_HZ
    with Reader(path, rate_hz=rate_hz) as reader:
        samples = reader.read_whole()
        if reader.damage:
            listener.notice(f"{path}: {reader.damage}")
    result = _by_median_clipping(samples) if cutter == "signal" else _by_cells(samples)
    if not result.signal.any():
        listener.notice(f"{path}: no signal was found, so a model would get the whole recording")
    figure, *sounds = (folder / name for name in output_names(path, cutter))
    for sound, values in zip(sounds, (result.signal, result.noise), strict=True):
        with write_atomically(sound) as file:
            write_wav(file, values, rate_hz=rate_hz)
    bin_hz = rate_hz / median_clipping.FRAME
    range_hz = (result.bins.start * bin_hz, result.bins.stop * bin_hz)
    plot_steps(result.steps, figure, title=path.name, frame_s=result.hop / rate_hz, range_hz=range_hz)


def _by_median_clipping(samples: Floats) -> Separation:
    clipping = Clipping(samples)
    power = Step.of("Power spectrogram", clipping.power)
    noisy = ~smooth(block_frames(clipping.pixels(median_clipping.NOISE_FACTOR)))
    frames = block_frames(on := clipping.pixels(median_clipping.SIGNAL_FACTOR))
    signal, noise = clipping.runs(smooth(frames)), clipping.runs(noisy)
    del clipping  # the largest array, which the steps below need room for
    steps = [
        replace(power, image=np.log(power.image + 1e-10)),
        Step.of("Median clipping: over 3 times the median of both row and column", on),
        Step.of("After erosion and dilation by 4 x 4", _opened(on)),
        Step.of("Frames with a pixel", frames),
        Step.of("Signal: those frames, dilated twice", smooth(frames)),
        Step.of("Noise: the frames that the same steps leave out at 2.5 times the medians", noisy),
    ]
    bins = range(median_clipping.BINS.start, median_clipping.BINS.stop)
    return Separation(join(samples, signal), join(samples, noise), steps, median_clipping.HOP, bins)


def _opened(on: Flags) -> Flags:
    blocks = np.zeros_like(on)
    blocks[: 1 - BLOCK, : 1 - BLOCK] = block_corners(on)
    for _ in range(2):
        blocks = spread(blocks, before=0, after=BLOCK - 1).T
    return blocks


def _by_cells(samples: Floats) -> Separation:
    levels = cell_filter.log_density(samples)
    loud = cell_filter.loud_cells(levels)
    kept = cell_filter.as_pixels(cell_filter.with_neighbours(loud), levels.shape[1])
    filtered = np.where(kept, levels, 0)
    filled = cell_filter.filled_frames(filtered)
    # Emptied cells are drawn white, wherever 0 lies among the levels.
    filtered[~kept] = levels.min()
    steps = [
        Step.of("Log power spectral density", levels),
        Step.of("Cells that stand out from their band", cell_filter.as_pixels(loud, levels.shape[1])),
        Step.of("Those cells and their four neighbours", filtered),
        Step.of("Without the empty frames", filtered[:, filled]),
    ]
    signal = cell_filter.kept_sound(samples, kept)
    return Separation(signal, samples - signal, steps, cell_filter.HOP, range(cell_filter.ROWS))
