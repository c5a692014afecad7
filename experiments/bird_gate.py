"""Fit the gate's "is it a bird" regression on BirdNET's embedding: python experiments/bird_gate.py DATA

DATA has the catalogues focal, other-birds, nips4b and no-birds. Only their train splits are read. A window
counts as a bird's if BirdNET hears its recording's species in it, so these examples are model-labelled.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

import earbird
from earbird.analysis import gate
from earbird.analysis.embedding import cached_embeddings
from earbird.audio.reader import Reader
from earbird.catalogue.reading import read_catalogue
from earbird.labels import LabelIndex
from earbird.models.pooling import logit
from earbird.priors.prior import CLEAR
from earbird.progress import QUIET

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from noises import CALLS, NOISES, call, noise

RATE, WINDOW = 48_000, 144_000
HEARD, CLAIMED = logit([0.1, 0.25])
# The share of the claims among faint mixtures that the threshold may lose, on folds that were held back.
LOST = 0.04

model, rng = earbird.load_model("birdnet"), np.random.default_rng(0)
birds, index = model.metadata.birds, LabelIndex(model.labels)


def train_split(name):
    recordings = read_catalogue([Path(sys.argv[1], name, "recordings.csv")]).recordings
    return [each for each in recordings if each.split == "train"]


def window(path, start, speed=1):
    with Reader(path, rate_hz=int(round(RATE / speed, -2))) as reader:
        samples = reader.read(start, start + WINDOW)
    return np.pad(samples, (0, WINDOW - len(samples))) / (samples.std() + 1e-9)


def hear(samples):
    logits, embeddings = model.runtime.run(np.float32(samples / (np.abs(samples).max() + 1e-9))[None])
    return logits[0], embeddings[0]


def pick(items):
    return items[rng.integers(len(items))]


def examples():
    """Each with its kind, whether it holds a bird, its group, its best bird's log-odds and its embedding."""
    songs, others = [], train_split("no-birds")
    for name in ("focal", "other-birds", "nips4b"):
        recordings = train_split(name)
        heard = cached_embeddings([each.path for each in recordings], model.runtime, QUIET)
        for recording, (_, embedded) in zip(recordings, heard, strict=True):
            own = index.find_all(recording.species)
            best = embedded.logits[:, own].max(axis=1, initial=-np.inf)
            for at in np.flatnonzero(best >= HEARD):
                yield name, True, recording.species[0], best[at], embedded.embeddings[at]
                songs.append((recording, at * WINDOW, own))
            if name == "nips4b" and own and best.max() < HEARD:
                yield name, True, recording.species[0], best.max(), embedded.embeddings[best.argmax()]
    # Every species gets the same chance of being mixed, however many recordings it has.
    species = list({song[0].species[0]: None for song in songs})
    for name in rng.choice(species, 1600):
        recording, start, own = pick([song for song in songs if song[0].species[0] == name])
        behind = noise(pick(NOISES), 3, rng) if rng.random() < 0.5 else window(pick(others).path, 0)
        logits, embedding = hear(window(recording.path, start) * 10 ** rng.uniform(-1.2, 0) + behind)
        if logits[own].max() >= HEARD:
            yield "faint", True, name, logits[own].max(), embedding
    for at in range(600):
        logits, embedding = hear(
            call(pick(CALLS), 3, rng) * 10 ** rng.uniform(-1, 0.7) + noise(pick(NOISES), 3, rng)
        )
        if logits[birds].max() >= HEARD:
            yield "synthetic", True, f"call {at}", logits[birds].max(), embedding
    for recording in others:
        # Clips that were cut from one source stay in one fold.
        group = recording.path.stem.rpartition("-")[0]
        for start in (0, WINDOW, *rng.integers(0, WINDOW, 8)):
            samples = window(
                recording.path, start, speed=2 ** rng.uniform(-0.3, 0.3) if start % WINDOW else 1
            )
            if start % WINDOW and rng.random() < 0.5:
                samples = samples + noise(pick(NOISES), 3, rng) * 10 ** rng.uniform(-2, -0.3)
            logits, embedding = hear(samples)
            yield "no-birds", False, group, logits[birds].max(), embedding
    for at in range(400):
        samples = noise(pick(NOISES), 3, rng)
        # Noise as it gets past the gate's first stage: coarsely quantised, or in a burst.
        samples = np.round(samples * rng.uniform(0.5, 20)) if rng.random() < 0.5 else samples
        samples[rng.integers(WINDOW // 30, 2 * WINDOW) :] = 0
        logits, embedding = hear(samples)
        yield "noise", False, f"noise {at}", logits[birds].max(), embedding


kinds, is_bird, groups, best, embeddings = map(np.array, zip(*examples(), strict=True))
# Each kind counts alike, but for real sounds without a bird, and above all those that BirdNET takes for one.
weights = 1000 / np.array([np.sum(kinds == kind) for kind in kinds])
weights *= np.where(kinds == "no-birds", 4, 1) * np.where(~is_bird & (best >= HEARD), 3, 1)
head = LogisticRegression(C=0.03, max_iter=500)
held_back = cross_val_predict(
    head,
    embeddings,
    is_bird,
    groups=groups,
    cv=GroupKFold(5),
    method="decision_function",
    params={"sample_weight": weights},
)
held_back[best >= CLEAR] = np.inf
threshold = np.quantile(held_back[(kinds == "faint") & (best >= CLAIMED)], LOST, method="lower")
for kind in dict.fromkeys(kinds):
    passed = held_back[(kinds == kind) & (best >= CLAIMED)] >= threshold
    print(f"{kind}: {passed.sum()} of {len(passed)} claims pass")
head.fit(embeddings, is_bird, sample_weight=weights)
np.save(gate.HEADS[model.metadata.gate], np.float32([*head.coef_[0], head.intercept_[0] - threshold]))
