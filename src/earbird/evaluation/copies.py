"""Finding the same audio in two files, though one was cut, resampled, made louder or encoded again.

Pairs of spectral peaks propose where two files line up (Wang 2003), and their waveforms decide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.errors import AudioError
from earbird.parallel import each_recording

_RATE_HZ, _FRAME, _HOP = 16_000, 1024, 256
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_CHUNK = 2048 * _HOP
# A peak is the loudest point within this many frames and bins, and these bins start at 250 Hz.
_AROUND, _BINS = (7, 15), slice(16, 496)
_PEAKS_PER_S, _PARTNERS, _FARTHEST = 12, 4, 127
# A pair that is commoner than this tells nothing, and would make the search quadratic.
_COMMONEST = 12
_LEAST_VOTES, _TRIED_PER_FILE = 3, 20
_COMPARED_S, _LEAST_S = 4, 0.5
_LEAST_CORRELATION = 0.7


@dataclass(frozen=True)
class Sketch:
    """One recording. `marks` has, for each pair of peaks, its code and its first frame: shape (2, pairs)."""

    path: Path
    duration_s: float
    damage: str
    silent: bool
    marks: NDArray[np.int32]


@dataclass(frozen=True)
class Overlap:
    """`second` starts `offset_s` into `first`. They are `whole` copies if neither holds much else."""

    first: Path
    second: Path
    offset_s: float
    whole: bool


def sketch(path: Path) -> Sketch:
    """Decode all of a recording. Raises AudioError if it cannot be read."""
    marks, held, waiting, length, silent = [], list[Floats](), 0, 0, True
    with Reader(path, rate_hz=_RATE_HZ) as reader:
        for samples in chain((block.samples for block in reader.blocks()), [None]):
            if samples is not None:
                held.append(samples)
                waiting, length, silent = (
                    waiting + len(samples),
                    length + len(samples),
                    silent and not samples.any(),
                )
            while waiting >= (_CHUNK if samples is not None else 1):
                joined = np.concatenate(held)
                marks.append(_marks(joined[:_CHUNK], (length - waiting) // _HOP))
                held, waiting = [joined[_CHUNK:]], max(waiting - _CHUNK, 0)
        if not length:
            raise AudioError(f"{path}: it holds no audio")
        return Sketch(path, length / _RATE_HZ, reader.damage, silent, np.concatenate(marks, axis=1))


def find_overlaps(sketches: Sequence[Sketch]) -> list[Overlap]:
    """The pairs of recordings that share audio."""
    proposed = list(_proposals(sketches))
    results = each_recording(lambda each: _confirmed(*each), proposed)
    return [each for each in results if isinstance(each, Overlap)]


def _marks(samples: Floats, first_frame: int) -> NDArray[np.int32]:
    if len(samples) < _FRAME:
        return np.empty((2, 0), np.int32)
    spectra = np.abs(np.fft.rfft(sliding_window_view(samples, _FRAME)[::_HOP] * _WINDOW))[:, _BINS]
    # Against each frequency's own level, hum and a microphone's colour make no peaks.
    spectra /= np.median(spectra[::4], axis=0) + 1e-3 * spectra.max() + 1e-20
    frames, bins = np.nonzero(
        (spectra == _spread(_spread(spectra, _AROUND[0]).T, _AROUND[1]).T) & (spectra > 0)
    )
    # Ranked among their neighbours in time, peaks stay the same wherever a file is cut.
    level, kept = spectra[frames, bins], np.zeros(len(frames), bool)
    reach = _RATE_HZ // _HOP // 2
    for at, (low, high) in enumerate(np.searchsorted(frames, [frames - reach, frames + reach]).T.tolist()):
        kept[at] = np.count_nonzero(level[low:high] >= level[at]) <= _PEAKS_PER_S
    frames, bins, pairs = frames[kept], bins[kept], []
    for step in range(1, _PARTNERS + 1):
        apart = frames[step:] - frames[:-step]
        codes = (bins[:-step] << 16) | (bins[step:] << 7) | apart
        pairs.append(np.stack([codes, frames[:-step] + first_frame])[:, apart <= _FARTHEST])
    return np.concatenate(pairs, axis=1).astype(np.int32)


def _spread(values: Floats, reach: int) -> Floats:
    """The maximum within `reach` rows on each side, where reach + 1 is a power of two."""
    for step in (1 << power for power in range(reach.bit_length())):
        larger, values = np.maximum(values[step:], values[:-step]), values.copy(order="K")
        values[step:] = larger
        np.maximum(values[:-step], larger, out=values[:-step])
    return values


def _proposals(sketches: Sequence[Sketch]) -> Iterator[tuple[Sketch, Sketch, int, int]]:
    """Two recordings, how many frames into the first the second starts, and a frame of the first in both."""
    if len(sketches) < 2:
        return
    codes, frames = np.concatenate([each.marks for each in sketches], axis=1)
    files = np.repeat(np.arange(len(sketches), dtype=np.int32), [each.marks.shape[1] for each in sketches])
    order = np.argsort(codes, kind="stable")
    order = order[np.bincount(codes)[codes[order]] <= _COMMONEST]
    codes, frames, files = codes[order], frames[order], files[order]
    votes, places = [], []
    for step in range(1, _COMMONEST):
        at = np.flatnonzero((codes[:-step] == codes[step:]) & (files[:-step] != files[step:]))
        pair = files[at].astype(np.int64) * len(sketches) + files[at + step]
        votes.append((pair << 25) + (frames[at] - frames[at + step] + (1 << 24)))
        places.append(frames[at])
    order = np.argsort(ballots := np.concatenate(votes))
    ballots, voted_at = ballots[order], np.concatenate(places)[order]
    # A cut between two frames splits the vote between them.
    counts = np.searchsorted(ballots, ballots + 1, "right") - np.arange(len(ballots))
    strong, tried, done = np.flatnonzero(counts >= _LEAST_VOTES), np.zeros(len(sketches), int), set()
    for best in strong[np.argsort(-counts[strong], kind="stable")].tolist():
        pair, offset = divmod(int(ballots[best]), 1 << 25)
        both = list(divmod(pair, len(sketches)))
        if pair not in done and tried[both].min() < _TRIED_PER_FILE:
            done.add(pair)
            tried[both] += 1
            middle = np.sort(voted_at[best : best + counts[best]])[counts[best] // 2]
            yield sketches[both[0]], sketches[both[1]], offset - (1 << 24), int(middle)


def _confirmed(first: Sketch, second: Sketch, offset_frames: int, middle_frame: int) -> Overlap | None:
    offset_s = offset_frames * _HOP / _RATE_HZ
    low_s, high_s = max(offset_s, 0), min(first.duration_s, offset_s + second.duration_s)
    start_s = max(min(middle_frame * _HOP / _RATE_HZ - _COMPARED_S / 2, high_s - _COMPARED_S), low_s)
    length_s = min(_COMPARED_S, high_s - start_s)
    if length_s < _LEAST_S:
        return None
    parts = _read(first.path, start_s, length_s), _read(second.path, start_s - offset_s, length_s)
    if _correlation(*parts) < _LEAST_CORRELATION:
        return None
    whole = high_s - low_s >= 0.8 * max(first.duration_s, second.duration_s)
    return Overlap(first.path, second.path, offset_s, whole)


def _read(path: Path, start_s: float, length_s: float) -> Floats:
    with Reader(path, rate_hz=_RATE_HZ) as reader:
        return reader.read(round(start_s * _RATE_HZ), round((start_s + length_s) * _RATE_HZ))


def _correlation(first: Floats, second: Floats) -> float:
    """At the best lag within three frames, with strong frequencies damped, so that hum is no match."""
    size, band = 2 * _COMPARED_S * _RATE_HZ, 250
    spectra = np.stack([np.fft.rfft(each.astype(float), size)[:-1] for each in (first, second)])
    spectra[:, : size * 250 // _RATE_HZ] = 0
    power = np.mean(np.abs(spectra.reshape(2, -1, band)) ** 2, axis=2)
    spectra /= np.sqrt(power + 0.01 * power.max(axis=1, keepdims=True) + 1e-30).repeat(band, axis=1)
    # The envelope over the lags does not depend on a phase or on a fraction of a sample.
    lags = np.abs(np.fft.ifft(spectra[0] * spectra[1].conj(), size)) * size
    return float(np.roll(lags, 3 * _HOP)[: 6 * _HOP].max() / (np.linalg.norm(spectra, axis=1).prod() + 1e-30))
