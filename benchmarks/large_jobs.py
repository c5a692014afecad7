"""Time and peak memory of whole jobs with BirdNET and default settings, at a usual size and at ten times it.

Usage: python benchmarks/large_jobs.py FOLDER [clips] [long] [export] [--sizes 1 10]

The audio is made of FOLDER's recordings, and the exported scores are made up. It runs on Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from seasons import made_up_survey

from earbird.audio.finding import find_recordings
from earbird.audio.reader import Reader

RATE_HZ = 48_000
IN_PYTHON = """
import sys, pathlib, earbird
model = earbird.load_model("birdnet")
for path in pathlib.Path(sys.argv[1]).iterdir():
    model.identify(path).detected
"""
FRAME = "import sys, earbird; earbird.open_survey(sys.argv[1]).detections()"
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURING = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(what, *words):
    words = words if words[0] == "-c" else ("-m", "earbird", *words)
    started = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURING, *words]))
    print(f"{what}: {time.perf_counter() - started:.1f} s, {kilobytes / 1e3:.0f} MB", flush=True)


def write(path, parts):
    with wave.open(os.fspath(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        for part in parts:
            file.writeframesraw(part)


def clips(work, samples, size):
    count, card = 1000 * size, work / "card"
    card.mkdir()
    for number, at in enumerate(np.linspace(0, len(samples) - 3 * RATE_HZ, count, dtype=int)):
        write(card / f"{number}.wav", [samples[at : at + 3 * RATE_HZ]])
    for what in (f"scan of {count:,} clips", "the same, with nothing left to do"):
        measure(what, "scan", card, "-o", work / "survey", "--model", "birdnet")
    measure(f"identify of {count:,} clips", "identify", card, "--model", "birdnet", "--json")
    if size == 1:
        measure("the same in Python, one call a clip", "-c", IN_PYTHON, card)


def long(work, samples, size):
    write(work / "long.wav", [np.resize(samples, 3600 * RATE_HZ)] * size)
    for what in (f"scan of {size} h in one file", "the same, with nothing left to do"):
        measure(what, "scan", work / "long.wav", "-o", work / "survey", "--model", "birdnet")


def export(work, _samples, size):
    survey = work / "survey"
    made_up_survey(survey, files=100 * size, windows=1080, species=200, sites=20, raw=False, rate_hz=RATE_HZ)
    measure("export", "export", survey)
    with (survey / "detections.csv").open() as table:
        print(f"  of {sum(1 for _ in table) - 1:,} detections")
    measure("the same, with Raven and Parquet", "export", survey, "--format", "raven,parquet")
    measure("the same as arrays in Python", "-c", FRAME, survey)


def main():
    jobs = {job.__name__: job for job in (clips, long, export)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=jobs)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 10])
    arguments = parser.parse_args()

    parts = []
    for path in find_recordings(arguments.folder):
        with Reader(path, rate_hz=RATE_HZ) as reader:
            parts.append((reader.read().clip(-1, 1) * 32767).astype("<i2"))
    for name in arguments.names:
        for size in arguments.sizes:
            with tempfile.TemporaryDirectory() as work:
                jobs[name](Path(work), np.concatenate(parts), size)


if __name__ == "__main__":
    main()
