"""What a network learns from: each kind of label, and teachers."""

import numpy as np
import pytest
import torch
from conftest import TINY_RECIPE
from scipy import special

import earbird
from earbird.progress import QUIET
from earbird.training.checkpoint import CHECKPOINT, read_state
from earbird.training.examples.batches import Batches
from earbird.training.losses import imitation_loss
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe
from earbird.training.run import Job, learn
from earbird.training.team import ALONE

ROWS = """file,species,kind,background,absent,start_s,end_s,lat,lon,date
{0}/Avis ascendens/0.wav,Avis ascendens,,Hyla arborea,,,,52.2,0.1,2024-05-01
{0}/Avis trillans/0.wav,Hyla arborea,animal,,,1,2,,,
{0}/Avis aliena/0.wav,Pump,noise,,,,,,,
{0}/Avis descendens/0.wav,,,,Avis ascendens,,,,,
"""


@pytest.fixture
def table(corpus, tmp_path):
    (tmp_path / "a.csv").write_text(ROWS.format(corpus))
    return tmp_path / "a.csv"


def test_each_kind_of_label_reaches_the_batches(table):
    recipe = load_recipe(TINY_RECIPE, {"augment": {"kind": "none"}, "sampling": {"synthetic": 0.2}})
    batches = Batches(prepare_corpus([table], [], recipe, QUIET), recipe)
    _, target, known = (torch.cat(each) for each in zip(*(batches[step] for step in range(10)), strict=True))
    lessons = {"".join(row) for row in np.where(known, np.where(target, "+", "-"), "?")}
    # For the bird, the frog and the pump: the four rows, and made-up noise.
    assert lessons == {"+?-", "-+-", "--+", "-??", "--?"}


def test_the_model_keeps_kinds_and_coarse_sightings(table, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(
        f"base = '{TINY_RECIPE}'\nschedule.least_steps = 2\nnetwork.attention = true\n"
        "features = {pcen = true, position = true}"
    )
    about = earbird.load_model(earbird.train(table, tmp_path / "run", recipe=recipe).model_path).metadata
    assert [label.kind for label in about.labels] == ["bird", "animal", "noise"]
    assert about.sightings == ((0, 52.5, 2.5, 5, 1),)


def test_imitation_is_the_divergence_of_softened_scores():
    own, wanted = np.random.default_rng(0).normal(0, 3, (2, 5, 4))
    q, p = (special.softmax(np.c_[each, np.zeros(5)] / 2, axis=1) for each in (own, wanted))
    loss = imitation_loss(torch.tensor(own), torch.tensor(wanted), 2)
    assert loss.item() == pytest.approx(4 * special.rel_entr(p, q).sum(axis=1).mean())


def test_a_network_learns_from_its_teacher_alone(corpus, tmp_path):
    teachers = {"backbones": ["test_resnet"], "epochs": 1, "learning_rate": 0.01, "share": 1.0}
    changes = {"teachers": teachers, "augment": {"kind": "none"}, "schedule": {"least_steps": 60}}
    recipe = load_recipe(TINY_RECIPE, changes)
    job = Job(
        prepare_corpus([corpus / "birds.csv"], [], recipe, QUIET), torch.device("cpu"), ALONE, QUIET, False
    )
    _, state, _ = learn(tmp_path, recipe, job, 0)
    assert read_state(tmp_path / "teacher-1" / CHECKPOINT).done == 1
    assert state.history[-1]["validation_accuracy"] > 0.8  # chance is a third
