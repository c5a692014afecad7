"""A stand-in classifier that hears three pure tones, and recordings for it."""

import csv

import numpy as np
import onnx
import soundfile
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit

RATE = 8000
TONES_HZ = {"Avis prima": 500, "Avis secunda": 1000, "Engine": 2000}
LABELS = "Avis prima_First, Bird\nAvis secunda_Second Bird\nEngine_Engine\n"


def waves(length, rate=RATE):
    phases = 2 * np.pi * np.outer(np.arange(length) / rate, list(TONES_HZ.values()))
    return (2 * np.c_[np.cos(phases), np.sin(phases)] / length).astype(np.float32)


def expected_scores(window, length=RATE):
    """What the network must give: each tone's amplitude, scaled, through a sigmoid."""
    parts = window @ waves(length)[: len(window)]
    return expit(20 * np.hypot(parts[:3], parts[3:]) - 6)


def network(
    path, *, shape=("n", RATE), last="Identity", opset=18, rate=RATE, names=("audio", "logits", "embedding")
):
    length, (first, scores, embedding) = max(n for n in (*shape, RATE) if isinstance(n, int)), names
    constants = {
        "rows": np.array([-1, length]),
        "waves": waves(length, rate),
        "pairs": np.r_[np.eye(3), np.eye(3)].astype(np.float32),
        "gain": np.float32(20),
        "bias": np.float32(6),
    }
    steps = [
        ("Reshape", [first, "rows"], "flat"),
        ("MatMul", ["flat", "waves"], embedding),
        ("Mul", [embedding, embedding], "squares"),
        ("MatMul", ["squares", "pairs"], "power"),
        ("Sqrt", ["power"], "amplitude"),
        ("Mul", ["amplitude", "gain"], "scaled"),
        ("Sub", ["scaled", "bias"], "shifted"),
        (last, ["shifted"], scores),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output]) for kind, inputs, output in steps],
        "tones",
        [helper.make_tensor_value_info(first, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (embedding, scores)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    return path


def record(path, seconds, *songs, rate=RATE, seed=0):
    """Faint hiss, with each song's (name, start, end, amplitude). Gives the samples."""
    times = np.arange(round(seconds * rate)) / rate
    samples = np.random.default_rng(seed).normal(0, 1e-3, len(times))
    for name, start, end, amplitude in songs:
        samples += amplitude * np.sin(2 * np.pi * TONES_HZ[name] * times) * ((start <= times) & (times < end))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(file, samples, rate, format=path.suffix[1:])
    return samples


def table(path, separator=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))
