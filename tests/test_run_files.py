import base64
import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from conftest import run
from songs import KNOWN, RATE, hiss, song
from tones import record

import earbird
from earbird.errors import TableError, UsageError

RUN = "1;A;0.5\n1;B;0.3\n1;C;0.2\n2;A;0.5\n2;B;0.3\n2;C;0.2\n"


def values(evaluation, names=("map", "cmap", "auroc", "coverage_error")):
    return {name: evaluation.metrics[name].value for name in names}


@pytest.fixture
def judge(tmp_path):
    (tmp_path / "truth.csv").write_text("file,species,code\nx_RN1.wav,Avis a,A\nx_RN2.wav,Avis b,B")

    def judge(text, **options):
        (tmp_path / "run.txt").write_bytes(text.encode())
        return earbird.evaluate(tmp_path / "truth.csv", scores=tmp_path / "run.txt", **options)

    return judge


@pytest.fixture
def soundscape(tmp_path):
    rng = np.random.default_rng(0)
    parts = song(KNOWN[0], 5, rng), hiss(5, rng), song(KNOWN[2], 5, rng), hiss(0.01, rng)
    soundfile.write(tmp_path / "dawn_1.wav", np.concatenate(parts), RATE)
    rows = (f"dawn_1.wav,{name},{5 * at},{5 * at + 5}" for at, name in enumerate([KNOWN[0], "", KNOWN[2]]))
    (tmp_path / "dawn.csv").write_text("\n".join(["file,species,start_s,end_s", *rows]))
    return tmp_path / "dawn.csv"


@pytest.mark.parametrize(
    "text",
    [
        RUN,
        RUN.replace("\n", ";1\n"),
        "\ufeffMediaId;ClassId;Probability\r\n" + RUN.replace(".", ",").replace("\n", "\r\n") + ";;\r\n",
        RUN.replace("A", '"Avis a"').replace("1;", "x_RN1; ") + "99;A;1\n",
        "1;00:00:00-00:00:05;A;0.1\n" + re.sub(r"(?m)^(\d);", r"\1;00:00:05-00:00:10;", RUN),
        RUN.replace(";", "\t"),
        "My run\nA;B;C;Row ID;\n0,5;0,3;0,2;x_RN1_5;\n0,5;0,3;0,2;x_RN2_5;\n",
        "row_id,A,B,C\nx_RN1_5,0.5,0.3,0.2\nx_RN2_10,5e-1,0.3,0.2\n",
    ],
)
def test_another_systems_run(judge, text):
    result = judge(text)
    assert (result.classes, result.unknown_species) == (3, ())
    assert values(result, ("map", "thesis_map")) == {"map": 0.75, "thesis_map": 0.625}
    assert "claimed" not in result.metrics


def test_what_a_run_omits_ranks_last(judge):
    assert values(judge("1;C;0.9\n1;A;0"), ("map", "coverage_error")) == pytest.approx(
        {"map": (1 / 2 + 1 / 3) / 2, "coverage_error": 2.5}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1;A;0.5\n1;B;nan", "line 2: the score 'nan' is not a number"),
        ("1 A 0.5", "line 1: expected MediaId;ClassId;Probability"),
        ("1;00:00:00-00:00:03;A;1\n1;00:00:03-00:00:06;A;1", "line 2: 3 to 6 s"),
        ("1;xyz;1", "none of its classes, such as 'xyz'"),
        ("7;A;1", "scores none of the recordings"),
    ],
)
def test_a_bad_run_names_its_line(judge, text, message):
    with pytest.raises(TableError, match=message):
        judge(text)


@pytest.mark.parametrize(
    ("form", "line"), [("2016", r"0;Avis \w+;[01]\.\d{16}"), ("2018", r"0;[\w ]+;[\d.]+;1")]
)
def test_a_written_run_is_judged_as_its_model(model, corpus, tmp_path, form, line):
    rows = [f"{corpus / name / '9.wav'},{name},{at}" for at, name in enumerate(KNOWN)]
    (tmp_path / "a.csv").write_text("\n".join(["file,species,media_id", *rows]))
    earbird.predict(tmp_path / "a.csv", tmp_path / "run.txt", model, form=form)
    lines = (tmp_path / "run.txt").read_text().splitlines()
    assert len(lines) == 9 and re.fullmatch(line, lines[0])
    scores = {
        each.scientific_name: each.score for each in model.identify(corpus / KNOWN[0] / "9.wav").species
    }
    assert {each.split(";")[1]: float(each.split(";")[2]) for each in lines[:3]} == pytest.approx(scores)
    comparison = earbird.compare(tmp_path / "a.csv", [model], scores=[tmp_path / "run.txt"])
    assert {each.value for each in comparison.differences["run.txt"].values()} == {0}


@pytest.mark.parametrize(
    ("form", "starts"),
    [
        ("kaggle", ["row_id,Avis ascendens,", "dawn_1_5,", "dawn_1_10,", "dawn_1_15,"]),
        (
            "2018-soundscape",
            [f"dawn_1;00:00:{at // 3 * 5:02}-00:00:{at // 3 * 5 + 5:02};Avis" for at in range(9)],
        ),
    ],
)
def test_soundscapes_by_interval(trained, model, soundscape, form, starts):
    path = soundscape.with_name("run.csv")
    run("predict", soundscape.parent, "-o", path, "--format", form, "--model", trained.model_path, check=True)
    lines = path.read_text().splitlines()
    assert all(line.startswith(start) for line, start in zip(lines, starts, strict=True))
    own, read = earbird.compare(soundscape, [model], scores=[path], intervals=True).evaluations
    assert own.recordings == 3 and values(own) == values(read) == dict.fromkeys(values(own), 1)
    assert earbird.evaluate(soundscape, scores=path).metrics["map_soundscapes"].value == 1


def test_kaggles_columns(model, soundscape):
    soundscape.with_name("sample.csv").write_text(f"row_id,nonesu,{KNOWN[2]}\n")
    path = soundscape.with_name("submission.csv")
    earbird.predict(soundscape, path, model, form="kaggle", columns=soundscape.with_name("sample.csv"))
    scores = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2))
    assert not scores[:, 0].any() and scores[:, 1].argmax() == 2


def test_a_run_file_tells_recordings_apart_and_spares_its_input(model, corpus, tmp_path):
    with pytest.raises(TableError, match="would both be '10'"):
        earbird.predict(corpus / "birds.csv", tmp_path / "run.txt", model)
    with pytest.raises(UsageError, match="would be lost"):
        earbird.predict(corpus / "birds.csv", corpus / "birds.csv", model)


def test_the_report_of_several_models(trained, corpus, tmp_path):
    for seed in range(2):
        shutil.copytree(trained.model_path.parent, tmp_path / f"<script>$x/seed-{seed}")
    page = tmp_path / "report.html"
    done = run(
        "evaluate", corpus / "birds.csv", "--model", tmp_path / "<script>$x", "--report", page, "--json"
    )
    result, html = json.loads(done.stdout), page.read_text(encoding="utf-8")
    assert result["seeds"]["<script>$x"]["map"]["deviation"] == 0
    assert result["differences"]["<script>$x/seed-1"]["map"] == {
        "value": 0,
        "low": 0,
        "high": 0,
        "recordings": 12,
    }
    assert not [
        text
        for text in ("<script", "http", str(corpus), str(tmp_path))
        if text in html.replace("http-equiv", "")
    ]
    assert f"{result['evaluations'][0]['metrics']['cmap']['value']:.3f} (" in html
    for title in (
        "Training history",
        "Ranked class",
        "Confusion",
        "Imbalance",
        "Best species",
        "Differences from",
    ):
        assert title in html
    pictures = [base64.b64decode(each) for each in re.findall(r"base64,([^\"]+)", html)]
    assert [b"<svg" in each for each in pictures] == [True] * 6


def test_a_renamed_species_is_judged_through_its_common_name(ear, tmp_path):
    record(tmp_path / "a.wav", 1, ("Avis secunda", 0, 1, 0.5))
    (tmp_path / "a.csv").write_text("file,species,common_name\na.wav,Nova secunda,Second Bird")
    result = earbird.evaluate(tmp_path / "a.csv", ear)
    assert values(result, ("map", "claimed")) == {"map": 1, "claimed": 1}
    assert "false_claims_other_birds" not in result.metrics
