import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import signal

from earbird.analysis.method import Method
from earbird.analysis.units import cut_recording
from earbird.audio.arrays import Samples
from earbird.audio.fourier import Band, keep_band, resample
from earbird.cutters.windows import Windows


def noise(length):
    return np.random.default_rng(length).normal(size=length).astype(np.float32)


@given(old=st.integers(1, 300), new=st.integers(1, 300))
@example(old=800, new=100)
@example(old=400, new=100)
@example(old=792, new=99)
@example(old=132_300, new=144_000)
@example(old=66_150, new=144_000)
@example(old=4, new=9)
@example(old=32, new=4)
@example(old=1_152_000, new=144_000)
@example(old=750_000, new=144_000)
@example(old=1_500_000, new=144_000)
def test_resampling_is_scipys(old, new):
    np.testing.assert_allclose(resample(noise(old), new), signal.resample(noise(old), new), atol=1e-5)


@pytest.mark.parametrize("hertz", [24_001, 48_000, 72_001, 75_000, 96_000, 119_999, 168_001, 191_999])
def test_a_bat_leaves_no_trace_in_a_resampled_window(hertz):
    call = np.sin(2 * np.pi * hertz * np.arange(384_000) / 384_000 + 1).astype(np.float32)
    assert np.abs(resample(call, 48_000)).max() < 2e-6


@pytest.mark.parametrize(("low", "high"), [(0, 3000), (40, None), (500, 8000), (2000, 2100)])
def test_the_band_filter_is_scipys_butterworth(low, high):
    kind, edges = ("band", [low, high]) if low and high else ("high", low) if low else ("low", high)
    expected = signal.sosfilt(signal.butter(5, edges, kind, fs=48_000, output="sos"), noise(144_000))
    np.testing.assert_allclose(
        keep_band(noise(144_000), Band(low, high), rate_hz=48_000), expected, atol=1e-4
    )


@given(
    rate=st.sampled_from([1000, 2205, 8000, 38_400]),
    length=st.integers(1, 40_000),
    hop=st.integers(700, 4800),
)
def test_windows_resampled_alone_keep_to_the_grid(rate, length, hop):
    method = Method(4800, Windows(4800, hop, "padded"), resamples_windows=True)
    ramp = np.arange(length, dtype=np.float32)
    pieces = [piece for cut in cut_recording(Samples(ramp, rate), method) for piece in cut.pieces]
    end = max(round(length * 4800 / rate), 1)
    assert [each.intervals for each in pieces] == [((at, min(at + 4800, end)),) for at in range(0, end, hop)]
    for piece in pieces:
        assert method.prepare(piece).shape == (4800,)
        assert all(abs(first - piece.intervals[0][0] * rate / 4800) <= 0.5 for first in piece.values[:1])
