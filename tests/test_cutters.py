import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from references import as_mask, filtered_cells, signal_and_noise
from scipy import ndimage

from earbird.audio import reader
from earbird.audio.reader import Reader
from earbird.cutters import cell_filter
from earbird.cutters.cell_filter import FilteredCells
from earbird.cutters.median_clipping import Clipping, SignalSegments, block_frames, smooth
from earbird.errors import AudioError


def calls(length, seed, *, noise=0.001):
    """Noise with a few whistles and a stretch of digital silence."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(0, noise, length)
    for start in rng.integers(length, size=1 + length // 40_000):
        part = samples[start : start + rng.integers(500, 6000)]
        part += rng.uniform(0.001, 0.5) * np.sin(np.arange(len(part)) ** 1.05 * rng.uniform(0.3, 1.2))
    samples[length // 3 : length // 3 + length // 50 * (seed % 2)] = 0
    return samples.astype(np.float32)


@settings(max_examples=20)
@given(length=st.integers(512, 3000) | st.integers(3000, 100_000), seed=st.integers(0, 99))
def test_the_masks_are_those_of_librosa_and_scikit_image(length, seed):
    clipping = Clipping(samples := calls(length, seed))
    signal, noise = (as_mask(runs, length) for runs in (clipping.signal(), clipping.noise()))
    np.testing.assert_array_equal((signal, noise), signal_and_noise(samples))
    assert not (signal & noise).any()


def test_the_masks_on_real_recordings(real_data):
    for path in sorted((real_data / "focal/audio").glob("*/*"))[::100]:
        with Reader(path, rate_hz=22_050) as file:
            clipping = Clipping(samples := file.read_whole())
        found = [as_mask(runs, len(samples)) for runs in (clipping.signal(), clipping.noise())]
        np.testing.assert_array_equal(found, signal_and_noise(samples))


@given(seed=st.integers(0, 999), frames=st.integers(1, 40))
def test_a_frame_needs_a_whole_block_within_the_image(seed, frames):
    on = np.random.default_rng(seed).random((8, frames)) < 0.85
    np.testing.assert_array_equal(block_frames(on), ndimage.binary_opening(on, np.ones((4, 4))).any(axis=0))


def test_a_frame_turns_on_four_before_it_and_two_after():
    assert np.flatnonzero(smooth(np.arange(20) == 10)).tolist() == list(range(6, 13))


@given(length=st.integers(1, 60_000), segment=st.sampled_from([700, 5000, 66_150]), seed=st.integers(0, 99))
def test_segments_loop_their_wave_and_know_their_source(length, segment, seed):
    clipping = Clipping(samples := calls(length, seed))
    signal, noise = (np.flatnonzero(as_mask(runs, length)) for runs in (clipping.signal(), clipping.noise()))
    separated = SignalSegments(segment).separate(samples)
    for pieces, places in zip(separated, (signal if len(signal) else np.arange(length), noise), strict=True):
        looped = np.resize(places, (-(-len(places) // segment), segment))
        for piece, own in zip(pieces, looped, strict=True):
            np.testing.assert_array_equal(piece.values, samples[own])
            np.testing.assert_array_equal(np.flatnonzero(as_mask(piece.intervals, length)), np.unique(own))


def test_silence_is_segmented_whole():
    signal, noise = SignalSegments(1000).separate(np.zeros(3000, np.float32))
    assert [each.intervals for each in signal] == [((0, 1000),), ((1000, 2000),), ((2000, 3000),)]
    assert len(noise) == 3


@settings(max_examples=25)
@given(
    length=st.integers(600, 300_000),
    seed=st.integers(0, 99),
    noise=st.sampled_from([1e-5, 1e-3, 3e-3]),
    remove_empty=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:Only one segment")
def test_the_cell_filter_agrees_with_a_plain_one(length, seed, noise, remove_empty):
    expected = filtered_cells(samples := calls(length, seed, noise=noise), remove_empty)
    pieces = FilteredCells(310, remove_empty).cut(samples)
    starts = [min(at, max(expected.shape[1] - 310, 0)) for at in range(0, expected.shape[1], 310)]
    padded = np.pad(expected, ((0, 0), (0, 310)))
    np.testing.assert_allclose(
        [each.values for each in pieces], [padded[:, at : at + 310] for at in starts], atol=1e-4
    )


def whistle_at_20_s():
    samples = np.random.default_rng(0).normal(0, 0.001, 30 * 16_000)
    samples[320_000:324_000] += 0.3 * np.sin(np.arange(4000)) * np.hanning(4000)
    return samples.astype(np.float32)


def test_a_filtered_piece_knows_its_source():
    [piece] = FilteredCells(310, True).cut(whistle_at_20_s())
    [(start, stop)] = piece.intervals
    assert 300_000 < start < 320_000 and 324_000 < stop < 345_000
    assert len(FilteredCells(310, False).cut(whistle_at_20_s())) == 7


@pytest.mark.parametrize("length", [1, 511, 4160])
def test_without_a_kept_cell_the_spectrogram_is_unfiltered(length):
    [piece] = FilteredCells(310, True).cut(np.zeros(length, np.float32))
    frames = max(1 + (length - 512) // 256, 1)
    assert piece.values == pytest.approx(np.tile(np.where(np.arange(310) < frames, -10, 0), (200, 1)))
    assert piece.intervals[0][1] <= length


def test_keeping_every_cell_keeps_the_sound():
    tone = (np.sin(np.arange(5000)) * np.hanning(5000)).astype(np.float32)
    assert cell_filter.kept_sound(tone, np.ones((200, 18), bool)) == pytest.approx(tone, abs=1e-4)


def test_a_recording_too_long_to_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "LONGEST_WHOLE_H", 1)
    soundfile.write(tmp_path / "a.wav", np.zeros(3_600_001), 1000)
    with Reader(tmp_path / "a.wav", rate_hz=1000) as file, pytest.raises(AudioError, match="Split the file"):
        file.read_whole()
