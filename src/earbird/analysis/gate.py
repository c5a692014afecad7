"""The noise gate: which pieces the network need not hear, and in which it heard no bird."""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from earbird.analysis.structure import has_structure
from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Flags
from earbird.models.metadata import BIRDNET_GATE, Metadata
from earbird.models.pooling import logit
from earbird.priors.prior import CLEAR

# 80 dB under full scale is three steps of 16 bits. A working microphone hisses more than that.
_DEAD_DEVIATION = 1e-4
# experiments/bird_gate.py fits these.
HEADS = {BIRDNET_GATE: Path(__file__).with_name("birdnet-gate.npy")}
_STRETCH_S = 3
# Where the gate hears no bird, a bird's score counts up to this: enough to rank, and too little to claim.
DOUBTED = float(logit(0.05))


class Fate(IntEnum):
    """What became of a piece. Surveys store these numbers. The network runs on the first two."""

    HEARD = 0
    NO_BIRD = 1
    NOISE = 2
    DEAD = 3


def screen(samples: Floats, *, rate_hz: int, top_hz: float, resampled: Floats | None = None) -> Fate:
    """The fate of a window, as far as it shows before the network runs.

    If it is at hand `resampled` to a lower rate, that is quicker to search.
    """
    if _is_flat(samples):
        return Fate.DEAD
    searched = samples if resampled is None else resampled
    if has_structure(searched, rate_hz=round(rate_hz * len(searched) / len(samples)), top_hz=top_hz):
        return Fate.HEARD
    return Fate.DEAD if samples.std() < _DEAD_DEVIATION else Fate.NOISE


def screen_whole(samples: Floats, *, rate_hz: int, top_hz: float) -> Fate:
    """The fate of all pieces that a paper's cutter picks from these samples."""
    worst = Fate.DEAD
    for stretch in np.array_split(samples, max(len(samples) // (_STRETCH_S * rate_hz), 1)):
        if (worst := min(worst, screen(stretch, rate_hz=rate_hz, top_hz=top_hz))) == Fate.HEARD:
            break
    return worst


def _is_flat(values: Floats) -> bool:
    """A few values settle it for nearly all sound."""
    return not values.size or not (np.ptp(values[:64]) or np.ptp(values))


def holds_no_bird(logits: Floats, embeddings: Floats, model: Metadata) -> Flags:
    """For each piece, by the logistic regression that fits the model, if any does. A clear call passes."""
    if model.gate not in HEADS:
        return np.zeros(len(embeddings), bool)
    weights = _weights(model.gate)
    unclear = logits.max(axis=1, where=model.birds, initial=-np.inf) < CLEAR
    return np.asarray(unclear & (embeddings @ weights[:-1] + weights[-1] < 0))


@cache
def _weights(head: str) -> Floats:
    weights: Floats = np.load(HEADS[head])
    return weights
