import json
import os
import shutil
import subprocess
import sys

import matplotlib.image
import numpy as np
import onnx
import pytest
import soundfile
from conftest import run
from seasons import in_process
from songs import KNOWN, RATE, hiss, song

from earbird.cli import _parse
from earbird.plots.spectrogram import overview


@pytest.fixture
def identify(trained, corpus):
    return lambda *arguments: run("identify", "--model", trained.model_path, *arguments, cwd=corpus)


def test_json_has_a_line_for_each_file_and_a_bad_one_stops_nothing(identify):
    done = identify("./Avis ascendens/9.wav", "--json", "birds.csv", "noise/9.wav", "--top", 99)
    bird, bad, noise = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert "birds.csv: not a known audio format" in done.stderr
    assert (bird["file"], bird["model"], bird["status"]) == ("./Avis ascendens/9.wav", "tiny", "ok")
    best = bird["species"][0]
    assert (best["scientific_name"], best["common_name"], best["detected"]) == (
        "Avis ascendens",
        "Riser",
        True,
    )
    assert [each["score"] for each in bird["species"]] == sorted(
        (each["score"] for each in bird["species"]), reverse=True
    )
    assert (bad["status"], bad["species"]) == ("failed", [])
    assert [each["detected"] for each in noise["species"]] == [False] * len(KNOWN)


def test_the_table_says_what_was_heard(identify):
    done = identify("Avis ascendens/9.wav", "noise/9.wav", "--top", 1)
    bird, noise = done.stdout.strip().split("\n\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Riser" in bird and "heard 0:00-0:03" in bird and "no bird" not in bird
    assert "Heard nothing but silence or steady noise" in noise


def test_a_folder_and_a_species_list(identify, tmp_path):
    (tmp_path / "list.txt").write_text("\ufeffAvis trillans_Triller\r\n\r\nPica pica\r\n", encoding="utf-8")
    done = identify("Avis trillans", "--json", "--species-list", tmp_path / "list.txt")
    names = [
        [each["scientific_name"] for each in json.loads(line)["species"]] for line in done.stdout.splitlines()
    ]
    assert names == [["Avis trillans"]] * 12
    assert "Pica pica" in done.stderr


def test_odd_names_stay_text(identify, corpus, tmp_path):
    path = shutil.copy(corpus / "Avis trillans/9.wav", tmp_path / "鳥[red]$\\x$ é\x1b.wav")
    done = identify(path, "--plot", tmp_path / "a.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert "[red]$\\x$ é\\x1b.wav" in done.stdout
    picture = matplotlib.image.imread(tmp_path / "a.png")
    assert np.ptp(picture[..., :3], axis=2).max() > 0.3  # only a species' bar has colour


def test_a_call_shows_at_its_time_and_pitch_in_a_long_recording(tmp_path):
    rng = np.random.default_rng(0)
    soundfile.write(
        tmp_path / "a.wav", np.r_[hiss(150, rng), song("Avis trillans", 0.1, rng), hiss(50, rng)], RATE
    )
    picture = overview(tmp_path / "a.wav", duration_s=200.1)
    row, column = np.argwhere(picture.levels_db == picture.levels_db.max())[0] / picture.levels_db.shape
    assert column * picture.duration_s == pytest.approx(150, abs=0.2)
    assert row * picture.top_hz == pytest.approx(5250, abs=500)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--top", 0],
        ["--min-conf", 2],
        ["--min-conf", "nan"],
        ["--model", "nonesuch"],
        ["--plot", "noise/0.wav"],
    ],
)
def test_wrong_usage_exits_with_2(identify, arguments):
    done = identify("noise/9.wav", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_options_are_read_as_people_type_them():
    words = ["identify", "a.wav", "--lat", "33°15'S", "--lon", "-70,5", "--elevation", "1000 ft"]
    arguments = _parse([*words, "--min-conf", "0,25"])
    assert (arguments.lat, arguments.lon, arguments.min_conf) == (-33.25, -70.5, 0.25)
    assert arguments.elevation == pytest.approx(304.8)
    assert _parse(["data", "download", "--box", "-30,5,-20,6", "-o", "a"]).box == (-30, 5, -20, 6)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["idenitfy"], "maybe you meant 'identify'"),
        (["scan", "a", "-o", "b", "--fmax", "8,000"], "ambiguous"),
        (["species", "--lat", "95"], "not from -90 to 90"),
    ],
)
def test_a_slip_is_explained_in_two_lines(words, cause, capsys):
    status, _, message = in_process(capsys, *words)
    assert (status, cause in message, message.count("\n")) == (2, True, 2)


def test_evaluate(trained, corpus):
    arguments = ("evaluate", corpus / "birds.csv", "--model", trained.model_path)
    result = json.loads(run(*arguments, "--json").stdout)
    figure = result["metrics"]["map"]
    assert (result["recordings"], figure["recordings"]) == (16, 12)
    assert figure["low"] <= figure["value"] <= figure["high"]
    assert f"{figure['value']:.3f}" in run(*arguments).stdout


def test_a_model_in_the_home_folder_is_known_by_name(trained, tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(trained.model_path, tmp_path / "models/mine.onnx")
    env = os.environ | {"EARBIRD_HOME": str(tmp_path)}
    listed = [line.split()[:2] for line in run("models", "list", env=env).stdout.splitlines()[1:]]
    assert listed == [["mine", "3"], ["starter", "93"]]
    assert "Riser" in run("models", "info", "mine", env=env).stdout


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({}, "not an earbird model"),
        ({"earbird": "{}"}, "damaged"),
        ({"earbird": '{"format_version": 99}'}, "Upgrade"),
    ],
)
def test_a_foreign_model_is_refused(trained, tmp_path, metadata, message):
    model = onnx.load(trained.model_path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / "a.onnx")
    done = run("models", "info", tmp_path / "a.onnx")
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_without_the_extra_only_training_asks_for_it(corpus):
    def without_extra(*arguments):
        hidden = ["torch", "timm", "onnx", "pydantic", "safetensors", "sklearn", "scipy"]
        code = (
            f"import sys; sys.modules.update(dict.fromkeys({hidden})); from earbird.cli import main; main()"
        )
        return subprocess.run(
            [sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=corpus
        )

    assert without_extra("identify", "noise/9.wav").returncode == 0
    assert without_extra("evaluate", "birds.csv").returncode == 0
    done = without_extra("train", "birds.csv", "-o", "run")
    assert done.returncode == 2 and 'pip install ".[train]"' in done.stderr
