"""Median clipping against a plain librosa and scikit-image version: the masks, and the time.

Usage: python benchmarks/separation_speed.py RECORDING...
"""

import argparse
import sys
import time
from pathlib import Path

from earbird.audio.reader import Reader
from earbird.cutters.median_clipping import Clipping

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from references import as_mask, signal_and_noise


def separate(samples):
    clipping = Clipping(samples)
    return [as_mask(runs, len(samples)) for runs in (clipping.signal(), clipping.noise())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+")
    recordings = parser.parse_args().recordings

    seconds, audio_s, differing = dict.fromkeys([separate, signal_and_noise], 0), 0, 0
    for number, path in enumerate([recordings[0], *recordings]):  # the first only warms up
        with Reader(path, rate_hz=22_050) as reader:
            samples, masks = reader.read_whole(), []
        for method in seconds:
            started = time.perf_counter()
            masks.append(method(samples))
            seconds[method] += (time.perf_counter() - started) * bool(number)
        audio_s += len(samples) / 22_050 * bool(number)
        differing += bool(number) and any((ours != theirs).any() for ours, theirs in zip(*masks, strict=True))
    ours_s, theirs_s = seconds.values()
    print(f"{len(recordings)} recordings, {audio_s / 60:.0f} min; the masks differ in {differing}")
    print(f"earbird {ours_s:.2f} s, reference {theirs_s:.2f} s: {theirs_s / ours_s:.1f} times as fast")


if __name__ == "__main__":
    main()
