import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score
from tones import RATE, record

import earbird
from earbird.labels import Classes, Label
from earbird.progress import QUIET
from earbird.survey import passages
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.selection import Selection
from earbird.survey.settings import Settings

FIRST, SECOND = "Avis prima", "Avis secunda"
LOW, HIGH = logit([0.01, 0.8])


def detections(scores, *, hop=3, prior=0.0, unit=7, min_conf=None):
    """Of scores (windows, classes) for windows of 3 s."""
    units = []
    for first in range(0, len(scores), unit):
        part = scores[first : first + unit]
        pieces = np.array([(hop * at, hop * at + 3) for at in range(first, first + len(part))], PIECES)
        stored = [(at, label, logit(score)) for (at, label), score in np.ndenumerate(part) if score >= 0.01]
        units.append(Stored(pieces, np.zeros(len(part), np.uint8), np.array(stored, SCORES)))
    count = scores.shape[1]
    selection = Selection(
        Classes("m", (Label("a"),) * count, (0.25,) * count, {}), QUIET, raw=False, min_conf=min_conf
    )
    parts = selection.detections(units, Settings("m", "", "", False, 0, 0, 1, 1, 0.01), np.full(count, prior))
    return {(row["start"] // hop, row["label"]): expit(row["log_odds"]) for part in parts for row in part}


def column(length, **scores):
    values = np.full((length, 1), 0.001)
    for name, score in scores.items():
        values[int(name[2:])] = score
    return values


def test_a_faint_match_counts_only_near_a_clear_song():
    assert not detections(column(60, at30=0.3))
    assert set(detections(column(60, at10=0.95, at30=0.3, at31=0.25))) == {(10, 0), (30, 0), (31, 0)}
    assert set(detections(column(400, at10=0.95, at300=0.3))) == {(10, 0)}


@pytest.mark.parametrize("prior", [0, -3])
@pytest.mark.parametrize("min_conf", [None, 0.5, 0.8])
def test_a_single_clear_call_is_always_kept(prior, min_conf):
    assert detections(column(60, at30=0.801), prior=prior, min_conf=min_conf)[30, 0] >= 0.25 - 1e-9


def test_no_window_is_claimed_on_its_neighbours_word_alone():
    assert set(detections(column(3, at0=0.99, at2=0.99), prior=1.15)) == {(0, 0), (2, 0)}


@given(
    seed=st.integers(0, 999),
    hop=st.sampled_from([1, 3]),
    unit=st.integers(1, 40),
    at_once=st.integers(20, 200),
    least=st.sampled_from([0.02, 0.055, 0.06, 0.15, 0.2]),
)
def test_the_formula_holds_however_a_recording_is_divided(seed, hop, unit, at_once, least):
    scores = expit(np.random.default_rng(seed).normal(-8, 3.5, (300, 2)))
    heard, times, expected = logit(scores).clip(LOW, HIGH), hop * np.arange(300), {}
    for (at, label), own in np.ndenumerate(heard):
        neighbour = max(heard[each, label] for each in (at - 3 // hop, at + 3 // hop) if 0 <= each < 300)
        best = max(heard[:, label] - abs(times - times[at]) / 60)
        shift = 0.2 * (neighbour - own) + 0.3 * (best - own)
        shift *= 1 if shift > 0 else min((HIGH - own) / HIGH, 1)
        if (score := expit(max(logit(scores[at, label]), LOW) + shift)) >= least:
            expected[at, label] = score
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passages, "_PIECES_AT_ONCE", at_once)
        assert detections(scores, hop=hop, unit=unit, min_conf=least) == pytest.approx(expected, abs=1e-6)


def test_identify_doubts_a_lone_weak_match(ear, tmp_path):
    def first(*songs, **options):
        return ear.identify(record(tmp_path / "a.wav", 5, *songs), RATE, **options).species[0]

    lone, repeated = first((FIRST, 1, 2, 0.32)), first((FIRST, 1, 3, 0.32))
    assert (lone.detected, repeated.detected) == (False, True)
    assert lone.audio_score == pytest.approx(first((FIRST, 1, 2, 0.32), raw=True).score)


def test_a_survey_is_judged_by_its_intervals(ear, tmp_path):
    songs = [
        (FIRST, 1, 3, 0.5),
        (FIRST, 11, 13, 0.3),
        (SECOND, 16, 18, 0.4),
        (FIRST, 21, 22, 0.2),
        (FIRST, 31, 33, 0.5),
    ]
    record(tmp_path / "a.wav", 35, *songs)
    earbird.scan(tmp_path / "a.wav", tmp_path / "survey", ear, raw=True)
    rows = [(0, 5, FIRST), (5, 10, SECOND), (15, 20, f"{SECOND};Pica pica"), (20, 25, FIRST)]
    (tmp_path / "labels.csv").write_text(
        "file,start_s,end_s,species\n" + "".join(f"a.wav,{a},{b},{c}\n" for a, b, c in rows)
    )
    result = earbird.evaluate_survey(tmp_path / "survey", tmp_path / "labels.csv")
    # Of four true pairs, one is never found. The last song lies after the labels.
    assert result.pooled_ap == pytest.approx(average_precision_score([1, 1, 0, 1], [5, 4, 3, 2]) * 3 / 4)
    assert result.cmap == pytest.approx((average_precision_score([1, 0, 1], [5, 3, 2]) + 1 / 2) / 2)
    assert (result.recall, result.precision, result.intervals) == (0.5, 2 / 3, 5)
    assert (result.false_per_hour, result.unknown_species) == (pytest.approx(3600 / 25), ("Pica pica",))
