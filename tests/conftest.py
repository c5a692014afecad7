import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from songs import write_corpus

import earbird

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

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
