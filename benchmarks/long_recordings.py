"""How claims change with length, on test clips joined end to end.

Usage: python benchmarks/long_recordings.py BIRDS OTHER_BIRDS NO_BIRDS [--model M]
"""

import argparse
from pathlib import Path

import numpy as np

import earbird
from earbird.audio.arrays import Samples
from earbird.audio.reader import Reader
from earbird.catalogue.reading import read_test_catalogue


def load(catalogue, rate_hz):
    clips = []
    for recording in read_test_catalogue([catalogue]).recordings:
        with Reader(recording.path, rate_hz=rate_hz) as reader:
            clips.append((recording, reader.read()))
    return clips


def join(clips, minutes, rate_hz, rng):
    """Different clips in random order, until they last that long."""
    chosen = []
    for at in rng.permutation(len(clips)):
        if sum(len(samples) for _, samples in chosen) < 60 * minutes * rate_hz:
            chosen.append(clips[at])
    return chosen


def claims(model, trials):
    rate_hz = model.metadata.rate_hz
    for trial in trials:
        [result] = model.identify_all([Samples(np.concatenate([samples for _, samples in trial]), rate_hz)])
        there = {name for recording, _ in trial for name in recording.species}
        allowed = there.union(*(recording.background for recording, _ in trial))
        claimed = {species.scientific_name for species in result.detected}
        yield bool(claimed & there), bool(claimed - allowed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", nargs=3, type=Path)
    parser.add_argument("--model")
    parser.add_argument("--trials", type=int, default=60)
    arguments = parser.parse_args()

    model, rng = earbird.load_model(arguments.model), np.random.default_rng(0)
    rate_hz = model.metadata.rate_hz
    birds, others, empty = (load(catalogue, rate_hz) for catalogue in arguments.catalogues)
    birds = [birds[at] for at in rng.permutation(len(birds))[: arguments.trials]]
    print("minutes  false claims: other birds, no birds;  claimed: one bird and that much without birds")
    for minutes in (0, 0.5, 1, 2, 5):
        shares = []
        for clips in (others, empty):
            joined = [join(clips, minutes, rate_hz, rng) for _ in range(arguments.trials)]
            trials = joined if minutes else [[clip] for clip in clips]
            shares.append(np.mean([false for _, false in claims(model, trials)]))
        trials = [[bird, *join(empty, minutes, rate_hz, rng)] for bird in birds]
        shares.append(np.mean([true for true, _ in claims(model, trials)]))
        print(f"{minutes or 'one clip':>8}", *(f"{share:6.1%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
