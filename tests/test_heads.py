"""Training on a base model, as users do it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from bases import BANDS, RATE, record, sound, write_base, write_folders
from conftest import run
from tones import table

import earbird
from earbird.analysis import gate
from earbird.errors import TableError, UsageError
from earbird.heads import validation
from earbird.models.metadata import RANGE_KEY, embedding_identity
from earbird.models.rescoring import open_rescorer
from earbird.models.runtime import Runtime
from earbird.priors.ranges import CLASSES_KEY

TAKES = {
    "First Bird": ("Avis prima", 8),
    "Rana tertia": ("Rana tertia", 6),
    "Avis nova": ("Avis nova", 8),
    "Avis rara": ("Avis rara", 1),
    "noise": ("", 6),
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base") / "bands.onnx", extras={RANGE_KEY: "a range model"})


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("folders"), TAKES)


@pytest.fixture(scope="module")
def learnt(base, folders, tmp_path_factory):
    return earbird.train(folders, tmp_path_factory.mktemp("runs") / "mine", base=base)


def claims(path, *names):
    samples = sound(4, *((name, 1, 2) for name in names), seed=99)
    return {
        each.scientific_name for each in earbird.load_model(path).identify(samples, RATE, raw=True).detected
    }


def outputs(path, *names):
    return Runtime.open(path).run(np.array([sound(1, (name, 0, 1), seed=5) for name in names]))


def catalogue(folder, header, rows):
    (folder / "labels.csv").write_text("\n".join([header, *rows]))
    return folder / "labels.csv"


def test_it_names_known_and_new_species_in_new_recordings(learnt):
    for names in (["Avis prima"], ["Avis nova"], ["Rana tertia", "Avis nova"], [], ["Avis secunda"]):
        assert claims(learnt.model_path, *names) == set(names) - {"Avis secunda"}
    assert not earbird.load_model(learnt.model_path).identify(np.zeros(RATE), RATE, raw=True).detected


def test_the_file_carries_what_its_base_knows(learnt, base):
    model, theirs = earbird.load_model(learnt.model_path, language="de"), Runtime.open(base).metadata
    assert [(each.id, each.common_name, each.kind) for each in model.labels] == [
        ("Avis nova", "", "bird"),
        ("Avis prima", "Erster", "bird"),
        ("Avis rara", "", "bird"),
        ("Rana tertia", "Frosch", "animal"),
    ]
    about = model.metadata
    assert (about.name, about.licence, about.cutter.hop) == ("mine", theirs.licence, RATE // 2)
    assert about.provenance["base"] == embedding_identity(about) == theirs.identity != about.identity
    assert json.loads(model.runtime.extras[CLASSES_KEY]) == [None, 0, None, 2]
    assert str(base.parent).encode() not in learnt.model_path.read_bytes()
    assert np.array_equal(outputs(learnt.model_path, "Avis nova")[1], outputs(base, "Avis nova")[1])


def test_a_class_with_one_clip_is_learnt_and_named_as_untested(learnt):
    nova, _, rara, _ = learnt.classes
    assert (nova.tested, nova.found, nova.false_claims, nova.pooled) == (8, 8, 0, False)
    assert (rara.examples, rara.tested, rara.average_precision, rara.pooled) == (1, 0, None, True)
    assert outputs(learnt.model_path, "Avis rara")[0].argmax() == 2
    rows = table(learnt.model_path.with_name("species.csv"))
    assert [float(row["threshold"]) for row in rows] == list(
        Runtime.open(learnt.model_path).metadata.thresholds
    )


def test_a_second_run_gives_the_same_file_without_the_network(learnt, base, folders, monkeypatch):
    before = learnt.model_path.read_bytes()
    monkeypatch.setattr(Runtime, "run", None)
    assert earbird.train(folders, learnt.model_path.parent, base=base).model_path.read_bytes() == before


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_the_base_s_other_species_keep_their_scores(output, folders, tmp_path):
    base = write_base(tmp_path / "base.onnx", output=output)
    path = earbird.train(folders, tmp_path / "run", base=base, keep_base_species=True).model_path
    ours, theirs = (earbird.load_model(each) for each in (path, base))
    assert [each.id for each in ours.labels[:3]] == [each.id for each in theirs.labels]
    assert ours.metadata.thresholds[1] == 0.25
    samples = sound(2, ("Avis secunda", 0, 0.1), ("Avis prima", 0, 0.1))
    [kept], [before] = (
        each.identify(samples, RATE, raw=True, species=["Avis secunda"]).species for each in (ours, theirs)
    )
    assert kept.score == pytest.approx(before.score, abs=1e-4)
    assert "Avis nova" in claims(path, "Avis nova")


def test_stored_embeddings_give_the_logits_of_a_head_on_a_head(learnt, base, folders, tmp_path):
    second = earbird.train(folders, tmp_path / "run", base=learnt.model_path.parent, keep_base_species=True)
    assert (
        embedding_identity(Runtime.open(second.model_path).metadata) == Runtime.open(base).metadata.identity
    )
    for path in (base, learnt.model_path, second.model_path):
        stored, (logits, _) = (
            outputs(base, "Avis nova", "Avis prima")[1],
            outputs(path, "Avis nova", "Avis prima"),
        )
        np.testing.assert_allclose(open_rescorer(path)(stored), logits, atol=1e-4)


def test_one_long_soundscape_in_audacity_teaches_one_class(base, tmp_path):
    calls = [("Avis nova", at + 0.3, at + 0.9) for at in range(5, 300, 33)]
    record(tmp_path / "dawn.wav", 300, *calls, ("Avis rara", 20, 22))
    (tmp_path / "dawn.txt").write_text("".join(f"{start}\t{end}\t{name}\n" for name, start, end in calls))
    result = earbird.train(tmp_path / "dawn.txt", tmp_path / "run", base=base)
    [nova] = result.classes
    assert (nova.recordings, nova.tested, nova.found, nova.false_claims) == (1, len(calls), len(calls), 0)
    assert (claims(result.model_path, "Avis nova"), claims(result.model_path, "Avis rara")) == (
        {"Avis nova"},
        set(),
    )


def test_background_absent_and_negatives_are_honoured(base, tmp_path):
    rows = []
    for take in range(6):
        record(tmp_path / f"a{take}.wav", 3, ("Avis nova", 0, 1))
        record(tmp_path / f"b{take}.wav", 3, ("Avis rara", 0, 1), ("Avis nova", 2, 3))
        record(tmp_path / f"c{take}.wav", 3, ("Avis rara", 1, 2))
        rows += [f"a{take}.wav,Avis nova,,", f"b{take}.wav,Avis rara,Avis nova,", f"c{take}.wav,,,Avis nova"]
    labels = catalogue(tmp_path, "file,species,background,absent", rows)
    others = write_folders(tmp_path / "others", {"Avis prima": ("Avis prima", 3)})
    result = earbird.train(labels, tmp_path / "run", base=base, negatives=others)
    assert [(each.tested, each.found, each.others, each.false_claims) for each in result.classes] == [
        (6, 6, 9, 0)
    ] * 2
    for name in ("Avis nova", "Avis rara", "Avis prima"):
        assert claims(result.model_path, name) == {name} - {"Avis prima"}


def test_held_back_splits_teach_nothing(base, tmp_path, monkeypatch):
    rows = []
    for take in range(6):
        record(tmp_path / f"a{take}.wav", 3, ("Avis nova", 0, 1))
        record(tmp_path / f"n{take}.wav", 3)
        record(tmp_path / f"v{take}.wav", 3, ("Avis rara", 0, 3))
        rows += [f"a{take}.wav,Avis nova,,1,2", f"n{take}.wav,,,,", f"v{take}.wav,Avis nova,validation,50,60"]
    labels = catalogue(tmp_path, "file,species,split,lat,lon", [*rows, "gone.wav,Avis prima,test,,"])
    monkeypatch.setattr(validation, "PENALTIES", (0.025,))
    result = earbird.train(labels, tmp_path / "run", base=base)
    assert not result.failures and result.classes[0].tested == 12
    catalogue(tmp_path, "file,species,split,lat,lon", [row for row in rows if "validation" not in row])
    without = earbird.train(labels, tmp_path / "without", base=base)
    # They may only calibrate.
    logits = [outputs(each.model_path, *BANDS)[0].ravel() for each in (result, without)]
    assert np.corrcoef(logits)[0, 1] > 0.999
    assert [each.recordings for each in Runtime.open(result.model_path).metadata.sightings] == [6]


def test_two_clips_are_enough_to_try(base, tmp_path):
    data = write_folders(tmp_path / "data", {"Avis prima song": ("Avis prima", 1), "noise": ("", 1)})
    result = earbird.train(data, tmp_path / "run", base=base)
    assert result.new == 0 and claims(result.model_path, "Avis prima") == {"Avis prima song"}


def test_the_gate_goes_only_if_it_would_silence_a_new_bird(folders, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(gate.HEADS, "deaf", tmp_path / "deaf.npy")
    monkeypatch.setitem(gate.HEADS, "open", tmp_path / "open.npy")
    for name, bias, kept in (("open", 1, "open"), ("deaf", -1, "")):
        np.save(tmp_path / f"{name}.npy", np.r_[np.zeros(16), bias])
        result = earbird.train(folders, tmp_path / name, base=write_base(tmp_path / "base.onnx", gate=name))
        assert Runtime.open(result.model_path).metadata.gate == kept
        assert ("does not sound like a bird" in caplog.text) == (not kept)


def test_what_cannot_work_is_refused_before_any_audio_is_read(base, learnt, tmp_path):
    labels = catalogue(tmp_path, "file,species", ["gone.wav,Avis nova"])
    with pytest.raises(TableError, match=r"no recording is known to be without Avis nova.*--negatives"):
        earbird.train(labels, tmp_path / "run", base=base)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/model.onnx").write_bytes(base.read_bytes())
    for output, options, message in (
        (tmp_path / "other", {"base": base}, "not on a base model"),
        (learnt.model_path.parent, {"base": learnt.model_path}, "holds the base"),
        (tmp_path / "run", {"base": base, "recipe": "cuberun"}, "one of the two"),
        (tmp_path / "run", {"base": base, "minutes": 0}, "above 0"),
        (tmp_path / "run", {"keep_base_species": True}, "no base"),
    ):
        with pytest.raises(UsageError, match=message):
            earbird.train(labels, output, **options)
    assert not (tmp_path / "run").exists()


def test_out_of_time_it_learns_without_copies(base, tmp_path):
    data = write_folders(tmp_path / "data", {"Avis nova": ("Avis nova", 5), "noise": ("", 5)})
    assert earbird.train(data, tmp_path / "run", base=base, minutes=1e-6).classes[0].found == 5


def test_the_command_needs_no_extra_and_goes_on_past_a_broken_file(base, tmp_path):
    data = write_folders(tmp_path / "data", TAKES)
    (data / "Avis fracta").mkdir()
    (data / "Avis fracta/0.wav").write_bytes(b"not audio")
    hidden = ["torch", "timm", "pydantic", "safetensors", "sklearn", "scipy"]
    code = f"import sys; sys.modules.update(dict.fromkeys({hidden})); from earbird.cli import main; main()"
    arguments = ("train", data, "--base", base, "-o", tmp_path / "run")
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and "for want of a readable training recording: Avis fracta" in done.stderr
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert any(line.startswith("Avis nova good 8 of 8 0 in 21") for line in lines)
    assert "have the pooled threshold: Avis rara." in " ".join(lines) and "not for commercial" in lines[1]
    scanned = run("scan", data / "Avis nova", "--model", tmp_path / "run", "-o", tmp_path / "survey")
    assert scanned.returncode == 0, scanned.stderr
    assert {row["scientific_name"] for row in table(tmp_path / "survey/detections.csv")} == {"Avis nova"}
