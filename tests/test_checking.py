"""`earbird data check`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import tones
from conftest import run
from scipy.ndimage import maximum_filter1d

from earbird.evaluation.checking import check_data
from earbird.evaluation.copies import _spread, find_overlaps, sketch

RATE = 16000


def song(seed, seconds=6, hum=0.0):
    """Random whistles over hiss."""
    rng, times = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    samples = rng.normal(0, 0.003, len(times)) + hum * sum(
        np.sin(2 * np.pi * 300 * n * times) for n in (1, 2, 3)
    )
    short = times[:1600]
    for at in rng.integers(0, len(times) - len(short), 6 * seconds):
        whistle = np.sin(2 * np.pi * short * (rng.uniform(1500, 6000) + rng.uniform(-3000, 3000) * short))
        samples[at : at + len(short)] += rng.uniform(0.02, 0.2) * np.hanning(len(short)) * whistle
    return samples


def found(result, *kinds):
    def names(finding):
        return [Path(path).name for path in finding.files]

    return [(each.kind, *(names(each) or each.species)) for each in result.findings if each.kind in kinds]


def test_copies_are_found_however_they_were_made(tmp_path):
    long = song(0, 40, hum=0.1)
    soundfile.write(tmp_path / "long.wav", long, RATE)
    soundfile.write(tmp_path / "again.mp3", soxr.resample(long, RATE, 22050) / 3, 22050)
    soundfile.write(tmp_path / "cut.ogg", long[555_555:610_000], RATE)
    for seed in (1, 2):
        soundfile.write(tmp_path / f"same hum {seed}.wav", song(seed, hum=0.1), RATE)
    soundfile.write(tmp_path / "tiny.wav", long[:99], RATE)
    overlaps = find_overlaps([sketch(path) for path in sorted(tmp_path.iterdir())])
    assert sorted(
        (each.first.stem, each.second.stem, round(each.offset_s, 1), each.whole) for each in overlaps
    ) == [
        ("again", "cut", 34.7, False),
        ("again", "long", 0, True),
        ("cut", "long", -34.7, False),
    ]


@pytest.mark.parametrize("reach", [7, 15])
def test_the_running_maximum_is_scipy_s(reach):
    for rows in (1, 5, 60):
        values = np.random.default_rng(rows).random((rows, 3))
        assert (
            _spread(values, reach) == maximum_filter1d(values, 2 * reach + 1, axis=0, mode="nearest")
        ).all()


@pytest.fixture
def spoilt(tmp_path):
    for at in range(8):
        soundfile.write(tmp_path / f"{at}.wav", song(at, 3), RATE)
    soundfile.write(tmp_path / "leak.flac", song(0, 3), RATE)
    soundfile.write(tmp_path / "zeros.wav", np.zeros(RATE), RATE)
    for source, name in (("1", "other label"), ("2", "twice"), ("5", "background")):
        shutil.copy(tmp_path / f"{source}.wav", tmp_path / f"{name}.wav")
    (tmp_path / "text.wav").write_text("no audio")
    rows = [f"{at}.wav,Parus major,,Ann" for at in (0, 1, 2, 3, 4, "twice", "zeros", "text", "missing")]
    rows += ["leak.flac,Parus major,test,Bo", "other label.wav,Pica pica,,Bo", "6.wav,Parus majr,,Bo"]
    rows += ["5.wav,Pica pica,,Cy,Parus major", "background.wav,Parus major,,ann,Pica pica"]
    rows += ["7.wav,Pica pica,,Di,,9,10", "4.wav,,,Ann"]
    (tmp_path / "a.csv").write_text(
        "\n".join(["file,species,split,recordist,background,start_s,end_s", *rows])
    )
    return tmp_path / "a.csv"


def test_what_would_spoil_a_training(spoilt):
    result = check_data(spoilt, doubts=False)
    assert not result.ok and result.recordings == 15
    assert found(result, *{each.kind for each in result.findings}) == [
        ("unreadable", "missing.wav"),
        ("unreadable", "text.wav"),
        ("leak", "0.wav", "leak.flac"),
        ("conflict", "4.wav"),
        ("conflict", "1.wav", "other label.wav"),
        ("thin", "6.wav"),
        ("thin", "5.wav", "7.wav", "other label.wav"),
        ("one_recordist", "Parus major"),
        ("spelling", "Parus majr", "Parus major"),
        ("copy", "2.wav", "twice.wav"),
        ("copy", "5.wav", "background.wav"),
        ("damaged", "zeros.wav"),
        ("late", "7.wav"),
    ]


def test_the_command(spoilt, tones_path):
    done = run("data", "check", "a.csv", "--model", tones_path, cwd=spoilt.parent)
    assert done.returncode == 1 and "  0.wav (train) and leak.flac (test) are the same audio" in done.stdout
    spoilt.write_text("file,species\n0.wav,Parus major\n1.wav,\n")
    done = run("data", "check", spoilt, "--no-model", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"], [each["kind"] for each in result["findings"]]) == (
        0,
        True,
        ["thin"],
    )


def test_one_class_alone_cannot_be_learnt(spoilt):
    spoilt.write_text("file,species\n0.wav,Parus major\n1.wav,Parus major\n")
    assert found(check_data(spoilt, doubts=False), "unlearnable") == [("unlearnable", "Parus major")]


def test_labels_that_the_model_doubts(tmp_path, ear):
    rows = {
        "right": "Avis prima",
        "wrong": "Avis secunda",
        "renamed": "Nova secunda,Second Bird",
        "behind": "Avis secunda,,Avis prima",
        "held": "Avis secunda,,,,test",
        "unknown": "Avis ignota",
        "no bird": "",
        "absent": ",,,Avis prima",
        "elsewhere": ",,,Avis prima,,2,3",
        "late": "Avis secunda,,,,,2.2,2.8",
    }
    for name in rows:
        tones.record(tmp_path / f"{name}.wav", 3, ("Avis prima", 0, 1, 0.6))
    header = "file,species,common_name,background,absent,split,start_s,end_s"
    (tmp_path / "a.csv").write_text("\n".join([header, *(f"{name}.wav,{row}" for name, row in rows.items())]))
    result = check_data(tmp_path / "a.csv", ear)
    assert [name for _, name in found(result, "doubted")] == [
        "absent.wav",
        "no bird.wav",
        "renamed.wav",
        "wrong.wav",
    ]
    assert (result.model, result.judged) == ("tones", 8)


def test_a_conflict_among_later_copies_is_found(tmp_path):
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", np.sin(np.arange(16_000) / 3) / 2, 16_000)
    (tmp_path / "a.csv").write_text(
        "file,species,absent\na.wav,,Avis alia\nb.wav,Avis prima,\nc.wav,Avis secunda,"
    )
    found = check_data(tmp_path / "a.csv", doubts=False).findings
    assert [each.species for each in found if each.kind == "conflict"] == [("Avis prima", "Avis secunda")]
