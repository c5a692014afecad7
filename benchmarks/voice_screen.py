"""How much synthetic speech the privacy rule lets through, and how many clips of birds it costs.

    python benchmarks/voice_screen.py SOUNDSCAPE... [--model birdnet]

It needs espeak-ng. A sentence is mixed into each recording's first two minutes every 20 s, at each level.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import earbird
from earbird.audio.reader import Reader
from earbird.audio.writing import write_wav
from earbird.review.index import VOICE_SCORE

RATE_HZ, LENGTH_S, EVERY_S, WINDOW_S = 48_000, 120, 20, 3
LEVELS_DB = (None, 10, 0, -10)
VOICES = ("en-gb", "en-us+f3", "de+m3", "es+f2", "fr+m2", "en-gb-scotland+f4")
SENTENCE = "We left the car by the gate and walked down to the river before breakfast"


def spoken(voice, folder):
    subprocess.run(["espeak-ng", "-v", voice, "-w", folder / "said.wav", SENTENCE], check=True)
    with Reader(folder / "said.wav", rate_hz=RATE_HZ) as reader:
        samples = np.trim_zeros(reader.read().round(4))
    return samples / samples.std()


def mixed(path, sentences, level_db):
    """The samples, and which windows hold speech."""
    with Reader(path, rate_hz=RATE_HZ) as reader:
        samples = reader.read(0, LENGTH_S * RATE_HZ)
    background, speech = samples.std(), np.zeros(len(samples), bool)
    for at, sentence in enumerate(sentences if level_db is not None else ()):
        part = slice(start := (5 + at * EVERY_S) * RATE_HZ, start + len(sentence))
        samples[part] += sentence * background * 10 ** (level_db / 20)
        speech[part] = True
    return samples / max(np.abs(samples).max(), 1), speech.reshape(-1, WINDOW_S * RATE_HZ).any(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("soundscapes", nargs="+")
    parser.add_argument("--model", default="birdnet")
    arguments, left_out, windows = parser.parse_args(), {}, {}
    model = earbird.load_model(arguments.model)
    humans = [label.id for label in model.labels if label.kind == "human"]
    with tempfile.TemporaryDirectory() as scratch:
        sentences = [spoken(voice, Path(scratch)) for voice in VOICES]
        for number, (level, path) in enumerate((x, y) for x in LEVELS_DB for y in arguments.soundscapes):
            samples, speech = mixed(path, sentences, level)
            with (mix := Path(scratch, f"{number}.wav")).open("wb") as file:
                write_wav(file, samples, rate_hz=RATE_HZ)
            survey = earbird.scan(
                mix, Path(scratch, str(number)), model, species=humans, min_conf=0.01, raw=True
            )
            found, counted = survey.detections(), speech if level is not None else ~speech
            windows[level] = windows.get(level, 0) + counted.sum()
            for least in (0.01, VOICE_SCORE, 0.1, 0.25):
                voiced = (found["start_s"][found["audio_score"] >= least] // WINDOW_S)[:, None]
                near = np.isin(np.arange(len(speech)), voiced + np.array([-1, 0, 1]))
                left_out[level, least] = left_out.get((level, least), 0) + near[counted].sum()
    for (level, least), count in left_out.items():
        what = "without speech" if level is None else f"with speech at {level:+} dB"
        print(f"From the score {least}: {count} of {windows[level]} windows {what} are left out")


if __name__ == "__main__":
    main()
