"""Time and peak memory of each command on a made-up corpus of BirdCLEF 2016's shape.

Usage: python benchmarks/birdclef_scale.py FOLDER [--share 0.1]

In full it has 999 classes and 24,607 recordings, one of 45 minutes and the rest of 1 to 4 s. A share of it
keeps all the classes. The corpus, the runs and report.html stay in FOLDER.
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

from earbird.audio.writing import write_wav

CLASSES, RECORDINGS, LONGEST_S, RATE_HZ = 999, 24_607, 45 * 60, 44_100
RECORD = """<Audio><MediaId>{number}</MediaId><FileName>{name}.wav</FileName><ClassId>c{species}</ClassId>
<Date>2010-{month:02}-15</Date><Latitude>{lat:.3f}</Latitude><Longitude>{lon:.3f}</Longitude>
<Elevation>{metres:.0f}</Elevation><Author>Recordist {recordist}</Author>
<Genus>{genus}</Genus><Species>{epithet}</Species></Audio>"""
SYLLABLES = ["".join(each) for each in product("bcdlmnprst", "aeiou")]
# The first takes free crops. The second takes Martinsson's signal segments, and adds his noise segments.
RECIPES = {
    "default": "[network]\npretrained = false\n[validation]\nshare = 0.1\n",
    "cuberun-mfcc": 'base = "cuberun-mfcc"\n',
}
SCHEDULE = "[schedule]\nepochs = 1e-6\nleast_steps = {steps}\n"
# The first thing that `train` does. It fills the cache.
PREPARE = """
import sys
from pathlib import Path
from earbird.progress import QUIET
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe_files import load_recipe
prepare_corpus([Path("all.csv")], [], load_recipe(sys.argv[1]), QUIET)
"""


def song(species, seconds, rng):
    """Each species has its own pitch, sweep and tempo."""
    t = np.arange(RATE_HZ, dtype=np.float32) / RATE_HZ
    phase = (t * (2 + species % 9) + rng.random()) % 1
    hertz = 1500 * 1.15 ** (species // 9 % 11) * (1 + (species // 99 - 5) * 0.08 * phase)
    second = (0.3 * np.sin(2 * np.pi * hertz.cumsum() / RATE_HZ) * (phase < 0.3)).astype(np.float32)
    length = round(seconds * RATE_HZ)
    return np.resize(second, length) + 0.01 * rng.standard_normal(length, np.float32)


def generate(folder, share):
    rng, count = np.random.default_rng(0), round(RECORDINGS * share)
    tail = 1 / np.arange(20, 20 + CLASSES)
    classes = [*range(CLASSES), *rng.choice(CLASSES, count - CLASSES, p=tail / tail.sum())]
    for name in ("wav", "xml"):
        (folder / name).mkdir(parents=True)
    for number, species in enumerate(classes):
        name = f"LIFECLEF2016_BIRD_RN{number}"
        with (folder / "wav" / f"{name}.wav").open("wb") as file:
            seconds = rng.uniform(1, 4) if number else LONGEST_S * share
            write_wav(file, song(species, seconds, rng), rate_hz=RATE_HZ)
        facts = {
            "genus": f"Avi{SYLLABLES[species // 50]}".title(),
            "epithet": f"fic{SYLLABLES[species % 50]}ta",
            "month": rng.integers(1, 13),
            "lat": rng.uniform(-25, 10),
            "lon": rng.uniform(-80, -40),
            "metres": 3 * species + rng.uniform(0, 500),
            "recordist": rng.integers(count // 20),
        }
        (folder / "xml" / f"{name}.xml").write_text(
            RECORD.format(number=number, name=name, species=species, **facts)
        )


def measure(title, *words):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(
        f"{title}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {usage.ru_maxrss / 1e6 * 1.024:.2f} GB", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--steps", type=int, default=200, help="of the whole corpus")
    parser.add_argument("--generate-only", action="store_true")
    arguments = parser.parse_args()

    if arguments.generate_only:
        return generate(arguments.folder / "corpus", arguments.share)
    # In a process of its own, since a command's peak memory starts from that of its parent.
    subprocess.run([sys.executable, *sys.argv, "--generate-only"], check=True)
    os.chdir(arguments.folder)
    os.environ["EARBIRD_HOME"] = str(Path("home").resolve())
    earbird = ("-m", "earbird")
    measure("import", *earbird, "data", "import", "corpus", "-o", "all.csv")
    for name, text in RECIPES.items():
        Path(f"{name}.toml").write_text(
            text + SCHEDULE.format(steps=round(arguments.steps * arguments.share))
        )
        measure(f"prepare {name}", "-c", PREPARE, f"{name}.toml")
        measure(f"train {name}", *earbird, "train", "all.csv", "--recipe", f"{name}.toml", "-o", name)
    measure(
        "evaluate with report",
        *earbird,
        "evaluate",
        "all.csv",
        "--model",
        "default",
        "--report",
        "report.html",
    )


if __name__ == "__main__":
    main()
