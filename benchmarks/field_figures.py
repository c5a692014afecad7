"""What the noise gate removes and keeps, and what the prior adds: python benchmarks/field_figures.py DATA

DATA has the catalogues focal, no-birds, nips4b and soundscapes. Only test splits are read.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import earbird
from earbird.analysis.gate import Fate
from earbird.analysis.method import Method
from earbird.analysis.scoring import score_units
from earbird.analysis.units import cut_recording
from earbird.audio.arrays import Samples
from earbird.catalogue.reading import read_test_catalogue
from earbird.labels import LabelIndex
from earbird.models.pooling import logit

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from noises import CALLS, NOISES, call, noise

RATE, CLAIMED = 48_000, logit(0.25)
data, model, rng = Path(sys.argv[1]), earbird.load_model("birdnet"), np.random.default_rng(1)
index, birds = LabelIndex(model.labels), model.metadata.birds


def windows(audio):
    """Each window's span in seconds, the model's own logits, and whether the gate passes it."""
    plain = Method.of(model.metadata)
    cuts = list(cut_recording(audio, plain))
    both = (score_units(cuts, model.runtime, each, workers=2) for each in (plain, replace(plain, gated=True)))
    for raw, gated in zip(*both, strict=True):
        spans = [np.divide(piece.intervals[0], RATE) for piece in raw.cut.pieces]
        yield from zip(spans, raw.logits, gated.fates == Fate.HEARD, strict=True)


def claims(recordings, **options):
    results = model.identify_all(recordings, top=1, **options)
    return [{each.kind for each in result.detected} for result in results]


def is_true(recording, start_s, end_s, name):
    notes = (
        n for n in recording.annotations if not n.span_s or (n.span_s[0] < end_s and n.span_s[1] > start_s)
    )
    return index.find(name) in index.find_all([each for note in notes for each in note.species])


def in_sixteen_bits(samples, decibels):
    return Samples(np.round(samples * 10 ** (decibels / 20) * 32768).clip(-32768, 32767) / 32768, RATE)


steady = [in_sixteen_bits(noise(kind, 31, rng), level) for kind in NOISES for level in range(-90, 0, 10)]
quiet = [each.path for each in read_test_catalogue([data / "no-birds/recordings.csv"]).recordings]
for raw in (True, False):
    in_noise, in_clips = (
        sum(map(bool, claims(steady, raw=raw))),
        sum("bird" in each for each in claims(quiet, raw=raw)),
    )
    print(f"raw={raw}: a species in {in_noise}/{len(steady)} noises, a bird in {in_clips}/{len(quiet)} clips")

for name in ("nips4b/recordings.csv", "soundscapes/windows.csv"):
    recordings, true = {str(each.path): each for each in read_test_catalogue([data / name]).recordings}, []
    for raw in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            rows = earbird.scan(
                recordings, folder, model, raw=raw, min_conf=0.25 if raw else 0.01
            ).detections()
        # Context takes at most 0.7 from these log-odds, so a score under 0.1 is the gate's doing.
        columns = (rows[key][rows["score"] >= 0.1] for key in ("file", "start_s", "end_s", "scientific_name"))
        true.append({row for row in zip(*columns, strict=True) if is_true(recordings[row[0]], *row[1:])})
    print(f"{name}: {len(true[0] & true[1])} of {len(true[0])} true detections kept")

for kind in CALLS:
    kept = Counter()
    for behind in NOISES * 4:
        sound, background = call(kind, 3, rng), noise(behind, 3, rng)
        # The last window is the noise alone: what BirdNET names there is no credit to the call.
        mixed = np.concatenate([background + sound * gain for gain in (3, 1, 0.5, 0.25, 0.12, 0.06, 0.03, 0)])
        *heard, (_, alone, _) = windows(Samples(0.02 * mixed, RATE))
        for _, logits, passed in heard:
            kept[passed] += (birds & (logits >= CLAIMED) & (alone < CLAIMED - 2)).any()
    print(f"{kind}: {kept[True]} of {kept.total()} windows with a claim kept")


def ranks(system, recordings, **options):
    results = system.identify_all([each.path for each in recordings], **options)
    for recording, result in zip(recordings, results, strict=True):
        [true] = (each.score for each in result.species if each.scientific_name == recording.species[0])
        yield sum(each.score >= true for each in result.species)


focal = data / "focal/recordings.csv"
for system in (model, earbird.load_model("starter")):
    known, tested = {label.id for label in system.labels}, read_test_catalogue([focal]).recordings
    placed = [each for each in tested if each.circumstances.lat is not None and each.species[0] in known]
    raw, plain, weighed = (
        np.array([*ranks(system, placed, **each)]) for each in ({"raw": True}, {}, {"sites": focal})
    )
    maps = ", ".join(f"{np.mean(1 / each):.3f}" for each in (raw, plain, weighed))
    print(f"{system.name}, {len(placed)} recordings. MAP raw, without and with a place: {maps}")
    print(f"First by audio and below fifth with a place: {np.sum((raw == 1) & (weighed > 5))}")
