import re
import tomllib
from pathlib import Path

import pytest
import torch

import earbird
from earbird.errors import UsageError
from earbird.training.networks.network import Network
from earbird.training.recipe import Recipe
from earbird.training.recipe_files import BUILT_IN, load_recipe

CONFIGURATION = """[MODEL]
ModelName = resnet_34
InputDataMode = mfcc_delta
InputShape = (20, 64, 4)
BatchSize = 8
NumberOfClasses = 999
NumberOfEpochs = 3
NumberOfIterations = 5
NumberOfTrainingSamplesPerEpoch = 124994
NumberOfValidationSamplesPerEpoch = 17196

[PATHS]
TrainingDataDir = 100%/train
BaseName = None

[TRAINING]
Optimizer = sgd
LossFunction = categorical_crossentropy
LearningRate = 0.01
Decay = 1e-5
Momentum = 0.8
Nesterov = False
TimeShiftAugmentation = False
PitchShiftAugmentation = True
SameClassAugmentation = False
NoiseAugmentation = True
"""


def recipe_of(folder, text, name="a.toml"):
    (folder / name).write_bytes(text.encode())
    return load_recipe(folder / name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_resolved_recipe_reads_back_the_same(tmp_path, name):
    assert recipe_of(tmp_path, load_recipe(name).to_toml()) == load_recipe(name)


def test_the_docs_list_every_default():
    page = (Path(__file__).parents[1] / "docs/recipes.md").read_text(encoding="utf-8")
    listed = tomllib.loads(re.search(r"## The defaults.*?```toml(.*?)```", page, re.S)[1])
    assert listed == Recipe().model_dump(exclude_none=True)
    assert [name for name in BUILT_IN if f"`{name}`" not in page] == []


def test_another_kind_brings_its_own_defaults(tmp_path):
    recipe_of(tmp_path, 'base = "cuberun"\n[optimiser]\nlearning_rate = 0.1', "first.toml")
    same = recipe_of(tmp_path, 'base = "first.toml"\n[optimiser]\nmomentum = 0.5').optimiser
    other = recipe_of(tmp_path, 'base = "first.toml"\n[optimiser]\nkind = "adadelta"').optimiser
    assert (same.kind, same.learning_rate, same.decay, same.momentum) == ("sgd", 0.1, 1e-6, 0.5)
    assert (other.learning_rate, other.decay) == (1, 0)


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ('base = "cuberun-mwfd"\n[network]\nkind = "timm"\nbackbone = "test_resnet"', 4),
        ('[network]\nkind = "cuberun"', 3),
        ('base = "cnn-bird-1"\n[network]\nkind = "resnet18"\n[augment]\ntime_shift = true', 1),
        ('base = "cuberun-mfcc"\n[augment]\nkind = "default"', 1),
        ('base = "cnn-bird-2"\n[cutter]\nkind = "signal"\n[features]\nkind = "mel"', 3),
    ],
)
def test_parts_can_be_exchanged(tmp_path, text, channels):
    recipe = recipe_of(tmp_path, text)
    network = Network(recipe, 7).train()
    image = network.image(torch.randn(2, *recipe.cutter.build().shape))
    logits, _ = network.classify(image)
    assert (image.shape[1], logits.shape) == (channels, (2, 7)) and logits.isfinite().all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[schedule]\nepoch = 3", "schedule.epoch: no such setting"),
        ("[schedule]\nbatch_size = 0", "schedule.batch_size"),
        ("[network]\npretrained = 'yes'", "network.pretrained"),
        ("[cutter]\nrate_hz = 16000", "half of cutter.rate_hz"),
        ("[cutter", "not valid TOML"),
        ("cutter = 3", "cutter: Input should be"),
        ("[network]\nbackbone = 'nonesuch'", "timm has no model"),
        ("[network]\nkind = 'resnet19'", "resnet18"),
        ("base = 'bad.toml'", "its own base"),
        ("base = 'cuberum'", "no such recipe.*cuberun"),
        ("[cutter]\nkind = 'cells'", "makes its own features"),
        ("base = 'cnn-bird-1'\n[augment]\nsame_class = true", "augment.same_class needs sound"),
        ("base = 'cuberun-mfcc'\n[network]\nkind = 'cnn-bird-2'", "cannot take these features.*1 x 32 x 128"),
    ],
)
def test_a_bad_recipe_is_refused_first(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        earbird.train("no-data.csv", tmp_path / "run", recipe=tmp_path / "bad.toml")


@pytest.mark.parametrize(
    "text",
    [
        CONFIGURATION,
        "\ufeff" + CONFIGURATION.replace("\n", "  \r\n").replace("%/", "%\\"),
        CONFIGURATION.lower().replace(" = ", ": ").replace("\nd", "\n  d").replace("sgd", '"SGD" ; usual'),
    ],
)
def test_the_thesis_configuration(tmp_path, text):
    expected = f"""base = "resnet34"
        features = {{kind = "mfcc_delta", rows = 20, columns = 64}}
        schedule = {{batch_size = 8, epochs = 15}}
        optimiser = {{learning_rate = 0.01, decay = 1e-5, momentum = 0.8, nesterov = false}}
        augment = {{time_shift = false, same_class = false}}
        paths.training = '{tmp_path / "100%/train"}'"""
    assert recipe_of(tmp_path, text, "conf.ini") == recipe_of(tmp_path, expected)


def test_the_configured_rate_is_for_sgd_alone(tmp_path):
    optimiser = recipe_of(tmp_path, CONFIGURATION.replace("sgd", "adam"), "conf.ini").optimiser
    assert (optimiser.kind, optimiser.learning_rate, optimiser.decay) == ("adam", 0.001, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mfcc_delta", "tempogram", "InputDataMode is 'tempogram'; write spectrogram or"),
        ("64, 4", "64, 1", "1 channels, but mfcc_delta has 4"),
        ("(20, 64, 4)", "__import__('os')", "InputShape"),
        ("0.01", "0,01", "LearningRate is '0,01'; write a number"),
        ("Momentum", "Momentun", "no key Momentun"),
        ("[MODEL]", "", "not a valid INI file"),
    ],
)
def test_a_bad_configuration_names_its_key(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        recipe_of(tmp_path, CONFIGURATION.replace(old, new), "conf.ini")
