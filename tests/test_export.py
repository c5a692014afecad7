import shutil

import crowsetta
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from tones import record, table

import earbird
from earbird.errors import UsageError
from earbird.labels import Classes, Label
from earbird.progress import QUIET
from earbird.survey.formats import FORMATS
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.selection import Selection
from earbird.survey.settings import Settings

FIRST, SECOND = "Avis prima", "Avis secunda"
FORMULA = "=SUM(1;2), x.wav"


@pytest.fixture
def survey(ear, tmp_path):
    """Its audio is gone, so nothing can be decoded again."""
    card = tmp_path / "card"
    record(card / "a/1.wav", 4, (FIRST, 1, 3, 0.5), (SECOND, 2, 3, 0.25))
    record(card / "a/2.wav", 2.5)
    record(card / "b/1.flac", 1, (SECOND, 0, 1, 0.4), rate=16_000)
    record(card / "b/1.wav", 2, (FIRST, 1, 2, 0.5), rate=3000)
    record(card / "b" / FORMULA, 1, (FIRST, 0, 1, 0.5))
    (card / "a/3.wav").touch()
    earbird.scan(card, tmp_path / "survey", ear, raw=True)
    shutil.rmtree(card)
    return tmp_path / "survey"


def brief(survey, **choices):
    rows = pd.DataFrame(earbird.open_survey(survey, **choices).detections())
    rows = rows[rows.file == rows.file.min()]
    return list(zip(rows.start_s, rows.end_s, rows.scientific_name, strict=True))


def test_choices_change_the_detections(survey):
    both = [(1, 2, FIRST), (2, 3, FIRST)]
    assert brief(survey) == brief(survey, min_conf=0.01, top=1) == both
    assert brief(survey, min_conf=0.01) == brief(survey, sensitivity=1.2) == [*both, (2, 3, SECOND)]
    assert brief(survey, min_conf=0.2, species=["second bird"], top=1) == [(2, 3, SECOND)]
    assert brief(survey, merge=True) == [(1, 3, FIRST)]
    rows = earbird.open_survey(survey, sensitivity=0.8).detections()
    assert rows["score"] == pytest.approx(expit(logit(rows["audio_score"]) - 2), abs=1e-4)
    with pytest.raises(UsageError, match=r"no audio scores under 0\.01"):
        earbird.open_survey(survey, min_conf=0.005)


@given(seed=st.integers(0, 999), hop=st.integers(1, 3))
def test_merging_joins_what_touches(seed, hop):
    log_odds = np.random.default_rng(seed).normal(-1, 1, (12, 3)).astype(np.float32)
    pieces = np.array([(hop * at, hop * at + 3) for at in range(12)], PIECES)
    scores = np.array([(at % 6, label, z) for (at, label), z in np.ndenumerate(log_odds)], SCORES)
    expected = []
    for label in range(3):
        for at in np.flatnonzero(log_odds[:, label] >= 0):
            if expected and expected[-1][2] == label and hop * at <= expected[-1][1]:
                expected[-1] = (
                    expected[-1][0],
                    hop * at + 3,
                    label,
                    max(expected[-1][3], log_odds[at, label]),
                )
            else:
                expected.append((hop * at, hop * at + 3, label, log_odds[at, label]))
    classes = Classes("m", tuple(map(Label, "abc")), (0.5,) * 3, {})
    units = [
        Stored(pieces[at : at + 6], np.zeros(6, np.uint8), scores[3 * at : 3 * at + 18]) for at in (0, 6)
    ]
    settings = Settings("m", "", "float32", True, 0, 0, 1, 1, 0)
    parts = Selection(classes, QUIET, raw=True, merge=True).detections(units, settings, np.zeros(3))
    assert [row[:4] for part in parts for row in part.tolist()] == sorted(
        expected, key=lambda row: (row[0], -row[3])
    )


def test_a_combined_raven_table_counts_the_files_without_birds(survey):
    assert run("export", survey, "--format", "raven").returncode == 0
    raven = crowsetta.formats.bbox.Raven.from_file(survey / "raven.selections.txt", annot_col="Common Name")
    assert [(box.onset, box.offset, box.low_freq, box.high_freq, box.label) for box in raven.to_bbox()] == [
        (1, 2, 0, 4000, "First, Bird"),
        (2, 3, 0, 4000, "First, Bird"),
        (6.5, 7.5, 0, 4000, "Second Bird"),
        (8.5, 9.5, 0, 1500, "First, Bird"),
        (9.5, 10.5, 0, 4000, "First, Bird"),
    ]
    assert raven.df["Selection"].tolist() == [1, 2, 3, 4, 5]
    assert raven.df["File Offset (s)"].tolist() == [1, 2, 0, 1, 0]
    assert len((survey / "raven.list.txt").read_text().splitlines()) == 5


def test_each_recording_gets_its_own_table(survey):
    earbird.open_survey(survey).export("raven,audacity", per_file=True)
    names = sorted(path.relative_to(survey / "raven").as_posix() for path in survey.glob("raven/*/*"))
    assert names == [f"{stem}.selections.txt" for stem in ("a/1", "a/2", "b/1-2", "b/1", f"b/{FORMULA[:-4]}")]
    assert [row["Begin Time (s)"] for row in table(survey / "raven/b/1-2.selections.txt", "\t")] == ["1.0"]
    labels = crowsetta.formats.seq.AudSeq.from_file(survey / "audacity/a/1.tones.labels.txt")
    assert (labels.start_times.tolist(), labels.end_times.tolist()) == ([1, 2], [2, 3])
    assert labels.labels.tolist() == ["Avis prima, First, Bird (0.98)"] * 2


def test_csv_parquet_and_python_agree(survey):
    opened = earbird.open_survey(survey, min_conf=0.1)
    opened.export("parquet")
    rows = pd.read_csv(survey / "detections.csv", keep_default_na=False).to_dict("list")
    assert len(rows["file"]) == 6
    assert rows == pyarrow.parquet.read_table(survey / "detections.parquet").to_pydict()
    assert rows == pd.DataFrame(opened.detections()).to_dict("list")


def test_other_programs_tables_and_no_name_is_a_formula(survey):
    earbird.open_survey(survey).export(["birdnet", "kaleidoscope"])
    assert list(table(survey / "BirdNET_CombinedTable.csv")[-1].items()) == [
        ("Start (s)", "0.0"),
        ("End (s)", "1.0"),
        ("Scientific name", FIRST),
        ("Common name", "First, Bird"),
        ("Confidence", "0.982"),
        ("File", str(survey.parent / "card/b" / FORMULA)),
        ("model", "tones"),
        ("kind", "bird"),
    ]
    assert list(table(survey / "kaleidoscope.csv")[-1].items())[:5] == [
        ("INDIR", str(survey.parent / "card")),
        ("FOLDER", "b"),
        ("IN FILE", f"'{FORMULA}"),
        ("OFFSET", "0.0"),
        ("DURATION", "1.0"),
    ]


def test_tables_without_detections_keep_their_columns(survey):
    earbird.open_survey(survey, min_conf=1).export(list(FORMATS), per_file=False)
    assert (survey / "detections.csv").read_text().split(",")[:9] == [
        *(
            "file",
            "start_s",
            "end_s",
            "time",
            "scientific_name",
            "common_name",
            "score",
            "audio_score",
            "unusual",
        )
    ]
    assert pyarrow.parquet.read_table(survey / "detections.parquet").shape == (0, 12)


def test_a_table_that_was_edited_is_kept(survey):
    earbird.open_survey(survey).export("raven", per_file=True)
    with (survey / "raven/a/1.selections.txt").open("a") as file:
        file.write("my own selection\n")
    for min_conf in (0.1, 0.9):
        earbird.open_survey(survey, min_conf=min_conf).export("raven", per_file=True)
    [kept] = survey.rglob("*edited*")
    assert kept.read_text().endswith("my own selection\n")
