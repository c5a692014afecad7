from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from noises import CALLS, NOISES, call, noise
from tones import RATE, record, table

import earbird
from earbird.analysis.gate import Fate, screen
from earbird.analysis.method import Method
from earbird.analysis.scoring import score_units
from earbird.analysis.units import cut_recording
from earbird.audio.arrays import Samples
from earbird.audio.fourier import resample
from earbird.cutters.windows import Windows

FIRST = "Avis prima"


def fate(samples, rate=48_000):
    return screen(np.float32(samples), rate_hz=rate, top_hz=15_000)


@given(
    kind=st.sampled_from(NOISES),
    decibels=st.integers(-70, -12),
    rate=st.sampled_from([16_000, 22_050, 32_000, 48_000]),
    seed=st.integers(0, 999),
)
def test_steady_noise_skips_the_network_at_any_level(kind, decibels, rate, seed):
    assert fate(noise(kind, 3, np.random.default_rng(seed), rate) * 10 ** (decibels / 20), rate) == Fate.NOISE


@pytest.mark.parametrize("behind", ["white", "pink"])
@pytest.mark.parametrize("kind", CALLS)
def test_every_kind_of_call_passes_far_under_the_noise(kind, behind):
    rng = np.random.default_rng(0)
    for _ in range(4):
        assert fate(0.05 * (noise(behind, 3, rng) + 0.3 * call(kind, 3, rng))) == Fate.HEARD


@pytest.mark.parametrize("rate", [96_000, 384_000])
def test_a_high_rate_is_judged_as_well_once_it_is_resampled(rate, ear):
    rng = np.random.default_rng(0)
    hisses = [noise(kind, 3, rng, rate) for kind in ("white", "pink")]
    songs = [hisses[1] + 0.3 * resample(np.float32(call(kind, 3, rng)), 3 * rate) for kind in CALLS]
    samples = np.concatenate([*hisses, np.full(3 * rate, 0.3), *songs]) / 20
    method = Method(48_000, Windows(144_000, 144_000, "padded"), True, gated=True, top_hz=15_000)
    deaf = SimpleNamespace(metadata=ear.metadata, batch=5, on_gpu=False, run=lambda x: (x[:, :3], x[:, :6]))
    units = score_units(cut_recording(Samples(samples, rate), method), deaf, method, workers=1)
    fates = [fate for unit in units for fate in unit.fates]
    assert fates == [Fate.NOISE, Fate.NOISE, Fate.DEAD] + [Fate.HEARD] * len(CALLS)


def test_a_dead_microphone_is_told_from_a_faint_bird():
    rng = np.random.default_rng(0)
    last_bit = rng.integers(-1, 2, 144_000) / 32768
    assert [fate(each) for each in (np.zeros(144_000), np.full(144_000, 0.3), last_bit)] == [Fate.DEAD] * 3
    assert fate(last_bit + call("hoot", 3, rng) / 32768) == Fate.HEARD


def test_a_survey_records_what_was_gated_and_what_was_not_recorded(ear, tmp_path):
    live = record(tmp_path / "a.wav", 7.1, (FIRST, 2, 4, 0.5))
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(3 * RATE), live], RATE)
    for raw, starts, seconds in ((False, [5, 6], ["7.1", "5.1"]), (True, list(range(11)), ["10.1", "0.0"])):
        result = earbird.scan(
            tmp_path / "a.wav", tmp_path / f"{raw}", ear, raw=raw, min_conf=0, species=[FIRST]
        )
        assert result.detections()["start_s"].tolist() == starts
        [row] = table(result.folder / "files.csv")
        assert [row["recorded_s"], row["gated_s"]] == seconds


@pytest.mark.parametrize("kind", NOISES)
def test_nothing_is_claimed_in_noise_whatever_the_threshold(kind):
    model, samples = earbird.load_model("starter"), 0.1 * noise(kind, 6.1, np.random.default_rng(1))
    assert not model.identify(samples, 48_000, min_conf=0).detected
    assert model.identify(samples, 48_000, min_conf=0, raw=True).detected


def test_engines_are_listed_only_on_request(ear, tmp_path):
    record(tmp_path / "a.wav", 1, (FIRST, 0, 1, 0.5), ("Engine", 0, 1, 0.45))
    folder = earbird.scan(tmp_path / "a.wav", tmp_path / "survey", ear).folder
    for options, kinds in (
        ({}, ["bird"]),
        ({"noises": True}, ["bird", "noise"]),
        ({"species": ["Engine"]}, ["noise"]),
    ):
        assert earbird.open_survey(folder, **options).detections()["kind"].tolist() == kinds
