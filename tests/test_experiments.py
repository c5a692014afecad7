import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_elevation import KNOWN, UNKNOWN, model

from earbird.models.metadata import Elevations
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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(seed=st.integers(0, 999), elevation_m=st.floats(0, 5000))
def test_a_sigmoid_gets_the_same_winner_and_no_higher_score(script, seed, elevation_m):
    scores, species = np.random.default_rng(seed).random(3) ** 4, (KNOWN, UNKNOWN, Elevations(50, 3000, 900))
    sigmoid, softmax = (
        script("run").fused_scores(scores, model(kind, *species), elevation_m)
        for kind in ("sigmoid", "softmax")
    )
    assert sigmoid.argmax() == softmax.argmax() and (sigmoid <= scores).all()
    assert sigmoid.max() == pytest.approx(scores[sigmoid.argmax()])


def test_a_sigmoid_without_elevations_keeps_its_scores(script):
    about = replace(model("sigmoid", KNOWN, UNKNOWN), elevations=())
    assert script("run").fused_scores(np.array([0.4, 0.3]), about, 1000).tolist() == [0.4, 0.3]
