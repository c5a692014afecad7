import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from songs import KNOWN, RATE, hiss, song

import earbird
from earbird.analysis import units
from earbird.analysis.method import Method
from earbird.audio.arrays import Samples
from earbird.cutters.windows import Windows
from earbird.errors import AudioError, UsageError
from earbird.models.pooling import LogMeanExp, Mean, TopVariance, sigmoid, softmax_log_odds


def scores(result):
    return {species.scientific_name: species.score for species in result.species}


@given(
    windows=st.integers(0, 30),
    extra=st.integers(-2, 2) | st.integers(0, 499),
    hop=st.sampled_from([130, 250, 500]),
    tail=st.sampled_from(["shifted", "padded"]),
)
def test_units_cut_the_same_windows_as_the_whole(windows, extra, hop, tail):
    length = max(windows * 500 + extra, 1)
    method = Method(1000, Windows(500, hop, tail))
    samples = np.arange(1, length + 1, dtype=np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(units, "UNIT_S", 2)
        pieces = [
            piece for cut in units.cut_recording(Samples(samples, 1000), method) for piece in cut.pieces
        ]
    last = max(length - 500, 0)
    starts = sorted({*range(0, last, hop), last}) if tail == "shifted" else range(0, length, hop)
    assert [piece.intervals for piece in pieces] == [((at, min(at + 500, length)),) for at in starts]
    for at, piece in zip(starts, pieces, strict=True):
        np.testing.assert_array_equal(method.prepare(piece), np.r_[samples, np.zeros(500)][at : at + 500])


@pytest.mark.parametrize("name", ["a.flac", "a.mp3"])
@pytest.mark.parametrize("resamples_windows", [False, True])
def test_a_unit_is_the_same_alone_as_in_turn(tmp_path, name, resamples_windows):
    method = Method(24_000, Windows(72_000, 36_000, "shifted"), resamples_windows)
    soundfile.write(path := tmp_path / name, hiss(130, np.random.default_rng(0)), RATE)
    _, in_turn = units.cut_recording(path, method)
    [alone] = units.cut_recording(path, method, in_turn.unit.start)
    np.testing.assert_array_equal(
        [each.values for each in alone.pieces], [each.values for each in in_turn.pieces]
    )


@given(seed=st.integers(0, 99), cut=st.integers(1, 19), repeats=st.integers(1, 50))
def test_pooling_depends_neither_on_units_nor_on_length(seed, cut, repeats):
    logits, pooling = np.random.default_rng(seed).normal(-3, 4, (20, 5)), LogMeanExp(0.7)
    expected = expit(np.log(np.average(np.exp(0.7 * logits), 0, expit(logits.max(axis=1)))) / 0.7)
    assert pooled_in_two(pooling, logits, cut) == pytest.approx(expected)
    assert pooling.scores(pooling.evidence(np.tile(logits, (repeats, 1)))) == pytest.approx(expected)


def pooled_in_two(pooling, log_odds, cut):
    return pooling.scores(pooling.merge(pooling.evidence(log_odds[:cut]), pooling.evidence(log_odds[cut:])))


@given(seed=st.integers(0, 99), pieces=st.integers(2, 20), scale=st.sampled_from([1, 4]))
def test_the_papers_poolings(seed, pieces, scale):
    logits = np.random.default_rng(seed).normal(0, scale, (pieces, 5))
    chances, log_odds = softmax(logits, axis=1), softmax_log_odds(logits)
    six = sorted(chances, key=np.var)[-6:]
    assert pooled_in_two(Mean(), log_odds, pieces // 2) == pytest.approx(chances.mean(axis=0))
    assert pooled_in_two(TopVariance(6), log_odds, pieces // 2) == pytest.approx(np.mean(six, axis=0))


def test_a_certain_softmax_stays_finite():
    assert sigmoid(softmax_log_odds([[1e4, 0, -1e4]])).tolist() == [pytest.approx([1, 0, 0])]


def test_a_song_is_found_where_it_is_sung(model):
    rng = np.random.default_rng(1)
    samples = np.r_[hiss(115, rng), song("Avis trillans", 10, rng), hiss(10, rng)]
    result = model.identify(samples, RATE)
    [found] = result.detected
    assert (found.scientific_name, result.duration_s) == ("Avis trillans", 135)
    assert found.heard_s == (pytest.approx((115, 125), abs=0.6),)


def test_a_path_and_an_array_agree_at_any_level(model, corpus):
    path = corpus / "Avis ascendens/9.wav"
    samples, rate = soundfile.read(path)
    for same in (samples, samples / 1000, samples + 0.3, np.c_[samples, samples]):
        assert scores(model.identify(same, rate)) == pytest.approx(scores(model.identify(path)), abs=1e-3)


def test_min_conf_and_species_narrow_the_claims(model, corpus):
    path = corpus / "Avis ascendens/9.wav"
    assert len(model.identify(path, min_conf=0).detected) == len(KNOWN)
    assert not model.identify(path, min_conf=1).detected
    assert list(scores(model.identify(path, species=["avis trillans", "riser"]))) == [
        "Avis ascendens",
        "Avis trillans",
    ]


def test_wrong_calls_say_why(model):
    with pytest.raises(UsageError, match="needs its sample rate"):
        model.identify(np.zeros(100))
    with pytest.raises(AudioError, match="no samples"):
        model.identify(np.zeros(0), RATE)
    with pytest.raises(AudioError, match="sample rate is 48 Hz"):
        model.identify(np.zeros(100), 48)
    with pytest.raises(earbird.EarbirdError, match=r"gone\.wav: No such file"):
        model.identify("gone.wav")
    with pytest.raises(UsageError, match="knows none"):
        model.identify("a.wav", species=["Pica pica"])


def test_memory_does_not_depend_on_length(model, tmp_path):
    peaks = []
    for minutes in (8, 32):
        soundfile.write(tmp_path / "a.wav", hiss(30 * minutes, np.random.default_rng(0)), RATE // 2)
        tracemalloc.start()
        assert model.identify(tmp_path / "a.wav").duration_s == 60 * minutes
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
