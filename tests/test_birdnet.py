"""These need BirdNET's own files, in the folder that EARBIRD_TEST_BIRDNET names."""

import base64
import os
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import run
from scipy.signal import resample
from scipy.special import expit

import earbird
from earbird.errors import ModelError, UsageError
from earbird.models.importers.adding import Facts, add_model
from earbird.models.runtime import open_session
from earbird.progress import QUIET

STEM = "BirdNET_GLOBAL_6K_V2.4_"
EXAMPLE = Path(__file__).parents[1] / "examples/synthetic-great-tit.flac"


@pytest.fixture(scope="module")
def originals():
    if not (folder := os.environ.get("EARBIRD_TEST_BIRDNET")):
        pytest.skip("no BirdNET files; set EARBIRD_TEST_BIRDNET")
    return {path.name.removeprefix(STEM): path for path in Path(folder).rglob(f"{STEM}*")}


@pytest.fixture(scope="module")
def path(originals, tmp_path_factory):
    """Installed from an archive in its makers' layout, with a made-up language that repeats a line."""
    folder, english = tmp_path_factory.mktemp("birdnet"), originals["Labels.txt"].read_text(encoding="utf-8")
    lines = english.replace("_Great Tit\n", "_Kohlmeise\n").splitlines()
    with zipfile.ZipFile(folder / "BirdNET_v2.4_tflite.zip", "w") as archive:
        archive.write(originals["Model_FP32.tflite"], "audio-model.tflite")
        archive.write(originals["MData_Model_V2_FP16.tflite"], "meta-model.tflite")
        archive.writestr("labels/en_us.txt", english)
        archive.writestr("labels/de.txt", "\r\n".join([lines[0], lines[0], *lines[2:]]))
    done = run("models", "add", "birdnet", "--from", folder, env=os.environ | {"EARBIRD_HOME": str(folder)})
    assert "CC BY-NC-SA 4.0, so not for commercial use" in done.stdout
    return folder / "models/birdnet.onnx"


@pytest.fixture(scope="module")
def birdnet(path):
    return earbird.load_model(path)


def reference(path, rows, tensors):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(str(path), experimental_preserve_all_tensors=len(tensors) > 1)
    interpreter.allocate_tensors()
    outputs = []
    for row in rows:
        interpreter.set_tensor(0, np.float32([row]))
        interpreter.invoke()
        outputs.append([interpreter.get_tensor(each)[0] for each in tensors])
    return [np.array(each) for each in zip(*outputs, strict=True)]


def song(rate):
    samples, own = soundfile.read(EXAMPLE)
    samples = np.resize(resample(samples, len(samples) * rate // own), round(7.5 * rate))
    return (samples + np.random.default_rng(0).normal(0, 0.01, len(samples))).astype(np.float32)


def test_logits_and_embeddings_are_litert_s(birdnet, originals):
    windows = np.float32([song(48_000)[:144_000], song(48_000)[-144_000:] / 100 + 0.2])
    expected = reference(originals["Model_FP32.tflite"], windows, [546, 545])
    for ours, theirs in zip(birdnet.runtime.run(windows), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("rate", [22_050, 48_000, 96_000])
def test_a_scan_has_its_makers_scores_at_any_rate(birdnet, originals, tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", song(rate), rate, "FLOAT")
    parts = [
        resample(part, len(part) * 48_000 // rate) for part in np.split(song(rate), [3 * rate, 6 * rate])
    ]
    [logits] = reference(
        originals["Model_FP32.tflite"], [np.pad(p, (0, 144_000 - len(p))) for p in parts], [546]
    )
    rows = earbird.scan(tmp_path / "a.wav", tmp_path / "survey", birdnet, raw=True, min_conf=0).detections()
    ours = dict(zip(zip(rows["start_s"], rows["scientific_name"], strict=True), rows["score"], strict=True))
    scores = [[ours[start, label.id] for label in birdnet.labels] for start in (0, 3, 6)]
    np.testing.assert_allclose(scores, expit(logits), atol=1e-3)


def test_its_range_model_is_litert_s(path, originals):
    places = np.float32([[52.5, 13.4, 20], [0, 0, -1], [-33.9, 151.2, 48], [42.4, -76.5, 1]])
    declared = open_session(path.read_bytes(), source="").get_modelmeta().custom_metadata_map
    [ours] = open_session(base64.b64decode(declared["earbird.range"]), source="").run(
        None, {"places": places}
    )
    np.testing.assert_allclose(
        ours, *reference(originals["MData_Model_V2_FP16.tflite"], places, [81]), atol=1e-4
    )


def test_its_labels_have_kinds_and_languages(birdnet, path, tmp_path):
    kinds = {label.id: label.kind for label in birdnet.labels}
    named = (
        "Podargus strigoides",
        "Pseudacris crucifer",
        "Gryllus assimilis",
        "Canis lupus",
        "Human vocal",
        "Gun",
    )
    assert [kinds[name] for name in named] == ["bird", "animal", "animal", "animal", "human", "noise"]
    assert Counter(kinds.values())["human"] == 3
    german = earbird.load_model(path, language="de")
    assert german.labels[:3] == birdnet.labels[:3]
    for name in ("Kohlmeise", "Great Tit"):
        assert german.identify(EXAMPLE, species=[name]).species[0].common_name == "Kohlmeise"
    earbird.scan(EXAMPLE, tmp_path / "survey", birdnet, min_conf=0)
    rows = earbird.open_survey(
        tmp_path / "survey", language="DE", min_conf=0, species=["Kohlmeise"]
    ).detections()
    assert set(rows["scientific_name"]) == {"Parus major"}


def test_fast_is_close_and_never_mixed_with_exact(birdnet, path, tmp_path):
    if (fast := earbird.load_model(path, fast=True)).runtime.precision == "float32":
        pytest.skip("no bfloat16 here")
    windows = song(48_000)[:288_000].reshape(2, -1)
    np.testing.assert_allclose(*(expit(each.runtime.run(windows)[0]) for each in (fast, birdnet)), atol=0.03)
    assert not sys.modules["openvino_telemetry"]
    earbird.scan(EXAMPLE, tmp_path / "survey", fast)
    with pytest.raises(UsageError, match="was bfloat16, now float32"):
        earbird.scan(EXAMPLE, tmp_path / "survey", birdnet)


def test_missing_files_are_named(home, originals, tmp_path):
    with pytest.raises(ModelError, match=r"lacks BirdNET 2\.4's FP32 model"):
        add_model("birdnet", tmp_path, Facts(), QUIET)
    (tmp_path / "model.tflite").symlink_to(originals["Model_FP32.tflite"])
    with pytest.raises(ModelError, match="list of 6522 labels"):
        add_model("birdnet", tmp_path, Facts(), QUIET)


def test_it_is_the_same_model_whichever_processor_converts_it(originals, birdnet, monkeypatch):
    monkeypatch.setattr("earbird.models.importers.tflite._CHANNELS_AT_ONCE", 32)
    add_model("birdnet", originals["Labels.txt"].parent, Facts(), QUIET)
    other = earbird.load_model("birdnet")
    assert other.path.stat().st_size != birdnet.path.stat().st_size
    assert other.metadata.identity == birdnet.metadata.identity
    assert other.identify(EXAMPLE).species[0].score == pytest.approx(
        birdnet.identify(EXAMPLE).species[0].score, abs=1e-4
    )
