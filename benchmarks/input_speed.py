"""`earbird scan` with default settings against the `birdnet` package, on every kind of input.

Usage: python benchmarks/input_speed.py FOLDER --peer-python PYTHON --peer-models FOLDER [NAME...]

Each input is made of FOLDER's recordings. BirdNET must be installed.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from scan_speed import PEER, seconds

from earbird.audio.finding import find_recordings
from earbird.audio.reader import Reader

# The format, rate, channels, seconds a file (None for one file), and overlap.
INPUTS = {
    "short-clips": ("wav", 48_000, 1, 3, 0),
    "wav": ("wav", 48_000, 1, None, 0),
    "mp3-22": ("mp3", 22_050, 1, None, 0),
    "mp3-44-stereo": ("mp3", 44_100, 2, None, 0),
    "flac-32": ("flac", 32_000, 1, None, 0),
    "flac-96-stereo": ("flac", 96_000, 2, None, 0),
    "flac-384": ("flac", 384_000, 1, None, 0),
    "overlap": ("wav", 48_000, 1, None, 1.5),
}
_MOST_SOURCES = 100


def write_input(sources, folder, minutes, suffix, rate_hz, channels, clip_s):
    """Recordings from all over the folder, which repeat after half an hour."""
    parts, count, distinct_s = [], round(minutes * 60 * rate_hz), round(min(minutes, 30) * 60)
    sources = sources[:: max(len(sources) // _MOST_SOURCES, 1)]
    for source in sources:
        with Reader(source, rate_hz=rate_hz) as reader:
            parts.append(reader.read(0, distinct_s * rate_hz // len(sources)))
    samples = np.resize(np.concatenate(parts), distinct_s * rate_hz)
    samples = np.stack([np.roll(samples, 7 * at) for at in range(channels)], axis=1)
    folder.mkdir()
    for at in range(0, count, step := clip_s * rate_hz if clip_s else count):
        with soundfile.SoundFile(folder / f"{at}.{suffix}", "w", rate_hz, channels) as file:
            for first in range(at, min(at + step, count), rate_hz):
                file.write(samples[first % len(samples) :][:rate_hz])


def measured(command, output):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return seconds(command, output), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="*", default=INPUTS)
parser.add_argument("--peer-python", required=True)
parser.add_argument("--peer-models", required=True)
parser.add_argument("--minutes", type=float, default=15)
arguments = parser.parse_intermixed_args()

for name in arguments.names:
    *form, overlap_s = INPUTS[name]
    with tempfile.TemporaryDirectory() as work:
        card, output = Path(work, "card"), Path(work, "output")
        write_input(find_recordings(arguments.folder), card, arguments.minutes, *form)
        program = PEER.replace("top_k=100", f"top_k=100, overlap_duration_s={overlap_s}")
        peer = measured([arguments.peer_python, "-c", program, arguments.peer_models, output, card], output)
        scan = [Path(sys.executable).with_name("earbird"), "scan", card, "--model", "birdnet", "-o", output]
        own = measured([*scan, "--overlap", str(overlap_s)], output)
        print(
            f"{name}: peer {peer[0]:.1f} s, earbird {own[0]:.1f} s, {peer[0] / own[0]:.1f} times as fast",
            end="",
        )
        print(f" (processor time {peer[1]:.1f} s and {own[1]:.1f} s)", flush=True)
