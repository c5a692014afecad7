from pathlib import Path

import numpy as np
import pytest
from conftest import run

import earbird
from earbird.models.installed import find_model

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def starter():
    return earbird.load_model()


def test_the_readme_example():
    done = run("identify", "examples/synthetic-great-tit.flac", cwd=ROOT)
    assert done.stdout.splitlines()[1].split()[:4] == ["Great", "Tit", "Parus", "major"]
    assert done.stdout.strip() in (ROOT / "README.md").read_text(encoding="utf-8")


def test_it_is_small_and_its_card_lists_its_species(starter):
    card = (ROOT / "docs/starter.md").read_text(encoding="utf-8")
    assert find_model("starter").stat().st_size <= 10_000_000
    assert len(starter.labels) == 93
    assert [each for each in starter.labels if f"| {each.common_name} | *{each.id}* |" not in card] == []


@pytest.mark.parametrize("seconds", [0.001, 0.5, 10])
@pytest.mark.parametrize("level", [0, 1e-4, 0.3])
def test_no_bird_in_silence_noise_or_hum(starter, seconds, level):
    white = np.random.default_rng(0).normal(size=round(seconds * 48_000))
    hum = sum(np.sin(2 * np.pi * 50 * k * np.arange(len(white)) / 48_000) / k for k in range(1, 20))
    for sound in (white, white.cumsum() / 100, hum):
        assert not starter.identify(level * sound, 48_000).detected


def test_its_figures_on_real_recordings(starter, real_data):
    def figures(name, **options):
        return earbird.evaluate(real_data / name / "recordings.csv", starter, **options).metrics

    focal = figures("focal", catalogue_species=True)
    assert focal["map"].value >= 0.82
    assert focal["claimed"].value >= 0.5
    assert figures("other-birds")["false_claims_other_birds"].value <= 0.15
    assert figures("no-birds")["false_claims_no_birds"].value <= 2 / 72
