"""`earbird scan` against the `birdnet` package on one hour of soundscape, as whole commands, in turn.

Usage: python benchmarks/scan_speed.py FOLDER --peer-python PYTHON --peer-models FOLDER

The hour is FOLDER's recordings, joined and repeated, in one 16-bit WAV at 48 kHz. With --as-they-are, both
get the recordings themselves.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from earbird.audio.finding import find_recordings
from earbird.audio.reader import Reader
from earbird.audio.writing import write_wav

RATE_HZ, LEAST, THRESHOLD = 48_000, 0.01, 0.25
# The peer at its quickest: a worker for each core, and no check of its model file.
PEER = f"""
import csv, os, sys, birdnet
models, output, *recordings = sys.argv[1:]
stem = models + "/BirdNET_GLOBAL_6K_V2.4_"
model = birdnet.load_custom(
    "acoustic", "2.4", "tf", stem + "Model_FP32.tflite", stem + "Labels.txt",
    library="litert", check_validity=False,
)
result = model.predict(recordings, top_k=100, default_confidence_threshold={LEAST}, n_workers=os.cpu_count())
os.mkdir(output)
with open(output + "/detections.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["file", "start_s", "scientific_name", "score"])
    for path, start, _, name, score in result.to_structured_array().tolist():
        table.writerow([path, start, name.partition("_")[0], score])
"""
OURS = {
    "--raw": ["--model", "birdnet", "--raw", "--min-conf", str(LEAST)],
    "--fast": ["--model", "birdnet", "--raw", "--min-conf", str(LEAST), "--fast"],
    "starter": ["--model", "starter"],
}


def write_joined(recordings, path, hours):
    parts = []
    for recording in recordings:
        with Reader(recording, rate_hz=RATE_HZ) as reader:
            parts.append(reader.read())
    with path.open("wb") as file:
        write_wav(file, np.resize(np.concatenate(parts), round(hours * 3600 * RATE_HZ)), rate_hz=RATE_HZ)
    return path


def seconds(command, output):
    shutil.rmtree(output, ignore_errors=True)
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def scores(output):
    with (output / "detections.csv").open(newline="") as file:
        rows = csv.DictReader(file)
        return {(r["file"], float(r["start_s"]), r["scientific_name"]): float(r["score"]) for r in rows}


def print_agreement(peer, exact, fast):
    """A score that one side lacks is under the least that was kept, so it counts as that."""
    worst = max(abs(peer.get(key, LEAST) - exact.get(key, LEAST)) for key in peer.keys() | exact.keys())
    print(f"--raw: {len(exact)} scores from {LEAST} up, at most {worst:.5f} from the peer's {len(peer)}")
    first, second = ({key for key, score in each.items() if score >= THRESHOLD} for each in (exact, fast))
    either = len(first | second)
    print(f"--fast: of {either} detections at {THRESHOLD}, {len(first & second) / either:.1%} are in both")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", required=True, help="the Python of an environment with birdnet")
    parser.add_argument("--peer-models", required=True, help="the folder with BirdNET's model and labels")
    parser.add_argument("--as-they-are", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        work, earbird = Path(name).resolve(), Path(sys.executable).with_name("earbird")
        os.environ["EARBIRD_HOME"] = str(work)
        add = [earbird, "models", "add", "birdnet", "--from", arguments.peer_models]
        subprocess.run(add, check=True, stdout=subprocess.DEVNULL)
        audio = find_recordings(arguments.folder.resolve())
        audio = audio if arguments.as_they_are else [write_joined(audio, work / "hour.wav", 1)]
        commands = {"peer": [arguments.peer_python, "-c", PEER, arguments.peer_models, work / "peer", *audio]}
        commands |= {key: [earbird, "scan", *audio, "-o", work / key, *words] for key, words in OURS.items()}
        rounds = [{k: seconds(c, work / k) for k, c in commands.items()} for _ in range(arguments.rounds)]
        for key in commands:
            times, ratio = [each[key] for each in rounds], median(each["peer"] / each[key] for each in rounds)
            print(f"{key}: {median(times):.1f} s ({min(times):.1f} to {max(times):.1f}), speed {ratio:.1f}")
        print_agreement(*(scores(work / key) for key in ("peer", "--raw", "--fast")))


if __name__ == "__main__":
    main()
