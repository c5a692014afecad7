"""`earbird identify` against the `birdnet` package, as whole commands, in turn.

Usage: python benchmarks/identify_speed.py RECORDING... --peer-python PYTHON --peer-models FOLDER
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

# The peer at its quickest: it skips the check of its model file, which starts a process of its own.
PEER = """
import sys, birdnet
stem = sys.argv[1] + "/BirdNET_GLOBAL_6K_V2.4_"
model = birdnet.load_custom(
    "acoustic", "2.4", "tf", stem + "Model_FP32.tflite", stem + "Labels.txt",
    library="litert", check_validity=False,
)
print(model.predict(sys.argv[2:]).to_structured_array()[:5])
"""


def seconds(command):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+")
    parser.add_argument("--peer-python", required=True, help="the Python of an environment with birdnet")
    parser.add_argument("--peer-models", required=True, help="the folder with BirdNET's model and labels")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()

    commands = {
        "earbird": [Path(sys.executable).with_name("earbird"), "identify", *arguments.recordings],
        "birdnet": [arguments.peer_python, "-c", PEER, arguments.peer_models, *arguments.recordings],
    }
    # The first round only warms the caches.
    rounds = [[seconds(command) for command in commands.values()] for _ in range(1 + arguments.rounds)][1:]
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name}: median {median(times):.2f} s, from {min(times):.2f} to {max(times):.2f}")
    print(f"earbird takes {median(ours / theirs for ours, theirs in rounds):.2f} of the peer's time")


if __name__ == "__main__":
    main()
