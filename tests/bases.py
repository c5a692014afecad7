"""A stand-in base model whose embedding is a spectrum, and whistles for it to hear."""

import numpy as np
import soundfile

from earbird.cutters.windows import Windows
from earbird.labels import Label
from earbird.models.importers.graphs import Graph
from earbird.models.metadata import EMBEDDING, INPUT, LOGITS, NAMES_KEY, Metadata
from earbird.models.pooling import Maximum
from earbird.models.writing import serialise

RATE, FRAME = 4000, 32
# Each whistle's band of the spectrum. The base knows the first three.
BANDS = {"Avis prima": 2, "Avis secunda": 5, "Rana tertia": 8, "Avis nova": 11, "Avis rara": 14}
LABELS = (Label("Avis prima", "First Bird"), Label("Avis secunda"), Label("Rana tertia", kind="animal"))


def write_base(path, *, output="sigmoid", gate="", extras=()):
    graph, bands = Graph(), FRAME // 2
    phases = 2 * np.pi * np.outer(np.arange(FRAME), np.arange(bands)) / FRAME
    frames = graph.add("Reshape", INPUT, [0, -1, FRAME])
    parts = [graph.add("MatMul", frames, wave(phases)) for wave in (np.cos, np.sin)]
    power = graph.add("Add", *(graph.add("Mul", each, each) for each in parts))
    level = graph.add("Add", graph.add("ReduceMean", power, [1], keepdims=0), 0.02)
    graph.add("Log", level, name=EMBEDDING)
    weights = 2 * (np.eye(bands)[[BANDS[each.id] for each in LABELS]] - 1 / bands)
    graph.add("Gemm", EMBEDDING, weights, np.full(len(LABELS), -6.0), transB=1, name=LOGITS)
    graph.declare({INPUT: [RATE]}, {LOGITS: [len(LABELS)], EMBEDDING: [bands]})
    about = Metadata(
        "bands",
        RATE,
        Windows(RATE, RATE),
        Maximum(),
        LABELS,
        (0.25,) * 3,
        output,
        gate=gate,
        licence="CC BY-NC",
    )
    path.write_bytes(
        serialise(graph.model(), about, {NAMES_KEY + "de": "Erster\nZweiter\nFrosch", **dict(extras)})
    )
    return path


def sound(seconds, *calls, seed=0):
    """Hiss, with each call's (name, start, end)."""
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE
    samples = rng.normal(0, rng.uniform(0.005, 0.02), len(times))
    for name, start, end in calls:
        hertz = RATE / FRAME * BANDS[name] * rng.uniform(0.99, 1.01)
        samples += (
            rng.uniform(0.1, 0.3) * np.sin(2 * np.pi * hertz * times) * ((start <= times) & (times < end))
        )
    return samples.astype(np.float32)


def record(path, seconds, *calls):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound(seconds, *calls, seed=list("/".join(path.parts[-2:]).encode())), RATE)
    return path


def write_folders(root, takes):
    """For each folder's name, its whistle and its number of recordings. A whistle fills 1 s of 3."""
    for folder, (name, count) in takes.items():
        for take in range(count):
            calls = [(name, take % 3, take % 3 + 1)] if name else []
            record(root / folder / f"{take}.wav", 3, *calls)
    return root
