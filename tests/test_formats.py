"""Files of every format version keep opening. tests/data/formats has one of each, as its release wrote it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest
import torch
from tones import record

import earbird
from earbird.catalogue.reading import read_catalogue
from earbird.errors import ModelError
from earbird.models import metadata
from earbird.review import verdicts
from earbird.survey import store
from earbird.training import checkpoint

FORMATS = Path(__file__).with_name("data") / "formats"
SONG = "Avis prima", 0.05, 0.15, 0.5


@pytest.mark.parametrize("version", range(1, metadata.FORMAT_VERSION + 1))
def test_a_model_file_opens(version, tmp_path):
    record(tmp_path / "a.wav", 0.2, SONG)
    [found] = earbird.load_model(FORMATS / f"model-{version}.onnx").identify(tmp_path / "a.wav").detected
    assert (found.common_name, found.score) == ("First, Bird", pytest.approx(0.982, abs=1e-3))


def test_a_newer_model_file_is_refused(tmp_path):
    model = onnx.load(FORMATS / "model-1.onnx")
    [about] = model.metadata_props
    about.value = about.value.replace('"format_version": 1', '"format_version": 99')
    onnx.save(model, tmp_path / "new.onnx")
    with pytest.raises(ModelError, match="Upgrade earbird"):
        earbird.load_model(tmp_path / "new.onnx")


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_survey_opens_unchanged_and_a_scan_goes_on_with_it(version, tmp_path):
    (folder := tmp_path / "survey").mkdir()
    database = shutil.copy(source := FORMATS / f"survey-{version}.sqlite", folder / "survey.sqlite")
    old = earbird.open_survey(folder, lat=0, lon=0)
    assert old.detections()["start_s"].tolist() == [0.05, 0.1]
    assert old.files()[0]["start_time"] == (None if version == 1 else "2025-05-17T05:30:00+02:00")
    assert old.export()
    assert database.read_bytes() == source.read_bytes()

    record(tmp_path / "20250601_040000.wav", 0.2, SONG)
    rows = earbird.scan(tmp_path / "20250601_040000.wav", folder, FORMATS / "model-1.onnx").detections()
    assert (rows["start_s"].tolist(), rows["time"][-1]) == ([0.05, 0.1] * 2, "2025-06-01T04:00:00")
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (store.FORMAT_VERSION,)


@pytest.mark.parametrize("version", range(1, checkpoint.FORMAT_VERSION + 1))
def test_a_checkpoint_opens(version):
    path, network = FORMATS / f"checkpoint-{version}.safetensors", torch.nn.Linear(2, 1)
    trainer = SimpleNamespace(network=network, optimiser=torch.optim.AdamW(network.parameters()))
    checkpoint.restore(path, trainer)
    assert network.weight.tolist() == trainer.best["weight"].tolist() == [[0.5, 0.5]]
    assert trainer.optimiser.state[network.bias]["exp_avg"].item() == pytest.approx(0.1)
    assert (checkpoint.read_state(path).step, checkpoint.read_state(path).outputs) == (7, ["Avis prima"])


def test_a_newer_checkpoint_is_refused(tmp_path):
    content = (FORMATS / "checkpoint-1.safetensors").read_bytes()
    (tmp_path / "new").write_bytes(content.replace(rb"format_version\": 1", rb"format_version\": 9"))
    with pytest.raises(ModelError, match="Upgrade earbird"):
        checkpoint.read_state(tmp_path / "new")


def test_a_catalogue_opens():
    first, second = read_catalogue([FORMATS / "catalogue-1.csv"]).recordings
    assert (first.species, first.background) == (("Avis prima", "Avis secunda"), ("Avis tertia",))
    assert (first.circumstances.start_time, first.elevation_m, first.recordist) == (
        "2025-05-17T05:30:00",
        40,
        "A",
    )
    assert (second.split, second.absent, second.annotations[0].span_s) == ("test", ("Avis prima",), (1, 2.5))


@pytest.mark.parametrize("version", range(1, verdicts.FORMAT_VERSION + 1))
def test_verdicts_open(version, tmp_path):
    shutil.copy(FORMATS / f"verdicts-{version}.sqlite", tmp_path / store.VERDICTS_DATABASE)
    [last] = verdicts.Verdicts(tmp_path).standing()
    assert last[2:7] == (0, 3000, "Avis prima", "other", "Avis secunda")
