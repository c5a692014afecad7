import shutil
import subprocess
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
import safetensors.numpy
import soundfile
import torch
from conftest import TINY_RECIPE, command, run
from songs import KNOWN, RATE, hiss, song

import earbird
from earbird.catalogue.recordings import Annotation, Recording
from earbird.catalogue.timeline import Timeline
from earbird.errors import ModelError, UsageError
from earbird.models.runtime import Runtime
from earbird.progress import QUIET
from earbird.training.examples.cache import cache_audio
from earbird.training.examples.crops import Crops
from earbird.training.export import compare_with_torch
from earbird.training.losses import sigmoid_loss
from earbird.training.networks.network import Network
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.recipe_files import load_recipe


def variant(folder, old, new):
    (folder / "recipe.toml").write_text(TINY_RECIPE.read_text().replace(old, new))
    return folder / "recipe.toml"


def test_a_tiny_model_learns(trained, model, corpus):
    assert [label.id for label in model.labels] == KNOWN
    result = earbird.evaluate([corpus / "birds.csv", corpus / "others.csv"], model)
    found = {name: each.value for name, each in result.metrics.items()}
    assert (result.recordings, result.unknown_species) == (20, ("Avis aliena",))
    assert found["map"] > 0.95  # chance is 0.61
    assert found["claimed"] > 0.7
    assert found["false_claims_other_birds"] == found["false_claims_no_birds"] == 0


def test_the_run_keeps_its_resolved_recipe(trained):
    saved = trained.model_path.with_name("recipe.toml")
    assert load_recipe(saved) == load_recipe(TINY_RECIPE)
    assert "weight_decay" in saved.read_text()


def test_the_model_file_holds_no_path_and_no_recordist(trained, corpus):
    content = trained.model_path.read_bytes()
    assert not [
        text for text in (str(corpus), "site-packages", "network.py", '"r1"') if text.encode() in content
    ]


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(trained, corpus, tmp_path):
    recipe = variant(tmp_path, "[schedule]", "[schedule]\ncheckpoint_s = 0")
    arguments = ("train", corpus / "birds.csv", "--negatives", corpus / "others.csv", "-o", tmp_path / "run")
    with subprocess.Popen(command(*arguments, "--recipe", recipe)) as process:
        while process.poll() is None and not (tmp_path / "run/history.csv").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "run/model.onnx").exists()
    resumed = run(*arguments, "--recipe", TINY_RECIPE)
    assert resumed.returncode == 0, resumed.stderr
    assert "Going on from step" in resumed.stderr and "100% done" not in resumed.stderr
    ends = [folder / "checkpoint.safetensors" for folder in (tmp_path / "run", trained.model_path.parent)]
    np.testing.assert_equal(*map(safetensors.numpy.load_file, ends))
    assert not list((tmp_path / "run").glob(".*.draft"))


def test_a_run_is_never_mixed_with_another(trained, corpus, tmp_path):
    folder = shutil.copytree(trained.model_path.parent, tmp_path / "run")
    birds, others = corpus / "birds.csv", corpus / "others.csv"
    with pytest.raises(UsageError, match="recordings or their labels differ"):
        earbird.train(birds, folder, recipe=TINY_RECIPE)
    with pytest.raises(UsageError, match=r"optimiser.learning_rate was 0.01, now 0.02"):
        earbird.train(birds, folder, negatives=others, recipe=variant(tmp_path, "0.01", "0.02"))
    with filelock.FileLock(folder / ".lock"), pytest.raises(UsageError, match="another training is running"):
        earbird.train(birds, folder, negatives=others, recipe=TINY_RECIPE)
    (folder / "checkpoint.safetensors").unlink()
    with pytest.raises(UsageError, match="already holds a model"):
        earbird.train(birds, folder, negatives=others, recipe=TINY_RECIPE)
    assert (folder / "model.onnx").read_bytes() == trained.model_path.read_bytes()


def test_new_claims_need_no_training_and_keep_the_identity(trained, model, corpus, tmp_path):
    folder = shutil.copytree(trained.model_path.parent, tmp_path / "run")
    recipe = variant(tmp_path, "[validation]", "[prediction]\nsharpness = 3\n[validation]")
    again = earbird.train(corpus / "birds.csv", folder, negatives=corpus / "others.csv", recipe=recipe)
    about = earbird.load_model(folder).metadata
    assert (again.steps, about.pooling.sharpness, about.identity) == (
        trained.steps,
        3,
        model.metadata.identity,
    )


def test_folders_with_a_bad_file_and_a_time_limit(corpus, tmp_path):
    shutil.copytree(corpus / "Avis trillans", tmp_path / "data/Avis trillans")
    (tmp_path / "data/Avis muta").mkdir()
    (tmp_path / "data/Avis muta/empty.wav").touch()
    recipe = variant(tmp_path, "least_steps = 300", "least_steps = 10000000")
    done = run("train", tmp_path / "data", "-o", tmp_path / "run", "--recipe", recipe, "--minutes", 0.02)
    assert done.returncode == 1
    assert "empty.wav: the file is empty" in done.stderr and "Avis muta" in done.stderr
    assert [label.id for label in earbird.load_model(tmp_path / "run").labels] == ["Avis trillans"]


def test_an_export_that_differs_from_torch_is_refused(trained):
    stranger = Network(load_recipe(TINY_RECIPE), 4)
    with pytest.raises(ModelError, match="differ from torch's"):
        compare_with_torch(Runtime.open(trained.model_path), stranger, torch.randn(2, RATE), tolerance=0.25)


def test_the_default_network_has_finite_outputs_for_silence():
    logits, embedding = Network(Recipe(), 7).train()(torch.zeros(2, 72_000))
    assert (logits.shape, embedding.shape) == ((2, 7), (2, 1280))
    assert logits.isfinite().all()


def test_unknown_outputs_get_no_gradient():
    logits = torch.zeros(1, 3, requires_grad=True)
    sigmoid_loss(logits, torch.tensor([[1.0, 0, 0]]), torch.tensor([[1.0, 1, 0]])).backward()
    assert logits.grad.sign().tolist() == [[-1, 1, 0]]


@pytest.mark.parametrize(
    ("notes", "target", "known"),
    [
        ([Annotation(("A",), background=("B",))], [1, 0, 0], [1, 0, 1]),
        ([Annotation(absent=("B",))], [0, 0, 0], [0, 1, 0]),
        ([Annotation(("A", "B")), Annotation(("B",), span_s=(8, 9))], [1, 0, 0], [1, 1, 1]),
        ([Annotation(("A",), span_s=(1, 1.1)), Annotation(("B",), span_s=(2.9, 5))], [1, 0, 0], [1, 0, 1]),
        ([Annotation(("A",), span_s=(8, 9)), Annotation(absent=("C",), span_s=(0, 3))], [0, 0, 0], [0, 0, 1]),
    ],
)
def test_what_the_first_three_seconds_teach(notes, target, known):
    timeline = Timeline(Recording(Path("a.wav"), tuple(notes)), {"A": 0, "B": 1, "C": 2})
    assert [each.tolist() for each in timeline.label(0, 3)] == [target, known]


def test_crops_are_drawn_towards_the_song(tmp_path):
    rng, recipe = np.random.default_rng(0), load_recipe(TINY_RECIPE)
    soundfile.write(
        tmp_path / "a.wav", np.r_[hiss(70, rng), song("Avis trillans", 2, rng), hiss(30, rng)], RATE
    )
    (tmp_path / "a.csv").write_text("file,species\na.wav,Avis trillans")
    corpus = prepare_corpus([tmp_path / "a.csv"], [], recipe, QUIET)
    crops = Crops(corpus.training, corpus, recipe)
    assert np.mean([crops.draw("species", rng).values.max() > 0.08 for _ in range(100)]) > 0.95


def test_the_cache_follows_a_changed_file(tmp_path):
    for value, length in ((0.25, 100), (0.5, 200)):
        soundfile.write(tmp_path / "a.wav", np.full(length, value), RATE)
        assert cache_audio(tmp_path / "a.wav", rate_hz=RATE).samples(0, 999).tolist() == [value] * length
