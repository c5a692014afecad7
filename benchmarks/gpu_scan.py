"""`earbird scan` on a GPU and on the processor, as whole commands: their speeds, and their scores.

Usage: python benchmarks/gpu_scan.py FOLDER [--models birdnet starter]

FOLDER's recordings are joined into an hour of 16-bit WAV at 48 kHz, which is scanned under many names.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from scan_speed import LEAST, scores, seconds, write_joined

from earbird.audio.finding import find_recordings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["birdnet", "starter"])
    parser.add_argument("--gpu", default="cuda")
    parser.add_argument("--gpu-hours", type=int, default=48)
    parser.add_argument("--cpu-hours", type=int, default=4)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        hour = write_joined(find_recordings(arguments.folder.resolve()), work / "hour.wav", 1)
        files = [shutil.copy(hour, work / f"{at}.wav") for at in range(arguments.gpu_hours)]
        survey = work / "survey"
        for model in arguments.models:
            found = []
            for device, hours in ((arguments.gpu, arguments.gpu_hours), ("cpu", arguments.cpu_hours)):
                scan = [sys.executable, "-m", "earbird", "scan", "-o", survey, "--model", model]
                took = seconds([*scan, "--device", device, *files[:hours]], survey)
                print(
                    f"{model} on {device}: {hours} h in {took:.1f} s, {hours * 3600 / took:,.0f} x real time"
                )
                seconds([*scan, "--device", device, "--raw", "--min-conf", str(LEAST), hour], survey)
                found.append(scores(survey))
            gpu, cpu = found
            worst = max(abs(gpu.get(key, LEAST) - cpu.get(key, LEAST)) for key in gpu.keys() | cpu.keys())
            print(f"  {len(gpu)} scores from {LEAST} up are within {worst:.1e} of the CPU's {len(cpu)}")


if __name__ == "__main__":
    main()
