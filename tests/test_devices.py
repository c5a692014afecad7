"""What a GPU does differently, as far as a processor can check it, and on a GPU where there is one."""

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import TINY_RECIPE, run

import earbird
from earbird.errors import UsageError
from earbird.models import runtime
from earbird.progress import QUIET
from earbird.training.devices import choose_device
from earbird.training.examples import batches
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe

HAS_PROVIDER = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


@pytest.mark.parametrize(("device", "why"), [("gpu", "is no device"), ("cuda:99", "device cuda:99: .")])
def test_a_device_that_cannot_be_used_is_an_error(corpus, tones_path, tmp_path, device, why):
    with pytest.raises(UsageError, match=why):
        earbird.train(corpus / "birds.csv", tmp_path / "run", recipe=TINY_RECIPE, device=device)
    with pytest.raises(UsageError, match=why):
        runtime.Runtime.open(tones_path, device)
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(HAS_PROVIDER, reason="this ONNX Runtime has the provider")
def test_a_provider_that_does_not_load_is_an_error_only_if_asked_for(tones_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("libcudnn.so.9 is missing")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime, "_gpu_session", fail)
    assert not runtime.Runtime.open(tones_path, "auto").on_gpu
    with pytest.raises(UsageError, match="cannot use this GPU: libcudnn"):
        runtime.Runtime.open(tones_path, "cuda")


@pytest.mark.parametrize("count", [1, 5, 13])
def test_padding_to_whole_batches_changes_nothing(trained, count):
    plain, padding = (runtime.Runtime.open(trained.model_path, "cpu") for _ in range(2))
    padding.on_gpu = True
    pieces = np.random.default_rng(0).standard_normal((count, *plain.metadata.cutter.shape), np.float32)
    for found, expected in zip(padding.run(pieces), plain.run(pieces), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_bank_mixes_what_the_processor_does(corpus, monkeypatch):
    recipe = load_recipe(TINY_RECIPE, {"augment": {"chorus": 0.5, "ambience": 0.5, "shorten": 0.3}})
    made = batches.Batches(prepare_corpus([corpus / "birds.csv"], [], recipe, QUIET), recipe)
    monkeypatch.setattr(batches, "has_room", lambda *_: True)
    made.keep_on(device := choose_device("cuda" if torch.cuda.is_available() else "cpu"))
    for step in range(8):
        *order, target, known = made.for_device(step)
        pieces = made.bank.deliver(*(each.to(device) for each in order)).cpu()
        torch.testing.assert_close((pieces, target, known), made[step], atol=0.01, rtol=0)


@pytest.mark.skipif(not HAS_PROVIDER, reason="needs onnxruntime-gpu")
def test_a_gpu_gives_the_scores_of_the_processor(trained, corpus):
    command = ("identify", corpus / "Avis trillans/9.wav", "--model", trained.model_path, "--device")
    assert run(*command, "cuda", check=True).stdout == run(*command, "cpu", check=True).stdout
