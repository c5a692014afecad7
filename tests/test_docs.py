"""The manual's links lead somewhere, its commands parse, and its walks through the product run."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from tones import record

from earbird import cli
from earbird.models.metadata import Sighting
from earbird.models.writing import serialise

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST, SECOND = "Avis prima", "Avis secunda"
# These download, serve until they are stopped, or train a whole network. Other tests run them.
NOT_RUN = re.compile(r"models add|data download|serve|train (?!.*--base)|--scheduler|--device cuda")
PLACEHOLDER = re.compile(r"\[|\.\.\.|\b[A-Z]{3,}\b")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(page):
    """What follows `earbird` in each command of its code blocks, with its further lines."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    text = "".join(block for language, block in blocks if not language).replace("\\\n", " ")
    return re.findall(
        r"(?:^|&& )(?:\.venv/bin/)?earbird ([^#\n]*)", re.sub(r"\n {5,}(?=\[)", " ", text), re.MULTILINE
    )


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


@each_page
def test_commands_have_the_options_shown(page, capsys):
    for line in commands(page):
        if not PLACEHOLDER.search(line):
            assert cli._parse(shlex.split(line)).run
        elif " | " not in line.partition("[")[0]:
            with pytest.raises(SystemExit, match="0"):
                cli._parse([*line.split()[: 2 if line.startswith(("data ", "models ")) else 1], "--help"])
            assert set(re.findall(r"--[\w-]+", line)) <= set(
                re.findall(r"--[\w-]+", capsys.readouterr().out)
            ), line


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual speaks of."""
    desk = tmp_path_factory.mktemp("desk")
    shutil.copytree(ROOT / "examples", desk / "examples")
    rows = ["file,species"]
    for number in range(12):
        name = (FIRST, SECOND)[number % 2]
        record(desk / f"birds/{name}/{number}.wav", 2 + number / 10, (name, 0, 2, 0.3 + number / 50))
        rows.append(f"{name}/{number}.wav,{name}")
    (desk / "birds/recordings.csv").write_text("\n".join(rows))
    record(desk / f"site/{FIRST}/a.wav", 4, (FIRST, 1, 3, 0.6))
    for path in ("card/20250517_053000.wav", "recordings/a.wav", "example.wav", "dawn.wav"):
        record(desk / path, 6, (FIRST, 1, 3, 0.5), (SECOND, 4, 6, 0.5))
    (desk / "sites.csv").write_text("file,site,lat,lon\ncard,Marsh,52.5,13.4\n")
    return desk


@pytest.mark.parametrize("name", ["../README", "tutorial", "surveys", "scores", "birdnet-analyzer", "review"])
def test_a_walk_through_the_product_runs(name, desk, ear, tones_path, home, tmp_path, monkeypatch, capsys):
    home.mkdir(parents=True)
    about = replace(ear.metadata, name="birdnet", sightings=(Sighting(0, 52.5, 12.5, 5, 9),))
    (home / "birdnet.onnx").write_bytes(serialise(onnx.load(tones_path), about))
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    before = {"surveys": ["train birds --base birdnet -o run"], "review": ["scan card -o survey"]}
    lines = [
        line
        for line in commands(ROOT / f"docs/{name}.md")
        if not (NOT_RUN.search(line) or PLACEHOLDER.search(line))
    ]
    assert lines
    for line in before.get(name, []) + lines:
        arguments = cli._parse(shlex.split(line))
        assert arguments.run(arguments) == 0, (line, capsys.readouterr())


WATCHED = """
import os, sys
harmless = "socket.gethostname"  # Windows' way to name the computer
sys.addaudithook(lambda event, _: event.startswith("socket.") and event != harmless and os._exit(99))
from earbird.cli import main
main()
"""


@pytest.mark.parametrize(
    "words", [["identify", "--plot", "a.png"], ["scan", "-o", "survey", "--format", "parquet"]]
)
def test_identifying_and_scanning_open_no_connection(words, tmp_path):
    command = [sys.executable, "-c", WATCHED, *words, ROOT / "examples", "--lat", "52", "--lon", "13"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_a_researcher_compares_two_recipes(desk, tmp_path, monkeypatch, capsys):
    page = ROOT / "docs/experiments.md"
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    for name, recipe in re.findall(r"`(\w+\.toml)`:\s+```toml\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path(name).write_text(recipe)
    for line in commands(page):
        arguments = cli._parse(shlex.split(line))
        assert arguments.run(arguments) == 0, (line, capsys.readouterr())
    assert "adam minus sgd, with paired intervals" in capsys.readouterr().out
    assert 'kind = "adam"' in Path("adam/recipe.toml").read_text("utf-8")
