import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from conftest import command, run
from hypothesis import given
from hypothesis import strategies as st
from tones import RATE, expected_scores, record, table

import earbird
from earbird.analysis import units
from earbird.cutters.median_clipping import SignalSegments
from earbird.errors import SurveyError, UsageError
from earbird.models.writing import serialise
from earbird.progress import Listener
from earbird.storage import sole_writer
from earbird.survey import scanning

FIRST, SECOND = "Avis prima", "Avis secunda"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.fixture
def card(tmp_path):
    record(tmp_path / "card/a/1.wav", 5, (FIRST, 1, 3, 0.5))
    record(tmp_path / "card/b/1.wav", 250, (SECOND, 119, 121, 0.5), (FIRST, 249, 250, 0.5))
    record(tmp_path / "card/b/2.mp3", 130, (FIRST, 125, 126, 0.5), rate=16_000)
    return tmp_path / "card"


def tables(survey):
    return [(survey / name).read_text() for name in ("detections.csv", "files.csv")]


def found(survey):
    rows = table(survey / "detections.csv")
    return [
        ("/".join(Path(row["file"]).parts[-2:]), float(row["start_s"]), row["scientific_name"])
        for row in rows
    ]


def test_songs_are_found_in_order_of_file_and_time(card, ear, tmp_path):
    result = earbird.scan([card / "b", card, card / "a/1.wav"], tmp_path / "survey", ear)
    assert found(result.folder) == [
        ("a/1.wav", 1, FIRST),
        ("a/1.wav", 2, FIRST),
        ("b/1.wav", 119, SECOND),
        ("b/1.wav", 120, SECOND),
        ("b/1.wav", 249, FIRST),
        ("b/2.mp3", 125, FIRST),
    ]
    assert [(each["status"], each["duration_s"]) for each in result.files()] == [
        ("ok", 5),
        ("ok", 250),
        ("ok", 130),
    ]
    assert [(each["scientific_name"], each["detections"], each["files"]) for each in result.species()] == [
        (FIRST, 4, 3),
        (SECOND, 2, 1),
    ]
    assert (result.heard_s, result.failures) == (385, ())


@given(
    samples=st.integers(1, 9 * RATE) | st.sampled_from([RATE, 3 * RATE]),
    hop=st.sampled_from([800, 2667, RATE]),
)
def test_every_window_has_its_exact_times_and_scores(ear, tmp_path_factory, samples, hop):
    folder = tmp_path_factory.mktemp("exact")
    record(folder / "a.wav", samples / RATE, (FIRST, 0.4, 2.2, 0.3), (SECOND, 1.9, 9, 0.4))
    audio = soundfile.read(folder / "a.wav")[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(units, "UNIT_S", 2)
        result = earbird.scan(folder, folder / "s", ear, overlap_s=1 - hop / RATE, min_conf=0, raw=True)
    rows, starts = result.detections(), range(0, samples, hop)
    own = rows["scientific_name"] == SECOND
    assert rows["start_s"][own].tolist() == [at / RATE for at in starts]
    assert rows["end_s"][own].tolist() == [min(at + RATE, samples) / RATE for at in starts]
    assert rows["score"][own] == pytest.approx(
        [expected_scores(audio[at : at + RATE])[1] for at in starts], abs=1e-5
    )


def test_any_number_of_workers_gives_the_same_tables(card, ear, tmp_path):
    surveys = [earbird.scan(card, tmp_path / f"s{n}", ear, workers=n, min_conf=0).folder for n in (1, 3, 12)]
    assert tables(surveys[0]) == tables(surveys[1]) == tables(surveys[2])


class Stop(Listener):
    def __init__(self, units):
        self.left = units

    def advance(self, stage, fraction, detail=""):
        self.left -= stage == "Scanning"
        if not self.left:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("stop_after", "left_s"), [(1, 380), (2, 260), (4, 130), (5, 10), (6, 0)])
def test_a_scan_goes_on_from_any_unit(card, ear, tmp_path, monkeypatch, stop_after, left_s):
    whole = earbird.scan(card, tmp_path / "whole", ear, min_conf=0).folder
    monkeypatch.setattr(scanning, "_COMMIT_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        earbird.scan(card, tmp_path / "broken", ear, min_conf=0, listener=Stop(stop_after))
    meanwhile = earbird.open_survey(tmp_path / "broken").files()
    assert all(each["status"] == "ok" for each in meanwhile) == (not left_s)
    result = earbird.scan(card, tmp_path / "broken", ear, min_conf=0)
    assert result.heard_s == left_s
    assert tables(result.folder) == tables(whole)


def stored_units(survey):
    try:
        with closing(sqlite3.connect(f"{(survey / 'survey.sqlite').as_uri()}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM units").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@posix
def test_a_killed_scan_goes_on_inside_a_long_file(tmp_path):
    record(path := tmp_path / "long.wav", 70, (FIRST, 3, 60, 0.1))
    options = {"overlap_s": 2.9, "min_conf": 0.01}
    words = command(
        "scan", path, "-o", tmp_path / "killed", "--overlap", 2.9, "--min-conf", 0.01, "--workers", 1
    )
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while not stored_units(tmp_path / "killed") and process.poll() is None:
            time.sleep(0.02)
        with pytest.raises(UsageError, match="another scan is running"):
            earbird.scan(path, tmp_path / "killed", **options)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    result = earbird.scan(path, tmp_path / "killed", **options)
    assert 0 < result.heard_s < 70
    assert tables(result.folder) == tables(earbird.scan(path, tmp_path / "whole", **options).folder)


@posix
@pytest.mark.parametrize("room", [1000, 40_000, 100_000])
def test_a_full_disk_is_reported_and_spoils_nothing(card, ear, tones_path, tmp_path, room):
    import resource

    words = ("scan", card, "-o", tmp_path / "full", "--model", tones_path, "--min-conf", 0, "--raw")
    # Under the limit, Python would leave cut-off bytecode files behind.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = run(
        *words, env=variables, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert (done.returncode, done.stderr[:7], done.stderr.count("\n")) == (1, "error: ", 1)
    again = earbird.scan(card, tmp_path / "full", ear, min_conf=0, raw=True).folder
    assert tables(again) == tables(earbird.scan(card, tmp_path / "whole", ear, min_conf=0, raw=True).folder)


def test_new_and_changed_files_are_picked_up(card, ear, tmp_path):
    earbird.scan(card, tmp_path / "survey", ear)
    assert earbird.scan(card, tmp_path / "survey", ear).heard_s == 0
    before = (card / "a/1.wav").stat()
    record(card / "a/1.wav", 5, (SECOND, 0, 1, 0.5))
    os.utime(card / "a/1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    record(card / "a/0.wav", 2, (FIRST, 0, 1, 0.5))
    result = earbird.scan(card, tmp_path / "survey", ear)
    assert result.heard_s == 7
    assert tables(result.folder) == tables(earbird.scan(card, tmp_path / "fresh", ear).folder)


def test_a_moved_card_is_followed_and_a_missing_one_is_kept(card, ear, tmp_path):
    earbird.scan(card, tmp_path / "survey", ear)
    moved = card.rename(tmp_path / "moved")
    assert earbird.scan(moved, tmp_path / "survey", ear).heard_s == 0
    assert tables(tmp_path / "survey") == tables(earbird.scan(moved, tmp_path / "fresh", ear).folder)
    shutil.rmtree(moved / "b")
    earbird.scan(moved, tmp_path / "survey", ear)
    assert tables(tmp_path / "survey") == tables(tmp_path / "fresh")


@posix
def test_bad_files_get_a_row_and_litter_gets_none(card, tones_path, tmp_path):
    (card / "a/._1.wav").write_bytes(b"\0\5\26\7")
    (card / "a/empty.wav").touch()
    (card / "a/gone.wav").symlink_to("nowhere")
    os.mkfifo(card / "a/pipe.wav")
    (card / "a/short.wav").write_bytes((card / "a/1.wav").read_bytes()[: 44 + 4 * RATE])
    record(card / "a" / os.fsdecode(b"\xe9t\xe9.wav"), 1, (FIRST, 0, 1, 0.5))
    done = run("scan", card / "a", "-o", tmp_path / "survey", "--model", tones_path)
    assert done.returncode == 1
    assert [
        (row["status"], row["duration_s"], row["message"]) for row in table(tmp_path / "survey/files.csv")
    ] == [
        ("ok", "5.0", ""),
        ("failed", "", "the file is empty"),
        ("failed", "", "No such file or directory"),
        ("failed", "", "not a regular file"),
        ("partial", "2.0", "it is shorter than its header says"),
        ("ok", "1.0", ""),
    ]
    assert done.stderr.count("\n") == 4
    assert "model tones" in done.stdout
    assert done.stdout.splitlines()[2].split()[:6] == ["First,", "Bird", "Avis", "prima", "4", "3"]


def test_a_file_that_vanishes_during_the_scan_stops_nothing(card, ear, tmp_path):
    class Thief(Listener):
        def advance(self, stage, fraction, detail=""):
            if stage == "Scanning":
                (card / "b/2.mp3").unlink(missing_ok=True)

    record(card / "c.wav", 1)
    result = earbird.scan(card, tmp_path / "survey", ear, workers=1, listener=Thief())
    assert [each["status"] for each in result.files()] == ["ok", "ok", "failed", "ok"]
    assert len(result.failures) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "starter"}, "its model was tones, now starter"),
        ({"overlap_s": 0.5}, "--overlap was 0.0, now 0.5"),
        ({"raw": True}, "--raw was off, now on"),
        ({"low_hz": 100}, "--fmin was 0.0, now 100.0"),
        ({"min_conf": 0.001}, "no audio scores under 0.01"),
        ({"sensitivity": 1.5}, "no audio scores under 0.01"),
    ],
)
def test_another_setting_is_never_mixed_in(card, ear, tmp_path, change, message):
    before = tables(earbird.scan(card / "a", tmp_path / "survey", ear).folder)
    with pytest.raises(UsageError, match=message):
        earbird.scan(card, tmp_path / "survey", **{"model": ear} | change)
    assert tables(earbird.scan(card / "a", tmp_path / "survey", ear).folder) == before


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"overlap_s": 1}, "the overlap is 1 s"),
        ({"overlap_s": float("nan")}, "the overlap is nan"),
        ({"low_hz": 3000, "high_hz": 2000}, "is empty"),
        ({"formats": "xlsx"}, "not a format"),
        ({"min_conf": 25}, "from 0 to 1"),
        ({"species": ["Pica pica"]}, "knows none"),
        ({"language": "de"}, "no common names"),
        ({"paths": "nowhere"}, "no such file"),
    ],
)
def test_wrong_usage_leaves_no_survey(card, ear, tmp_path, wrong, message):
    with pytest.raises(UsageError, match=message):
        earbird.scan(**{"paths": card} | wrong, output=tmp_path / "survey", model=ear)
    assert not (tmp_path / "survey").exists()


def test_foreign_newer_and_busy_folders_are_refused(card, ear, tmp_path):
    (tmp_path / "files.csv").write_text("mine")
    with pytest.raises(UsageError, match="in the way"):
        earbird.scan(card, tmp_path, ear)
    survey = earbird.scan(card / "a", tmp_path / "survey", ear).folder
    with sole_writer(survey, "scan"):
        assert earbird.open_survey(survey).export()
    with closing(sqlite3.connect(survey / "survey.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(SurveyError, match="Upgrade earbird"):
        earbird.scan(card, survey, ear)


def test_the_band_leaves_out_what_lies_beyond(ear, tmp_path):
    record(tmp_path / "a.wav", 1, (FIRST, 0, 1, 0.45), ("Engine", 0, 1, 0.45))
    for name, band in ((FIRST, {"high_hz": 1000}), ("Engine", {"low_hz": 1000})):
        rows = earbird.scan(tmp_path / "a.wav", tmp_path / name, ear, noises=True, **band).detections()
        assert rows["scientific_name"].tolist() == [name]


def test_digital_silence_is_scored_only_when_raw(ear, tmp_path):
    soundfile.write(
        tmp_path / "a.wav", np.r_[np.zeros(2 * RATE), record(tmp_path / "a.wav", 1, (FIRST, 0, 1, 0.1))], RATE
    )
    for raw, starts in ((True, {0, 1, 2}), (False, {2})):
        result = earbird.scan(tmp_path / "a.wav", tmp_path / f"{raw}", ear, raw=raw, min_conf=0)
        assert set(result.detections()["start_s"]) == starts


def test_memory_does_not_depend_on_length(ear, tmp_path):
    peaks = []
    for minutes in (8, 24):
        record(path := tmp_path / f"{minutes}.wav", 60 * minutes, (FIRST, 0, 60, 0.5))
        tracemalloc.start()
        earbird.scan(path, tmp_path / f"s{minutes}", ear)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_a_papers_cutter_works_one_unit_at_a_time(ear, tones_path, tmp_path):
    about = replace(ear.metadata, cutter=SignalSegments(RATE))
    (tmp_path / "m.onnx").write_bytes(serialise(onnx.load(tones_path), about))
    record(tmp_path / "a.wav", 250, (FIRST, 10, 14, 0.9), (SECOND, 243, 247, 0.9))
    choices = {"min_conf": 0, "top": 1}
    rows = earbird.scan(tmp_path / "a.wav", tmp_path / "survey", tmp_path / "m.onnx", **choices).detections()
    # The last ten seconds go with the second unit, and each piece lies within its song.
    assert set(np.round(rows["start_s"])) == {10, 243}
    assert all(rows["end_s"] - rows["start_s"] < 4.5)
    with pytest.raises(UsageError, match="picks its own pieces"):
        earbird.scan(tmp_path / "a.wav", tmp_path / "other", tmp_path / "m.onnx", overlap_s=0.5)
