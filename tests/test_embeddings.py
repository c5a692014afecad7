"""Embeddings for users, and logits from stored ones."""

import numpy as np
import onnx
import pyarrow.parquet
import pytest
import soundfile
import tones
from conftest import run

from earbird.errors import AudioError, ModelError
from earbird.models.installed import find_model
from earbird.models.rescoring import open_rescorer
from earbird.models.runtime import Runtime


def test_the_table_has_each_window_of_each_readable_file(ear, tones_path, tmp_path):
    long, short = tmp_path / "card/a.wav", tmp_path / "card/b.flac"
    tones.record(long, 130, ("Avis prima", 125, 126, 0.5))
    tones.record(short, 2)
    (tmp_path / "card/broken.wav").write_bytes(b"not audio")
    done = run("embed", long.parent, short, "-o", tmp_path / "e.parquet", "--model", tones_path)
    assert done.returncode == 1 and "broken.wav" in done.stderr and "132 embeddings" in done.stdout
    table = pyarrow.parquet.read_table(tmp_path / "e.parquet")
    assert table.schema.metadata[b"earbird.identity"].decode() == ear.metadata.identity
    columns = table.to_pydict()
    assert columns["file"] == [str(long)] * 130 + [str(short)] * 2
    assert columns["start_s"] == [*range(130), 0, 1] and columns["end_s"][-1] == 2
    samples, rate = soundfile.read(long)
    expected = samples.reshape(130, rate) @ tones.waves(rate)
    for values in (columns["embedding"][:130], ear.embed(long).values, ear.embed(samples, rate).values):
        np.testing.assert_allclose(values, expected, atol=1e-4)
    with pytest.raises(AudioError, match=r"broken\.wav"):
        ear.embed(tmp_path / "card/broken.wav")


def test_a_table_is_kept_if_nothing_can_be_read(tones_path, tmp_path):
    (table := tmp_path / "e.parquet").write_text("earlier")
    done = run("embed", tmp_path / "gone.wav", "-o", table, "--model", tones_path)
    assert done.returncode == 1 and "was not written" in done.stderr and table.read_text() == "earlier"


def test_imported_and_trained_models_can_rescore(tones_path):
    for path in (tones_path, find_model("starter")):
        runtime = Runtime.open(path)
        pieces = np.random.default_rng(1).normal(0, 0.3, (3, *runtime.metadata.cutter.shape))
        logits, embeddings = runtime.run(pieces.astype(np.float32))
        np.testing.assert_allclose(open_rescorer(path)(embeddings), logits, atol=1e-4)


def test_a_model_whose_scores_need_more_than_its_embedding_cannot(tones_path, tmp_path):
    model = onnx.load(tones_path)
    model.graph.node[-1].op_type = "Abs"
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(ModelError, match="needs the audio"):
        open_rescorer(tmp_path / "model.onnx")
