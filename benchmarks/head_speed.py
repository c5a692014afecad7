"""`earbird train --base` as a whole command, with an empty cache and then again.

Usage: python benchmarks/head_speed.py DATA... [--base birdnet]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from earbird.models.installed import find_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--base", default="birdnet")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        options = ["--base", find_model(arguments.base), "-o", f"{home}/run"]
        command = [sys.executable, "-m", "earbird", "train", *arguments.data, *options]
        for name in ("empty cache", "again"):
            started, before = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(command, check=True, capture_output=True, env=os.environ | {"EARBIRD_HOME": home})
            print(
                f"{name}: {time.perf_counter() - started:.1f} s, {sum(os.times()[2:4]) - before:.1f} s of CPU"
            )


if __name__ == "__main__":
    main()
