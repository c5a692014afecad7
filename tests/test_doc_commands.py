"""Every command of the manual runs, page by page and in order.

The data are tiny, trainings take a few steps, and what would be on the internet is on loopback.
"""

import io
import re
import shlex
import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import requests
import soundfile
import test_downloading
import test_sources
import tones
import uvicorn
from distributed import LocalCluster
from manual import PAGES, ROOT, commands
from songs import KNOWN, RATE, hiss, song
from test_downloading import KEY, server  # noqa: F401 - a fixture

from earbird import cli
from earbird.catalogue import downloading
from earbird.models.importers import birdnet
from earbird.models.importers.fetching import Download
from earbird.models.metadata import Sighting
from earbird.models.writing import serialise
from earbird.review import Review, presence_queue
from earbird.training import run as training

FIRST, SECOND = "Avis prima", "Avis secunda"
PLACEHOLDERS = {
    r"DATA\.\.\. --survey": "birds/calls.csv --survey",
    r"DATA/\S+": "birds/recordings.csv",
    r"DATA\.\.\.": "birds/recordings.csv",
    r"(FILE|PATH)\.\.\.": "birds",
    r"RESULTS\.\.\. -o SURVEY": "survey -o imported",
    r"NAME\|FILE": "birdnet",
    r"\bNAME\b": "birdnet",
    r"\bFILE\b": "run.txt",
    r"\bCSV\b": "out.csv",
    r"\bN\b": "2",
    r"\bM\b": "birdnet",
    r"--random 20|--hardest 100": lambda found: f"{found[0].split()[0]} 2",
    "--seeds 3": "--seeds 1",
    "SURVEY": "surveyed",
    r"\b(RUN|FOLDER|TABLE)\b": lambda found: found[0].lower(),
}
# What a page takes for granted, beyond the desk and an installed base.
BEFORE = {"surveys": ["train birds --base birdnet -o run"], "evaluation": ["scan birds -o surveyed"]}


def runnable(line):
    """Its alternatives, without optional parts and with the desk's files for its placeholders."""
    while (shorter := re.sub(r" \[[^][]*\](\.\.\.)?", "", line)) != line:
        line = shorter
    for pattern, value in PLACEHOLDERS.items():
        line = re.sub(pattern, value, line)
    if " | " not in line:
        return [line]
    start, _, choices = line.rstrip(")").partition(" (" if "(" in line else " ")
    return [f"{start} {each}" for each in choices.split(" | ")]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual speaks of."""
    desk, rng = tmp_path_factory.mktemp("desk"), np.random.default_rng(0)
    shutil.copytree(ROOT / "examples", desk / "examples")
    rows = ["file,species,split"]
    for number in range(12):
        name = (FIRST, SECOND)[number % 2]
        call = (name, 1, 2, 0.3 + number / 50)
        tones.record(desk / f"birds/{name}/{number}.wav", 2 + number / 10, call, seed=number)
        rows.append(f"{name}/{number}.wav,{name},{'test' if number > 9 else 'train'}")
    (desk / "birds/recordings.csv").write_text("\n".join(rows))
    tones.record(desk / f"site/{FIRST}/a.wav", 4, (FIRST, 1, 3, 0.6))
    for path in ("card/20250517_053000.wav", "recordings/a.wav", "example.wav", "dawn.wav", "a.wav"):
        tones.record(desk / path, 6, (FIRST, 1, 3, 0.5), (SECOND, 4, 6, 0.5))
    for folder, count in (("TrainingSet", 24), ("TestSet", 2)):
        (desk / folder).mkdir()
        for number in range(count):
            name = KNOWN[number % 3]
            labels = {"ClassId": name[5:11], "Genus": "Avis", "Species": name[5:]} if count > 2 else {}
            samples = np.r_[hiss(1, rng), song(name, 1, rng), hiss(1, rng)]
            soundfile.write(test_sources.record(desk / folder, number, **labels), samples, RATE)
    (desk / "birds/calls.csv").write_text(f"file,species,start_s,end_s\n{FIRST}/0.wav,{FIRST},1,2\n")
    (desk / "names.txt").write_text(f"{FIRST}\nSecond Bird\n")
    (desk / "labels.txt").write_text(tones.LABELS)
    tones.network(desk / "frogs.onnx", shape=("n", 160_000), rate=32_000)
    return desk


@pytest.fixture
def internet(server, desk, ear, tones_path, monkeypatch):  # noqa: F811 - a fixture
    """Xeno-canto, and BirdNET's makers, whose model is the stand-in of tones.py."""
    server.records = []
    species = [(FIRST, "First Bird"), (SECOND, "Second Bird")] * 5
    species += [("Parus major", "Great Tit"), ("Troglodytes troglodytes", "Eurasian Wren")]
    for number, (name, english) in enumerate(species, start=1):
        server.records.append(test_downloading.record(number, name, english))
        call = (name if name in tones.TONES_HZ else "Engine", 1, 4, 0.3 + number / 50)
        samples = tones.record(desk / "served.wav", 5 + number / 10, call, seed=100 + number)
        soundfile.write(audio := io.BytesIO(), samples, tones.RATE, format="mp3")
        server.planned[f"/{number}/download"] = [(200, {}, audio.getvalue())] * 2
    monkeypatch.setenv("XENO_CANTO_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloading, "download", partial(downloading.download, server=server.url))
    about = replace(ear.metadata, name="birdnet", sightings=(Sighting(0, 52.5, 12.5, 5, 9),))
    monkeypatch.setattr(birdnet, "DOWNLOADS", [Download(f"{server.url}/a.zip", len(test_downloading.AUDIO))])
    monkeypatch.setattr(birdnet, "convert", lambda *_: serialise(onnx.load(tones_path), about))


@pytest.fixture
def short_trainings(monkeypatch):
    load = training.load_recipe

    def shortened(name, changes=None):
        recipe = load(name, changes)
        small = {
            "mel": {"network": {"backbone": "test_resnet", "pretrained": False, "drop_path": 0.0}},
            "spectrogram": {"features": {"rows": 32, "columns": 64}, "cutter": {"window_s": 0.5}},
            "cells": {"sampling": {"least_batches": 1}},
        }.get(recipe.features.kind, {})
        schedule = (changes or {}).get("schedule", {}) | {"epochs": 1.0, "least_steps": 1}
        return load(name, small | {"schedule": schedule})

    monkeypatch.setattr(training, "load_recipe", shortened)


@pytest.fixture
def visitor(monkeypatch):
    """Opens the app's page, and then stops it."""
    serve = uvicorn.Server.run

    def served_once(app, sockets):
        (thread := threading.Thread(target=serve, args=(app, sockets))).start()
        try:
            assert (
                "earbird" in requests.get(f"http://127.0.0.1:{sockets[0].getsockname()[1]}", timeout=60).text
            )
        finally:
            app.should_exit = True
            thread.join()

    monkeypatch.setattr(uvicorn.Server, "run", served_once)


@pytest.fixture
def type_in(desk, internet, short_trainings, visitor, home, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))

    def type_in(line):
        arguments = cli._parse(shlex.split(line))
        status, printed = arguments.run(arguments), capsys.readouterr()
        assert status == 0, (line, printed)
        return printed.out

    return type_in


def lines_of(page):
    return [each for line in commands(ROOT / page) for each in runnable(line)]


OWN_TESTS = ("clusters", "experiments", "review", "tutorial")


@pytest.mark.parametrize(
    "page",
    [each for each in PAGES if commands(each) and each.stem not in OWN_TESTS],
    ids=lambda page: page.stem,
)
def test_a_page_runs(page, type_in):
    lines = lines_of(page)
    for line in (
        ["models add birdnet"] * ("models add birdnet" not in lines) + BEFORE.get(page.stem, []) + lines
    ):
        type_in(line)


def test_the_tutorial_leads_from_names_to_detections(type_in):
    shutil.rmtree("birds")
    for line in lines_of("docs/tutorial.md"):
        type_in(line)
    assert {each["scientific_name"] for each in tones.table(Path("survey/detections.csv"))} == {FIRST, SECOND}


def test_a_review_leads_to_a_model(type_in):
    for line in ("models add birdnet", "scan birds -o survey --date 2025-05-17 --format raven"):
        type_in(line)
    review = Review("survey")
    for clip in presence_queue(review).clips:
        review.judge(clip, "right")
    for line in lines_of("docs/review.md"):
        type_in(line.replace("surveyed", "survey"))
    assert Path("run/model.onnx").exists()


def test_a_researcher_compares_two_recipes(type_in):
    text = (ROOT / "docs/experiments.md").read_text("utf-8")
    for name, recipe in re.findall(r"`(\w+\.toml)`:\s+```toml\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(recipe)
    assert "adam minus sgd, with paired intervals" in [*map(type_in, lines_of("docs/experiments.md"))][-1]
    assert 'kind = "adam"' in Path("adam/recipe.toml").read_text("utf-8")


def test_a_cluster_scans(type_in):
    type_in("models add birdnet")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for line in lines_of("docs/clusters.md"):
            type_in(line.replace("/data/", "").replace("tcp://head-node:8786", cluster.scheduler_address))
    assert tones.table(Path("survey/detections.csv"))
