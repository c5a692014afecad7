"""What Windows does differently, as far as it can be shown on any system."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import run
from seasons import in_process
from tones import record

import earbird
from earbird.cli import _with_wildcards
from earbird.storage import write_text


def test_wildcards_are_expanded_and_brackets_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b [1].wav", "a [1].wav", "a 1.wav"):
        (tmp_path / name).touch()
    words = ["* [1].wav", "a [1].wav", "*.mp3", "--top"]
    assert _with_wildcards(words) == ["a [1].wav", "b [1].wav", "a [1].wav", "*.mp3", "--top"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_json_stays_json_in_a_narrow_encoding(encoding):
    done = run("models", "info", "starter", "--json", env=os.environ | {"PYTHONIOENCODING": encoding})
    assert done.stdout.isascii() and "Pamuła" in json.loads(done.stdout)["credit"]


def test_a_table_that_is_open_elsewhere_is_named_and_nothing_is_lost(ear, tmp_path, monkeypatch, capsys):
    record(tmp_path / "鳥 é.wav", 2, ("Avis prima", 0, 2, 0.5))
    table = earbird.scan(tmp_path / "鳥 é.wav", tmp_path / "Übung", ear).folder / "detections.csv"
    before = table.read_bytes()

    def replace(draft, path):
        if path == table:
            raise PermissionError(13, "Access is denied", str(draft))
        os.replace(draft, path)  # noqa: PTH105

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        status, _, message = in_process(capsys, "export", table.parent, "--merge")
    assert (status, table.read_bytes()) == (1, before)
    assert f"{table}: it cannot be replaced" in message
    assert in_process(capsys, "export", table.parent, "--merge")[0] == 0
    assert table.read_bytes() != before and not list(table.parent.glob("*edited*"))


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write_text(tmp_path / "gone" / "a.csv", "")
    assert caught.value.filename == str(tmp_path / "gone" / "a.csv")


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
    examples = Path(__file__).parents[1] / "examples"
    command = [sys.executable, "-c", WATCHED, *words, examples, "--lat", "52", "--lon", "13"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
