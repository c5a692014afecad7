"""Views, verdicts and queues."""

import datetime as dt
import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
import tones
from seasons import FIRST, HOSTILE, SECOND, in_process, listening_model, made_up_survey, scan_season

import earbird
from earbird.circumstances import Circumstances
from earbird.errors import AudioError, SurveyError, UsageError
from earbird.review import Filter, Review, View, presence_queue, relocate, sample_queue
from earbird.review.effort import effort_of, site_names
from earbird.review.index import _Finder
from earbird.survey.store import FileState

ALL = Filter(verdict="any")


@pytest.fixture(scope="module")
def hearing(tmp_path_factory):
    return earbird.load_model(listening_model(tmp_path_factory.mktemp("hearing")))


@pytest.fixture
def review(tmp_path, hearing):
    return Review(scan_season(tmp_path, hearing))


def judged(folder):
    rows = View(Review(folder), ALL).detections("time", count=1000)
    return [
        (row["day"], row["start_s"], row["scientific_name"], row["verdict"]) for row in rows if row["verdict"]
    ]


@pytest.mark.parametrize("min_conf", [None, 0.1, 0.5, 0.9])
def test_a_view_has_exactly_the_detections_of_an_export(tmp_path, min_conf):
    folder = made_up_survey(tmp_path / "survey", files=3, windows=200, species=9, raw=False)
    earbird.open_survey(folder, min_conf=min_conf).export()
    View(Review(folder), Filter(min_conf=min_conf)).export(tmp_path / "view.csv")
    ours = tones.table(tmp_path / "view.csv")
    assert len(ours) > 100
    assert ours == [row | {"verdict": "", "instead": ""} for row in tones.table(folder / "detections.csv")]


def test_pages_of_detections_follow_on_in_every_order(tmp_path):
    view = View(Review(made_up_survey(tmp_path / "survey", files=6, windows=20, species=3)))
    for order, key in (("best", lambda x: -x["score"]), ("time", lambda x: (x["day"], x["time"]))):
        pages = [row for first in range(0, 120, 25) for row in view.detections(order, first=first, count=25)]
        assert len({(row["file"], row["start_s"]) for row in pages}) == 120
        assert pages == sorted(pages, key=key)


def test_activity_goes_by_local_time_and_by_what_was_recorded(review):
    activity = View(review).activity()
    assert activity["day"]["names"] == [f"2025-05-0{day}" for day in range(1, 6)]
    assert activity["day"]["detections"] == [4, 2, 0, 0, 1]
    assert np.multiply(activity["day"]["hours"], 3600) == pytest.approx([12, 12, 0, 4, 4])
    assert [activity["hour"]["detections"][hour] for hour in (0, 5)] == [1, 6]
    assert dict(zip(*list(activity["site"].values())[:2], strict=True)) == {HOSTILE: 2, "Marsh": 5}
    chosen = Filter([FIRST], site="Marsh", last_day=dt.date(2025, 5, 2))
    assert [(each["scientific_name"], each["detections"]) for each in View(review, chosen).species()] == [
        (FIRST, 3)
    ]
    assert View(review, Filter(unusual=True)).species() == []
    with pytest.raises(UsageError, match="no site 'Moor'"):
        View(review, Filter(site="Moor"))


def test_hours_from_sunrise_and_the_local_day_of_a_recorder_in_utc():
    def stretches(lat, lon, start):
        known = Circumstances("", lat, lon).starting(dt.datetime.fromisoformat(start))
        return effort_of([(FileState(1, "/a/b.wav", "", True, 7200), known)], [], rate_hz=1).stretches

    # At Greenwich the sun rises at 03:43 UTC on the longest day.
    greenwich = stretches(51.48, 0, "2025-06-21T03:00Z")
    assert greenwich["sun"].tolist() == [11, 12, 12, 13]
    assert greenwich["start"][1] == pytest.approx(43 * 60, abs=60)
    assert set(stretches(37, -122, "2025-06-21T03:00Z")["day"]) == {dt.date(2025, 6, 20).toordinal()}
    for unknown in (stretches(78, 15, "2025-06-21T03:00Z"), stretches(51, 0, "2025-06-21T03:00")):
        assert set(unknown["sun"]) == {24}


def test_sites_without_names_go_by_folder_and_place():
    def names(*files):
        return site_names([(FileState(1, path), Circumstances("", lat, lat)) for path, lat in files])

    assert names(
        ("/d/A/20250501/x.wav", None), ("/d/A/20250502/x.wav", None), ("/d/B/Data/x.wav", None)
    ) == list("AAB")
    assert names(("/d/A/x.wav", 1.0), ("/d/A/y.wav", 1.0004), ("/d/A/z.wav", 2.0)) == [
        f"A (place {n})" for n in (1, 1, 2)
    ]


def test_only_changed_recordings_are_read_again(review, hearing, tmp_path, monkeypatch):
    read, rows = [], _Finder.rows
    monkeypatch.setattr(_Finder, "rows", lambda *given: read.append(given[-1]) or rows(*given))
    assert len(View(Review(review.folder)).rows) == 7 and not read
    tones.record(tmp_path / "cards" / "marsh" / "20250430_050000.wav", 3, (SECOND, 1, 2, 0.5))
    earbird.scan(tmp_path / "cards", review.folder, hearing, sites=tmp_path / "cards" / "sites.csv")
    assert review.is_behind
    review.refresh()
    assert read == [0]
    (review.folder / ".index.npz").write_bytes(b"PK\3\4 cut off")
    assert View(review).detections("time") == View(Review(review.folder)).detections("time")
    assert len(View(review).rows) == 8


def test_the_last_verdict_holds_and_undo_brings_back_the_one_before(review):
    clip = View(review).detections()[0]
    review.judge(clip, "right")
    number = review.judge(clip, "other", "second bird")
    assert [(x["verdict"], x["instead"]) for x in View(review, ALL).detections(count=1)] == [
        ("other", SECOND)
    ]
    assert len(View(review).rows) == 6
    assert review.undo(number) and not review.undo(number)
    assert View(review).detections()[0]["verdict"] == "right"
    for bad in (("maybe",), ("other",), ("right", SECOND), ("other", "a; b")):
        with pytest.raises(UsageError):
            review.judge(clip, *bad)


def test_a_verdict_outlives_a_kill(review):
    code = f"""import os; from earbird.review import *
review = Review({str(review.folder)!r})
review.judge(View(review).detections()[0], "wrong")
os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert judged(review.folder) == [("2025-05-01", 8, FIRST, "wrong")]


def test_verdicts_follow_the_audio_through_new_scans_and_names(review, hearing, tmp_path):
    review.judge(View(review).detections()[0], "right")
    (tmp_path / "cards" / "marsh").rename(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "20250501_053000.wav").rename(tmp_path / "elsewhere" / "A_20250501_053000.wav")
    (review.folder / "survey.sqlite").unlink()
    (review.folder / "detections.csv").unlink(), (review.folder / "files.csv").unlink()
    earbird.scan(tmp_path / "elsewhere", review.folder, hearing, overlap_s=0.5).export()
    assert judged(review.folder) == [("2025-05-01", 8, FIRST, "right")]
    shutil.rmtree(tmp_path / "elsewhere")
    assert len(judged(review.folder)) == 1


def test_another_card_under_the_same_name_gets_no_verdict(review, hearing, tmp_path, capsys):
    clip = View(review).detections()[0]
    review.judge(clip, "right")
    # The same size and the same first second.
    tones.record(
        tmp_path / "cards" / "marsh" / "20250501_053000.wav", 12, (FIRST, 1, 2, 0.45), (FIRST, 8, 9, 0.5)
    )
    earbird.scan(tmp_path / "cards", review.folder, hearing)
    assert judged(review.folder) == []
    assert "does not hold now: 1" in in_process(capsys, "verdicts", review.folder)[2]


def test_moved_recordings_are_found_again(review, tmp_path):
    clip = View(review).detections()[0]
    review.judge(clip, "unsure")
    shutil.copytree(tmp_path / "cards", tmp_path / "drive" / "2025", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "cards")
    with pytest.raises(AudioError, match="has been moved"):
        review.judge(clip, "right")
    os.truncate(tmp_path / "drive" / "2025" / "marsh" / "20250503_053000.wav", 100)
    assert relocate(review.folder, tmp_path / "drive") == (4, 1)
    review.refresh()
    moved = View(review).detections()
    assert (moved[0]["verdict"], moved[0]["site"]) == ("unsure", "Marsh")
    assert all(("wood" in each["file"]) == (each["site"] == HOSTILE) for each in moved)
    review.judge(moved[0], "right")


def test_verdicts_of_a_newer_format_are_left_alone(review):
    review.judge(View(review).detections()[0], "right")
    with sqlite3.connect(review.folder / "verdicts.sqlite") as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(SurveyError, match="Upgrade earbird"):
        review.now()


def test_presence_asks_for_the_best_clip_of_each_occasion_until_one_is_right(review):
    asked = []
    for answer in (("wrong",), ("right",), ("unsure",), ("other", SECOND), ("right",), ("wrong",)):
        clip = presence_queue(review).clips[0]
        asked.append((clip["scientific_name"], clip["site"], clip["day"][-1], clip["start_s"]))
        review.judge(clip, *answer)
        if not presence_queue(review).left:
            break
    first = [
        (FIRST, HOSTILE, "2", 2),
        (FIRST, HOSTILE, "2", 4),
        (FIRST, "Marsh", "1", 8),
        (FIRST, "Marsh", "1", 1),
    ]
    # The second bird was heard on the first of May in the place of the first, and needs no clip of its own.
    assert asked[:4] == first
    assert asked[4:] == [(FIRST, "Marsh", "1", 4), (SECOND, "Marsh", "5", 5)]
    assert vars(presence_queue(review)) == {"clips": [], "total": 4, "left": 0, "confirmed": 3}


def test_samples_span_the_scores_and_come_as_announced(tmp_path):
    review = Review(made_up_survey(tmp_path / "survey", files=1, windows=900, species=2))
    announced, asked = sample_queue(review, "Bird 0", count=20).clips, []
    for _ in announced:
        asked.append(sample_queue(review, "Bird 0").clips[0])
        review.judge(asked[-1], "right")
    assert asked == announced
    edges = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1]
    assert np.histogram([clip["score"] for clip in asked], edges)[0].tolist() == [2] * 10
