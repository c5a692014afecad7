"""Synthetic songs of made-up species, and files to hold them."""

import av
import numpy as np
import soundfile

RATE = 16_000
# A note's first and last pitch in Hz, and its length in seconds.
NOTES = {
    "Avis ascendens": (2000, 4000, 0.25),
    "Avis descendens": (4000, 2000, 0.25),
    "Avis trillans": (5500, 5000, 0.04),
    "Avis aliena": (1000, 1100, 0.3),
}
KNOWN = sorted(NOTES)[1:]


def hiss(seconds, rng):
    return rng.normal(0, 0.01, round(seconds * RATE)).astype(np.float32)


def song(species, seconds, rng):
    first, last, length_s = NOTES[species]
    hertz = np.linspace(first, last, round(length_s * rng.uniform(0.9, 1.1) * RATE)) * rng.uniform(0.95, 1.05)
    note = np.sin(2 * np.pi * np.cumsum(hertz) / RATE) * np.hanning(len(hertz))
    notes = np.resize(np.r_[note, np.zeros(len(note) // 2)], round(seconds * RATE))
    return (notes * rng.uniform(0.1, 0.5)).astype(np.float32) + hiss(seconds, rng)


def write_corpus(folder):
    rng = np.random.default_rng(0)
    tables = {name: ["file,species,split,recordist"] for name in ("birds.csv", "others.csv")}
    for species in [*NOTES, ""]:
        for take in range(12):
            name = f"{species or 'noise'}/{take}.wav"
            (folder / name).parent.mkdir(exist_ok=True)
            soundfile.write(folder / name, song(species, 3, rng) if species else hiss(3, rng), RATE)
            table = tables["others.csv" if species == "Avis aliena" else "birds.csv"]
            table.append(f"{name},{species},{'train' if take < 8 else 'test'},r{take}")
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines))
    return folder


def encode(path, samples, rate, codec):
    """Write mono samples with one of FFmpeg's encoders."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", options={"b": "128000"})
        for at in range(0, len(samples), 1000):
            part = samples[None, at : at + 1000].astype(np.float32)
            frame = av.AudioFrame.from_ndarray(part, format="flt", layout="mono")
            frame.sample_rate, frame.pts = rate, at
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
