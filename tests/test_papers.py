"""The papers' recipes from end to end, at a small size."""

import csv
import json

import matplotlib.image
import numpy as np
import pytest
import safetensors.numpy
import soundfile
from conftest import run
from songs import KNOWN, RATE, hiss, song

import earbird
from earbird.catalogue.reading import read_catalogue
from earbird.errors import UsageError
from earbird.models.metadata import Elevations
from earbird.progress import QUIET, Listener
from earbird.training.examples.batches import Batches
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe

SMALL = """base = "cuberun"
cutter.window_s = 0.5
features = {rows = 32, columns = 64}
# A rate that falls to zero lets the running statistics catch up with the weights.
optimiser = {learning_rate = 0.003, to_zero = true}
schedule = {epochs = 16, checkpoint_s = 1e6}
"""


def recipe(folder, text):
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"


def history(run):
    with (run / "history.csv").open() as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    """Three species, each at its own elevation, and the awkward recordings that no training may stop at."""
    folder, rng = tmp_path_factory.mktemp("birds"), np.random.default_rng(0)
    rows = ["file,species,split,elevation_m"]
    for number, species in enumerate(KNOWN):
        for take in range(16):
            samples = np.r_[hiss(1.5, rng), song(species, 1, rng), hiss(1.5, rng)] / 4
            soundfile.write(folder / f"{number}-{take}.wav", samples, RATE)
            split = "test" if take > 12 else "validation" if take > 10 else "train"
            rows.append(f"{number}-{take}.wav,{species},{split},{1000 * number + 10 * take}")
    soundfile.write(folder / "silence.wav", np.zeros(RATE), RATE)
    soundfile.write(folder / "short.wav", song("Avis aliena", 0.26, rng), RATE)
    rows += [f"silence.wav,{KNOWN[0]},train,high", "short.wav,Avis aliena,train,"]
    (folder / "birds.csv").write_text("\n".join(rows))
    return folder / "birds.csv"


@pytest.fixture(scope="module")
def cuberun(birds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuberun")
    return earbird.train(birds, folder / "run", recipe=recipe(folder, SMALL))


def test_cuberun_learns_and_keeps_a_row_an_epoch(cuberun, birds):
    result, rows = earbird.evaluate(birds, cuberun.model_path), history(cuberun.model_path.parent)
    assert (cuberun.species, cuberun.failures, result.recordings) == (4, (), 9)
    assert result.metrics["map"].value > 0.85  # chance is 0.52
    assert [row["epoch"] for row in rows] == list(range(1, 17))
    assert rows[-1]["validation_accuracy"] > 0.7 and rows[-1]["loss"] < rows[0]["loss"]


def test_a_softmax_sums_to_one_but_claims_nothing_in_silence(cuberun, birds):
    model = earbird.load_model(cuberun.model_path)
    silence, bird = (
        model.identify(np.zeros(100), RATE, min_conf=0.1),
        model.identify(birds.with_name("0-15.wav")),
    )
    assert sum(each.score for each in bird.species) == pytest.approx(1)
    assert not silence.detected
    assert any(start < 2 < end + 0.4 for start, end in bird.detected[0].heard_s)


def test_elevations_come_from_training_recordings_and_are_applied(cuberun, birds):
    about = earbird.load_model(cuberun.model_path).metadata
    assert about.elevations[:2] == (Elevations(0, 0, 0), Elevations(11, 50, pytest.approx(1000**0.5)))
    command = ("identify", birds.with_name("0-15.wav"), "--model", cuberun.model_path, "--json")
    plain, fused = (
        {
            each["scientific_name"]: each["score"]
            for each in json.loads(run(*command, *more).stdout)["species"]
        }
        for more in ((), ("--elevation", 1050))
    )
    gain = (fused[KNOWN[1]] / fused[KNOWN[0]]) / (plain[KNOWN[1]] / plain[KNOWN[0]])
    assert gain == pytest.approx(1 + 10 * 5000 / (2000 * np.pi) ** 0.5)
    (one := birds.with_name("one.csv")).write_text(f"file,species\n0-15.wav,{KNOWN[0]}")
    between = (plain[KNOWN[0]] + fused[KNOWN[0]]) / 2
    misled = earbird.evaluate(one, cuberun.model_path, elevation_m=1050, min_conf=between)
    figures = misled.metrics, misled.metrics_with_elevation, misled.elevation_differences
    assert [each["claimed"].value for each in figures] == [1, 0, -1]


def test_the_hardest_species_are_ranked_on_validation(cuberun, birds, tmp_path):
    swapped = birds.read_text().replace(f"{KNOWN[1]},validation", f"{KNOWN[2]},validation", 1)
    birds.with_name("swapped.csv").write_text(swapped.replace(f"{KNOWN[0]},test", f"{KNOWN[1]},test"))
    hardest = ("--hardest", 1, "--model", cuberun.model_path, "-o", tmp_path / "a.csv")
    run("data", "subset", birds.with_name("swapped.csv"), *hardest, check=True)
    assert [label.id for label in read_catalogue([tmp_path / "a.csv"]).labels] == [KNOWN[2]]


def test_the_runs_split_repeats_its_validation_figures(cuberun):
    again = earbird.evaluate(
        cuberun.model_path.with_name("split.csv"), cuberun.model_path, split="validation"
    )
    assert again.metrics == cuberun.validation


def test_an_epoch_is_one_shuffled_pass(birds, tmp_path):
    settings = load_recipe(recipe(tmp_path, SMALL + 'augment.kind = "none"'))
    corpus = prepare_corpus([birds], [], settings, QUIET)
    batches, cached = Batches(corpus, settings), [corpus.pieces[each.path] for each in corpus.training]
    first, second = (
        [piece.numpy().tobytes() for at in range(batches.steps_an_epoch) for piece in batches[start + at][0]]
        for start in (0, batches.steps_an_epoch)
    )
    expected = sorted(each.piece(at).tobytes() for each in cached for at in range(len(each)))
    assert sorted(first) == sorted(second) == expected and first != second


@pytest.mark.parametrize("switch", ["same_class", "noise_segments"])
def test_additions_to_the_wave(tmp_path, switch):
    for name, level in {"train/A/a": 0.125, "train/A/b": 0.25, "train/B/c": -0.5, "noise/n": 0.0625}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / f"{name}_seg_0.wav", np.full(11_025, level), 22_050)
    text = f'augment = {{kind = "none", {switch} = true}}\npaths = {{training = "train", noise = "noise"}}'
    settings = load_recipe(recipe(tmp_path, f"{SMALL}validation.share = 0\n{text}"))
    batches = Batches(prepare_corpus([], [], settings, QUIET), settings)
    levels = np.sort([batches[step][0][:, 0] for step in range(50)])
    if switch == "noise_segments":
        assert levels - 3 * 0.4 * 0.0625 == pytest.approx(np.tile([-0.5, 0.125, 0.25], (50, 1)))
    else:
        assert levels[:, 0] == pytest.approx(-0.5) and levels[:, 1:] == pytest.approx(0.1875, abs=0.062501)
        assert 30 < np.sum(abs(levels[:, 1:] - 0.1875) < 0.06) < 70  # half are added to themselves


def test_early_stopping_keeps_the_best_epoch_through_an_interruption(birds, tmp_path):
    class Interrupt(Listener):
        def advance(self, stage, fraction, detail=""):
            if detail.startswith("epoch 3.0"):
                raise KeyboardInterrupt

    text = """base = "cnn-bird-2"
        cutter.frames = 80
        optimiser.learning_rate = 0.0003
        schedule = {epochs = 60, patience = 2, checkpoint_s = 0}
        prediction.pooling = "top_variance"
    """
    with pytest.raises(KeyboardInterrupt):
        earbird.train(birds, tmp_path / "run", recipe=recipe(tmp_path, text), listener=Interrupt())
    trained = earbird.train(birds, tmp_path / "run", recipe=recipe(tmp_path, text))
    rows = history(tmp_path / "run")
    assert len(rows) == 3 + np.argmin([row["validation_loss"] for row in rows]) < 60
    assert trained.kept_epoch == 1 + np.argmax([row["validation_micro_ap"] for row in rows]) < len(rows)
    weights = safetensors.numpy.load_file(tmp_path / "run/checkpoint.safetensors")
    assert weights["best.head.bias"].tobytes() in trained.model_path.read_bytes()
    assert weights["network.head.bias"].tobytes() not in trained.model_path.read_bytes()
    assert earbird.evaluate(birds, trained.model_path).metrics["map"].value > 0.85


def test_a_prepared_corpus_trains_and_continues(birds, tmp_path):
    done = run("separate", birds, "-o", tmp_path / "corpus")
    assert done.returncode == 0 and "35 in train, 6 in valid" in done.stdout
    assert {soundfile.info(each).frames for each in (tmp_path / "corpus").rglob("*.wav")} == {66_150}
    takes = {
        each.name.partition("_seg_")[0].partition("-")[2] for each in (tmp_path / "corpus/noise").iterdir()
    }
    assert takes == {"", *map(str, range(11))}  # no noise of validation or test recordings
    assert run("separate", birds, "-o", tmp_path / "corpus").returncode == 2

    path = tmp_path / "corpus/conf.ini"
    model = "InputDataMode = mfcc_delta\nNumberOfEpochs = 1\nNumberOfIterations = 2"
    path.write_text(path.read_text().replace("InputDataMode = spectrogram", model))
    done = run("train", "--recipe", path, "-o", tmp_path / "runs", "--seeds", 2)
    assert done.returncode == 0 and "+/-" in done.stdout, done.stderr
    assert history(tmp_path / "runs/seed-0")[0]["loss"] != history(tmp_path / "runs/seed-1")[0]["loss"]
    assert str(tmp_path).encode() not in (tmp_path / "runs/seed-0/model.onnx").read_bytes()

    (path := tmp_path / "more.ini").write_text(f"[MODEL]\n{model}\n[PATHS]\nBaseName = runs/seed-0")
    trained = earbird.train([], tmp_path / "runs/seed-0", recipe=path)
    assert [row["epoch"] for row in history(tmp_path / "runs/seed-0")] == [1, 2, 3, 4]
    assert trained.validation["map"].recordings == 6
    path.write_text(path.read_text().replace("mfcc_delta", "mfcc"))
    with pytest.raises(UsageError, match=r"cannot be continued: features\.kind was mfcc_delta, now mfcc"):
        earbird.train([], tmp_path / "other", recipe=path)


@pytest.mark.parametrize(("cutter", "rate_hz"), [("signal", 22_050), ("cells", 16_000)])
def test_separating_recordings(birds, tmp_path, cutter, rate_hz):
    files = [birds.with_name(name) for name in ("0-0.wav", "gone.wav", "silence.wav", "short.wav")]
    done = run("separate", *files, "-o", tmp_path, "--cutter", cutter)
    assert done.returncode == 1 and "gone.wav" in done.stderr and "silence.wav: no signal" in done.stderr
    assert len(list(tmp_path.iterdir())) == 9
    (signal, rate), (noise, _) = (
        soundfile.read(tmp_path / f"0-0.{cutter}.{part}.wav") for part in ("signal", "noise")
    )
    assert rate == rate_hz and signal.std() > 3 * noise.std() > 0.003
    assert matplotlib.image.imread(tmp_path / f"0-0.{cutter}.steps.png").shape[1] > 1000
