import hashlib
import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pytest
import tones
from conftest import command, run
from scipy.special import expit, logit, softmax

import earbird
from earbird.errors import EarbirdError, ModelError
from earbird.models.importers import perch
from earbird.models.importers.adding import Facts, add_model
from earbird.models.importers.fetching import Download
from earbird.models.importers.files import Known
from earbird.models.writing import serialise
from earbird.progress import QUIET


@pytest.fixture
def song(tmp_path):
    return tones.record(tmp_path / "a.wav", 1, ("Avis prima", 0, 1, 0.35), ("Engine", 0, 1, 0.5))


def scores(model, *audio):
    result = {each.scientific_name: each.score for each in model.identify(*audio).species}
    return [result[label.id] for label in model.labels]


def add(tmp_path, labels=tones.LABELS, network=None, **facts):
    (tmp_path / "labels.txt").write_text(labels, encoding="utf-8")
    given = {"labels": tmp_path / "labels.txt", "rate_hz": tones.RATE, "window_s": 1} | facts
    add_model("mine", tones.network(tmp_path / "n.onnx", **network or {}), Facts(**given), QUIET)
    return earbird.load_model("mine")


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"shape": (1, 8000), "opset": 11},
        {"shape": ("n", 1, 8000), "names": ("pieces", "embedding", "logits")},
        {"shape": ("n", "samples")},
        {"shape": (8000,)},
        {"last": "Sigmoid"},
    ],
)
def test_any_classifier_keeps_its_scores(home, tmp_path, song, network):
    model = add(tmp_path, network=network)
    assert scores(model, np.tile(song, 3), 8000) == pytest.approx(tones.expected_scores(song), abs=1e-5)


def test_a_softmax_and_a_table_of_labels(home, tmp_path, song):
    model = add(tmp_path, "idx;sci_name;com_name\n0;A\xa0a;One\n1;B b;Two\n2;C c;\n", output="softmax")
    assert [(each.id, each.common_name) for each in model.labels] == [
        ("A a", "One"),
        ("B b", "Two"),
        ("C c", ""),
    ]
    assert scores(model, song, 8000) == pytest.approx(softmax(logit(tones.expected_scores(song))), abs=1e-5)


def test_an_engine_is_listed_but_never_claimed(ear, song):
    result = ear.identify(song, 8000)
    assert [(each.kind, each.detected) for each in result.species[:2]] == [("noise", False), ("bird", True)]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"labels": "One\nTwo\n"}, "2 labels, but .* logits has 3"),
        ({"labels": "scientific_name,common_name\n,One\nB b,\nC c,\n"}, "'One' has no scientific name"),
        ({"window_s": 3}, "not a batch of windows of 24000"),
        ({"rate_hz": None}, "needs --labels"),
        ({"embedding": "x"}, "no output 'x'"),
    ],
)
def test_a_classifier_that_does_not_fit_is_not_installed(home, tmp_path, wrong, message):
    with pytest.raises(EarbirdError, match=message):
        add(tmp_path, **wrong)
    assert not home.exists()


def test_adding_choosing_and_removing(home, tones_path, tmp_path, song):
    def model_used():
        return json.loads(run("identify", tmp_path / "a.wav", "--json").stdout)["model"]

    assert run("models", "add", "mine", "--from", tones_path).returncode == 0
    assert earbird.load_model("mine").metadata.identity == earbird.load_model(tones_path).metadata.identity
    assert model_used() == "starter"
    (home / "birdnet.onnx").write_bytes(tones_path.read_bytes())
    assert model_used() == "tones"
    run("models", "use", "mine")
    assert model_used() == "mine"
    assert run("models", "remove", "mine").stdout == "Removed mine. The default model is birdnet.\n"
    for wrong in (["remove", "starter"], ["use", "mine"], ["add", "../up", "--from", tones_path]):
        assert run("models", *wrong).returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_only_a_person_is_offered_birdnet(home, tmp_path, song):
    def asked(*options, piped=False):
        ours, theirs = os.openpty()
        os.write(ours, b"n\n")
        words, output = (
            command("identify", tmp_path / "a.wav", *options),
            subprocess.PIPE if piped else theirs,
        )
        assert subprocess.run(words, stdin=theirs, stdout=output, stderr=theirs).returncode == 0
        text = os.read(ours, 4096)
        os.close(ours), os.close(theirs)
        return b"only 93 species" in text

    assert asked()
    assert not (asked(piped=True) or asked("--json") or asked("--model", "starter"))
    run("models", "use", "starter")
    assert not asked()


@pytest.fixture
def server():
    """Serves `replies`: for each path, the bytes and the length that the header claims."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content, length = httpd.replies.get(self.path, (None, None))
            self.send_response(404 if content is None else 200)
            if length:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        httpd.replies, httpd.url = {}, f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def published(server, tmp_path, monkeypatch):
    """A stand-in with Perch's documented input and outputs, in one archive at the server."""
    options = {
        "shape": ("n", 160_000),
        "rate": 32_000,
        "opset": 17,
        "names": ("inputs", "label", "embedding"),
    }
    files = {
        "perch_v2.onnx": tones.network(tmp_path / "p.onnx", **options).read_bytes(),
        "labels.csv": b"inat2024_fsd50k\nAvis prima\nRana rana\nMale_singing\n",
        "perch_v2_ebird_classes.csv": b"ebird2021\navipri\nno_ebird_code\nno_ebird_code\n",
    }
    for constant, name in (("MODEL", "perch_v2.onnx"), ("LABELS", "labels.csv")):
        monkeypatch.setattr(
            perch, constant, Known(name, {len(files[name]): hashlib.sha256(files[name]).hexdigest()})
        )

    def archive(**changes):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
            for name, content in files.items():
                packed.writestr(name, content[::-1] if changes and name.endswith("onnx") else content)
        return buffer.getvalue()

    monkeypatch.setattr(perch, "DOWNLOADS", [Download(f"{server.url}/p.zip", len(archive()))])
    return archive


def test_perch_is_downloaded_normalised_and_calibrated(home, server, published, tmp_path):
    server.replies["/p.zip"] = (published(), len(published()))
    assert add_model("perch", None, Facts(), QUIET).licence == "Apache-2.0"
    model = earbird.load_model("perch")
    assert [(each.kind, each.code) for each in model.labels] == [
        ("bird", "avipri"),
        ("animal", ""),
        ("human", ""),
    ]
    tone = 0.3 + 0.01 * np.sin(2 * np.pi * 500 * np.arange(160_000) / 32_000)
    expected = expit(0.97 * (20 * np.array([0.25, 0, 0]) - 6) - 10)
    assert scores(model, tone, 32_000) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("dead link", "answered 404"),
        ("no server", "connection failed"),
        ("cut off", "cut off"),
        ("cut off, no length", "cut off at 1000 of"),
        ("too long", "larger than"),
        ("other weights", "SHA-256 is wrong"),
        ("damaged", "damaged archive"),
    ],
)
def test_a_bad_download_installs_nothing(home, server, published, fault, message):
    whole = published()
    server.replies["/p.zip"] = {
        "cut off": (whole[:1000], len(whole)),
        "cut off, no length": (whole[:1000], None),
        "too long": (whole + b"x", None),
        "other weights": (published(spoilt=True), None),
        "damaged": (whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:], None),
    }.get(fault, (None, None))
    if fault == "no server":
        server.shutdown()
        server.server_close()
    with pytest.raises(ModelError, match=message):
        add_model("perch", None, Facts(), QUIET)
    assert not home.exists()


def test_a_translation_keeps_its_identity_until_its_graph_is_changed(ear, tones_path, tmp_path):
    path = tmp_path / "published.onnx"
    path.write_bytes(serialise(onnx.load(tones_path), ear.metadata, translates="published"))
    changed = onnx.load(path)
    changed.graph.name += " again"
    onnx.save(changed, tmp_path / "changed.onnx")
    for name in ("published", "changed"):
        add_model(name, tmp_path / f"{name}.onnx", Facts(), QUIET)
    assert earbird.load_model("published").metadata.identity == "published"
    assert earbird.load_model("changed").metadata.identity not in ("published", ear.metadata.identity)
