"""Scores for each 5 s of a soundscape, as BirdCLEF and Kaggle ask for them."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from earbird.analysis.model import Model
from earbird.audio.arrays import Samples
from earbird.audio.channels import Channel, chosen_channel
from earbird.audio.reader import Reader
from earbird.errors import AudioError
from earbird.models.pooling import Doubles
from earbird.progress import Listener
from earbird.storage import StrPath

INTERVAL_S = 5
_INTERVALS_AT_ONCE = 24
# Resampling and lossy formats leave a few samples after a recording of whole intervals.
_LEAST_S = 0.1


def score_intervals(model: Model, path: StrPath, listener: Listener, *, raw: bool = False) -> Doubles:
    """Scores (intervals, classes). Each interval is scored as if it were a recording of its own."""
    parts = _read(path, model, listener, chosen_channel(None, raw=raw))
    rows = [tally.scores() for part in parts for tally in model.tally_all(part, raw=raw)]
    if not rows:
        raise AudioError(f"{path}: it holds no audio")
    return np.array(rows)


def _read(path: StrPath, model: Model, listener: Listener, channel: Channel) -> Iterator[list[Samples]]:
    rate_hz = model.metadata.rate_hz
    length = INTERVAL_S * rate_hz
    with Reader(path, rate_hz=rate_hz, channel=channel) as reader:
        for start in count(0, _INTERVALS_AT_ONCE * length):
            samples = reader.read(start, start + _INTERVALS_AT_ONCE * length)
            parts = np.split(samples, range(length, len(samples), length))
            least = _LEAST_S * rate_hz if start or len(parts) > 1 else 1
            yield [Samples(part, rate_hz) for part in parts if len(part) >= least]
            if len(samples) < _INTERVALS_AT_ONCE * length:
                break
        if reader.damage:
            listener.notice(f"{path}: {reader.damage}")
