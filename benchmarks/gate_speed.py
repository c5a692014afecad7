"""What the gate costs on a busy soundscape and saves on a quiet night: python benchmarks/gate_speed.py FOLDER

The busy hour is FOLDER's recordings, joined. The night is an hour of pink noise with one of their minutes in
every ten. Both are scanned with the installed BirdNET, as whole commands and in turn. Last, `search` is timed
on 100 hours of embeddings.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from scan_speed import RATE_HZ, seconds, write_joined

from earbird.audio.finding import find_recordings
from earbird.audio.reader import Reader
from earbird.audio.writing import write_wav
from earbird.survey.store import open_store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from noises import noise

EARBIRD, MINUTE = Path(sys.executable).with_name("earbird"), 60 * RATE_HZ

with tempfile.TemporaryDirectory() as name:
    work, rng = Path(name), np.random.default_rng(0)
    busy, survey = write_joined(find_recordings(Path(sys.argv[1])), work / "busy.wav", 1), work / "survey"
    with Reader(busy, rate_hz=RATE_HZ) as reader, (work / "night.wav").open("wb") as file:
        minutes = (
            0.01 * noise("pink", 60, rng) if at % 10 else reader.read(at * MINUTE, (at + 1) * MINUTE)
            for at in range(60)
        )
        write_wav(file, np.concatenate(list(minutes), dtype=np.float32), rate_hz=RATE_HZ)
    for path in (busy, work / "night.wav"):
        scan = [EARBIRD, "scan", path, "--model", "birdnet", "-o", survey]
        rounds = [(seconds([*scan, "--raw"], survey), seconds(scan, survey)) for _ in range(3)]
        raw, gated = map(median, zip(*rounds, strict=True))
        ratio = median(b / a for a, b in rounds)
        print(f"{path.stem}: --raw {raw:.1f} s, default {gated:.1f} s, ratio {ratio:.2f}")

    seconds([EARBIRD, "scan", busy, "--model", "birdnet", "-o", survey, "--embeddings"], survey)
    with open_store(survey) as store:
        [first] = store.files()
        units = list(store.whole_units(first))
        for number in range(2, 101):
            for unit in units:
                store.add_unit(replace(first, id=number, path=f"{first.path}.{number}"), unit)
        store.commit()
    times = [seconds([EARBIRD, "search", survey, busy, "--start", "30"], work / "none") for _ in range(5)]
    print(f"search in 100 h: {median(times):.2f} s")
