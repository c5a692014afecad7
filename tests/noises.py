"""Steady noises, and the kinds of bird sound that are most like them. All have a deviation of 1."""

import numpy as np

COLOURS = {"white": 0, "pink": 1, "brown": 2}
NOISES = (*COLOURS, "hum")
CALLS = ("boom", "hoot", "trill", "churr", "pip")


def noise(kind, seconds, rng, rate=48_000):
    count = round(seconds * rate)
    if kind == "hum":
        times, mains_hz = np.arange(count) / rate, rng.choice([50, 60])
        harmonics = range(1, rng.integers(2, 12))
        samples = sum(np.sin(2 * np.pi * (n * mains_hz * times + rng.random())) / n for n in harmonics)
        samples += rng.normal(0, 10 ** rng.uniform(-4, -1), count)
    else:
        spectrum = np.fft.rfft(rng.normal(size=count))
        samples = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (COLOURS[kind] / 2), count)
    return (samples - samples.mean()) / samples.std()


def call(kind, seconds, rng, rate=48_000):
    """Pulses of a tone, or of a band of noise, as a bittern, owl, warbler, nightjar or thrush makes them."""
    pitch_hz, pulses_hz, duty, width = {
        "boom": (rng.uniform(120, 200), rng.uniform(0.4, 0.7), 0.35, 0),
        "hoot": (rng.uniform(300, 900), rng.uniform(0.7, 3), 0.4, 0),
        "trill": (rng.uniform(3500, 7000), rng.uniform(20, 50), 0.6, 0.1),
        "churr": (rng.uniform(1200, 2000), rng.uniform(25, 40), 0.5, 0.2),
        "pip": (rng.uniform(3000, 8000), rng.uniform(0.35, 0.6), 0.04, 0),
    }[kind]
    times = np.arange(round(seconds * rate)) / rate
    phase = (times * pulses_hz + rng.random()) % 1 / duty
    tone = np.sin(2 * np.pi * np.cumsum(pitch_hz * (1 - 0.08 * phase.clip(max=1))) / rate)
    if width:
        band = np.exp(-(((np.fft.rfftfreq(len(times), 1 / rate) / pitch_hz - 1) / width) ** 2) / 2)
        tone = np.fft.irfft(np.fft.rfft(rng.normal(size=len(times))) * band, len(times))
    samples = tone * np.sin(np.pi * phase.clip(max=1)) ** 2
    return samples / samples.std()
