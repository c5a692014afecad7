import os
import subprocess
import sys
from pathlib import Path

import pytest
import tones
from hypothesis import settings
from songs import write_corpus

import earbird
from earbird.models.importers.adding import Facts, add_model
from earbird.progress import QUIET

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# The tests run in two processes. Libraries' own threads would spend their time waiting for each other.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

TINY_RECIPE = Path(__file__).with_name("data") / "tiny.toml"


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBIRD_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A folder with birds.csv (three species and noise) and others.csv (a fourth species)."""
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "tiny"
    return earbird.train(corpus / "birds.csv", run, negatives=corpus / "others.csv", recipe=TINY_RECIPE)


@pytest.fixture(scope="session")
def model(trained):
    return earbird.load_model(trained.model_path)


@pytest.fixture(scope="session")
def real_data():
    """Real recordings, which are not part of the project."""
    folder = Path(os.environ.get("EARBIRD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "focal" / "recordings.csv").exists():
        pytest.skip("no real recordings; set EARBIRD_TEST_DATA")
    return folder


def command(*arguments):
    return [sys.executable, "-m", "earbird", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty folder of installed models."""
    monkeypatch.setenv("EARBIRD_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "models"


@pytest.fixture(scope="session")
def tones_path(tmp_path_factory):
    """The model file of the stand-in in tones.py."""
    folder = tmp_path_factory.mktemp("tones")
    (folder / "labels.txt").write_text(tones.LABELS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBIRD_HOME", str(folder))
        facts = Facts(folder / "labels.txt", tones.RATE, 1.0, "sigmoid")
        add_model("tones", tones.network(folder / "network.onnx"), facts, QUIET)
    return folder / "models" / "tones.onnx"


@pytest.fixture(scope="session")
def ear(tones_path):
    return earbird.load_model(tones_path)
