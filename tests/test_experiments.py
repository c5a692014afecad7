import json
from importlib import import_module
from pathlib import Path

import pytest

from earbird.training.recipe_files import load_recipe


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments")
    return import_module


def test_the_page_shows_the_results_of_the_planned_runs(script):
    tables, runs = script("tables"), script("plan").RUNS
    page = tables.PAGE.read_text(encoding="utf-8")
    assert tables.with_tables(page) == page
    for path in tables.RESULTS.glob("*.json"):
        assert json.loads(path.read_bytes())["changes"] == runs[path.stem]


def test_every_planned_run_has_its_own_recipe(script):
    runs = script("plan").RUNS
    recipes = {
        load_recipe(each["base"], {key: each[key] for key in each.keys() - {"base"}}).to_toml()
        for each in runs.values()
    }
    assert len(recipes) == len(runs) - 1  # "hardest" differs in its data


def test_twenty_species_keep_their_test_split(script, real_data):
    catalogue = script("run").choose_species(real_data / "focal/recordings.csv")
    assert len(catalogue.labels) == 20
    assert [each.split for each in catalogue.recordings].count("test") == 113
