import base64
import datetime as dt
import json
from dataclasses import replace

import guano
import numpy as np
import onnx
import pytest
import soundfile
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit, logit
from tones import RATE, record, table

import earbird
from earbird.circumstances import Circumstances
from earbird.errors import UsageError
from earbird.models.metadata import RANGE_KEY
from earbird.models.writing import serialise
from earbird.priors.prior import Prior
from earbird.priors.ranges import week_of
from earbird.priors.sightings import with_sightings

FIRST, SECOND = "Avis prima", "Avis secunda"
NORTH, SOUTH = {"lat": 50, "lon": 10}, {"lat": -50, "lon": 10}


@pytest.fixture(scope="module")
def ranged(ear, tones_path, tmp_path_factory):
    """The first species lives north of the equator, and the range model has not learnt the others."""
    constants = {"slopes": np.diag([1, 0, 0]), "levels": [0, -20, -20]}
    steps = [
        ("MatMul", ["places", "slopes"], "a"),
        ("Add", ["a", "levels"], "b"),
        ("Sigmoid", ["b"], "occurrence"),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output]) for kind, inputs, output in steps],
        "ranges",
        *(
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 3])]
            for name in ("places", "occurrence")
        ),
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    content = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8
    ).SerializeToString()
    path = tmp_path_factory.mktemp("ranged") / "ranged.onnx"
    path.write_bytes(
        serialise(onnx.load(tones_path), ear.metadata, {RANGE_KEY: base64.b64encode(content).decode()})
    )
    return earbird.load_model(path)


def brief(survey):
    rows = survey.detections()
    return list(
        zip(
            rows["scientific_name"],
            rows["score"].round(2),
            rows["audio_score"].round(2),
            rows["unusual"],
            strict=True,
        )
    )


@pytest.mark.parametrize(
    ("amplitude", "place", "score", "detected"),
    [(0.3, NORTH, expit(np.log(10) / 2), True), (0.3, SOUTH, expit(-3), False), (0.38, SOUTH, 0.5, True)],
)
def test_the_range_moves_scores_and_keeps_a_clear_call(ranged, tmp_path, amplitude, place, score, detected):
    samples = record(tmp_path / "a.wav", 1, (FIRST, 0, 1, amplitude), (SECOND, 0, 1, 0.3))
    found = {each.scientific_name: each for each in ranged.identify(samples, RATE, **place).species}
    first, second = found[FIRST], found[SECOND]
    assert (first.score, first.detected, first.unusual) == (
        pytest.approx(score, abs=1e-3),
        detected,
        place == SOUTH,
    )
    assert first.audio_score == pytest.approx(expit(20 * amplitude - 6), abs=1e-3)
    assert (second.score, second.unusual) == (second.audio_score, False)
    assert (
        ranged.identify(samples, RATE, raw=True, species=[FIRST], **place).species[0].score
        == first.audio_score
    )


def test_export_applies_a_place_afterwards_and_a_scan_remembers_one(ranged, tmp_path):
    record(tmp_path / "a.wav", 1, (FIRST, 0, 1, 0.5), (SECOND, 0, 1, 0.32))
    folder = tmp_path / "survey"
    plain = [(FIRST, 0.98, 0.98, False), (SECOND, 0.6, 0.6, False)]
    southern = [(FIRST, round(expit(4 - 3), 2), 0.98, True), plain[1]]
    assert brief(earbird.scan(tmp_path / "a.wav", folder, ranged)) == plain
    assert brief(earbird.open_survey(folder, **SOUTH)) == southern
    assert brief(earbird.open_survey(folder)) == plain

    (copy := tmp_path / "copy.onnx").write_bytes(ranged.path.read_bytes())
    earbird.scan(tmp_path / "a.wav", tmp_path / "without", copy)
    earbird.scan(tmp_path / "a.wav", folder, copy, **SOUTH)
    assert brief(earbird.scan(tmp_path / "a.wav", folder, copy)) == southern
    copy.unlink()
    assert brief(earbird.open_survey(folder)) == southern
    with pytest.raises(UsageError, match="this needs its model"):
        earbird.open_survey(tmp_path / "without", **SOUTH).export()


def test_headers_give_times_and_places_and_the_user_overrides_them(ranged, tmp_path):
    for name in ("a/guano.wav", "b/20250517_235959.wav", "c/19700101_000010.wav"):
        record(tmp_path / "card" / name, 2, (FIRST, 1, 2, 0.5))
    header = guano.GuanoFile(str(tmp_path / "card/a/guano.wav"))
    header["GUANO|Version"], header["Loc Position"] = "1.0", (-1.0, 0.0)
    header["Timestamp"] = dt.datetime(2025, 5, 17, 23, 30, tzinfo=dt.UTC)
    header.write(make_backup=False)

    def columns(name, *keys):
        return [tuple(row[key] for key in keys) for row in table(tmp_path / "survey" / name)]

    earbird.scan(tmp_path / "card", tmp_path / "survey", ranged)
    assert columns("detections.csv", "time") == [
        ("2025-05-17T23:30:01+00:00",),
        ("2025-05-18T00:00:00",),
        ("",),
    ]
    assert columns("files.csv", "lat", "lon") == [("-1.0", "0.0"), ("", ""), ("", "")]

    (tmp_path / "sites.csv").write_text("file;site;lat;lon;date\ncard/a;Wood;52,5;13,4;18.05.2025\n")
    options = ("--sites", tmp_path / "sites.csv", "--timezone", "Europe/Berlin", "--lat", 0, "--lon", -1)
    done = run("export", tmp_path / "survey", *options)
    assert (done.returncode, done.stderr.count("says nothing about")) == (0, 1)
    assert columns("files.csv", "start_time", "site", "lat", "lon") == [
        ("2025-05-18T01:30:00+02:00", "Wood", "52.5", "13.4"),
        ("2025-05-17T23:59:59+02:00", "", "0.0", "-1.0"),
        ("", "", "0.0", "-1.0"),
    ]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"lat": 50}, "both its latitude and its longitude"),
        ({"lat": 100, "lon": 0}, "latitude is 100"),
        ({"date": "03/04/2025"}, "03/04/2025"),
        ({"timezone": "Atlantis"}, "Atlantis"),
        ({"channel": 0}, "count from 1"),
    ],
)
def test_a_wrong_place_is_refused_before_any_work(ear, tmp_path, where, message):
    record(tmp_path / "a.wav", 1)
    with pytest.raises(UsageError, match=message):
        earbird.scan(tmp_path / "a.wav", tmp_path / "survey", ear, **where)
    assert not (tmp_path / "survey").exists()


def test_a_channel_can_be_chosen(ear, tmp_path):
    left, right = (record(tmp_path / "a.wav", 1, (name, 0, 1, 0.5)) for name in (FIRST, SECOND))
    soundfile.write(tmp_path / "a.wav", np.c_[left, right], RATE)
    assert [each.scientific_name for each in ear.identify(tmp_path / "a.wav", channel=2).detected] == [SECOND]
    assert [row[0] for row in brief(earbird.scan(tmp_path / "a.wav", tmp_path / "s", ear, channel=1))] == [
        FIRST
    ]
    with pytest.raises(UsageError, match="--channel was 1, now all"):
        earbird.scan(tmp_path / "a.wav", tmp_path / "s", ear)


def test_a_plot_shows_the_chosen_channel(tones_path, tmp_path):
    left, right = (record(tmp_path / "a.wav", 1, (name, 0, 1, 0.5)) for name in (FIRST, SECOND))
    for samples, picture, options in ((np.c_[left, right], "two", ("--channel", 2)), (right, "one", ())):
        soundfile.write(tmp_path / "a.wav", samples, RATE)
        plot = ("--plot", f"{picture}.png", "--model", tones_path)
        run("identify", "a.wav", *plot, *options, cwd=tmp_path, check=True)
    assert (tmp_path / "two.png").read_bytes() == (tmp_path / "one.png").read_bytes()


def test_the_likely_species_are_listed(ranged):
    assert [each.scientific_name for each in ranged.likely_species(**NORTH)] == [FIRST]
    assert (
        json.loads(run("species", "--lat", -50, "--lon", 10, "--model", ranged.path, "--json").stdout) == []
    )


def sighted(ear, *groups):
    recordings = [([name], known) for name, count, known in groups for _ in range(count)]
    about = with_sightings(ear.metadata, recordings)
    return about, Prior(3, about.sightings, about.elevations, lambda: None)


@pytest.mark.parametrize(
    ("home", "away"),
    [
        (Circumstances("", 52.51234, 13.4), Circumstances("", 42, -76)),
        (
            Circumstances("", 52, 13, date=dt.date(2020, 6, 1)),
            Circumstances("", 52, 13, date=dt.date(2020, 12, 1)),
        ),
        (Circumstances(elevation_m=100), Circumstances(elevation_m=3000)),
    ],
)
def test_training_recordings_speak_against_a_species_only_if_they_are_many(ear, home, away):
    about, prior = sighted(ear, (FIRST, 30, home), (SECOND, 30, away), ("Engine", 4, home))
    assert (prior.shifts(home) < -1).tolist() == [False, True, False]
    assert prior.shifts(away)[1:].tolist() == [0, 0]
    assert prior.shifts(Circumstances("", -35, 150)) == pytest.approx(0, abs=1e-3)
    assert "52.51" not in about.to_json()


@given(lat=st.floats(-90, 90), lon=st.floats(-180, 180), score=st.floats(0, 1), date=st.none() | st.dates())
def test_a_place_costs_at_most_three_log_odds(ranged, lat, lon, score, date):
    scores = np.full(3, score)
    weighed = ranged.weigh(scores, scores, Circumstances("", lat, lon, date=date))
    assert expit(logit(score) - 3) - 1e-9 <= weighed[0] <= expit(logit(score) + 1.16)
    assert weighed[1] == score


def test_a_softmax_stays_one(ear, tones_path, tmp_path):
    about, _ = sighted(ear, (FIRST, 30, Circumstances("", 50, 10)), (SECOND, 30, Circumstances("", -50, 10)))
    (tmp_path / "m.onnx").write_bytes(serialise(onnx.load(tones_path), replace(about, output="softmax")))
    scores = np.array([0.5, 0.4, 0.1])
    weighed = earbird.load_model(tmp_path / "m.onnx").weigh(scores, scores, Circumstances("", -50, 10))
    assert (weighed.sum(), weighed.argmax()) == (pytest.approx(1), 1)


def test_weeks_are_four_to_a_month():
    days = [None, dt.date(2025, 1, 7), dt.date(2025, 1, 8), dt.date(2025, 1, 31), dt.date(2025, 12, 31)]
    assert list(map(week_of, days)) == [-1, 1, 2, 4, 48]
