import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper
from tones import record, table

import earbird
from earbird.errors import UsageError
from earbird.models.writing import serialise
from earbird.survey.embeddings import Packed

FIRST, SECOND = "Avis prima", "Avis secunda"


@pytest.fixture
def card(tmp_path):
    record(tmp_path / "card/20250517_053000.wav", 130, (FIRST, 1, 3, 0.25), (SECOND, 125, 126, 0.2))
    record(tmp_path / "card/b.wav", 4, (FIRST, 2, 3, 0.3), (SECOND, 2, 3, 0.3))
    (tmp_path / "card/empty.wav").touch()
    return tmp_path / "card"


@pytest.fixture
def keener(ear, tones_path, tmp_path):
    """A model with the same embedding that needs less to be sure."""
    graph = onnx.load(tones_path)
    [bias] = (each for each in graph.graph.initializer if each.name.endswith("bias"))
    bias.CopyFrom(numpy_helper.from_array(np.float32(3), bias.name))
    about = replace(ear.metadata, name="keener", provenance={"embedding": ear.metadata.identity})
    (path := tmp_path / "keener.onnx").write_bytes(serialise(graph, about))
    return path


@given(seed=st.integers(0, 99), scale=st.sampled_from([0, 1e-6, 1, 1e6]))
def test_packing_keeps_embeddings(seed, scale):
    embeddings = np.random.default_rng(seed).normal(0, scale, (3, 1024)).astype(np.float32)
    stored = Packed.from_bytes(*(each.tobytes() for each in vars(Packed.of(embeddings)).values()))
    assert stored.embeddings() == pytest.approx(embeddings, abs=1e-3 * scale)


def test_rescoring_gives_what_a_scan_would(card, ear, keener, tmp_path):
    where = {"timezone": "UTC+2"}
    assert not len(
        earbird.scan(card / "20250517_053000.wav", tmp_path / "s", ear, embeddings=True, **where).species()
    )
    earbird.rescore(tmp_path / "s", tmp_path / "again", keener)
    earbird.scan(card, tmp_path / "s", ear, embeddings=True, **where)
    expected = earbird.scan(card, tmp_path / "direct", keener, **where)
    shutil.rmtree(card)
    result = earbird.rescore(tmp_path / "s", tmp_path / "again", keener)
    assert (result.heard_s, len(expected.species())) == (4, 2)
    assert table(result.folder / "files.csv") == table(expected.folder / "files.csv")
    for name, column in expected.detections().items():
        assert result.detections()[name].tolist() == pytest.approx(column.tolist(), abs=1e-3)


def test_search_finds_the_most_similar_windows(card, ear, tmp_path):
    earbird.scan(card, tmp_path / "s", ear, embeddings=True)
    record(example := tmp_path / "example.wav", 6, (FIRST, 0, 1, 0.1), (SECOND, 4, 5, 0.5))
    matches = json.loads(run("search", tmp_path / "s", example, "--top", 2, "--start", 4, "--json").stdout)
    assert [(each["start_s"], each["time"], round(each["similarity"], 2)) for each in matches] == [
        (125, "2025-05-17T05:32:05", 1),
        (2, None, 0.71),
    ]
    assert {each.start_s for each in earbird.search(tmp_path / "s", example, start_s=0, top=2)} == {1, 2}


def test_embeddings_are_needed_and_must_be_the_models(card, ear, tmp_path):
    earbird.scan(card / "b.wav", tmp_path / "plain", ear)
    with pytest.raises(UsageError, match="holds no embeddings"):
        earbird.search(tmp_path / "plain", card / "b.wav")
    earbird.scan(card / "b.wav", tmp_path / "s", ear, embeddings=True)
    with pytest.raises(UsageError, match="does not share them"):
        earbird.rescore(tmp_path / "s", tmp_path / "other", "starter")
    with pytest.raises(UsageError, match="--embeddings was on, now off"):
        earbird.scan(card, tmp_path / "s", ear)
