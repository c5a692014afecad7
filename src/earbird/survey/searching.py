"""Finding the sounds in a survey that are most like an example."""

import datetime as dt
import heapq
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbird.analysis.embedding import finite
from earbird.analysis.gate import Fate
from earbird.analysis.method import Method
from earbird.analysis.model import Model
from earbird.analysis.whereabouts import Whereabouts
from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.cutters.pieces import Piece
from earbird.cutters.windows import Windows
from earbird.errors import AudioError, UsageError
from earbird.progress import QUIET
from earbird.storage import StrPath
from earbird.survey.places import with_circumstances
from earbird.survey.sources import check_embeddings, find_own_model
from earbird.survey.store import open_store

_LONGEST_EXAMPLE_S = 120


@dataclass(frozen=True)
class Match:
    """`similarity` is the cosine between the embeddings, 1 for the same sound."""

    file: str
    start_s: float
    end_s: float
    time: str | None
    similarity: float


def search(
    folder: StrPath,
    example: StrPath,
    *,
    start_s: float | None = None,
    top: int = 20,
    model: Model | None = None,
) -> list[Match]:
    """The windows most like the one at `start_s` in the example, or else like its loudest. The best first."""
    if top < 1 or not 0 <= (start_s or 0) < np.inf:
        raise UsageError("top must be 1 or more, and the example's start 0 s or later")
    with open_store(Path(folder)) as store:
        check_embeddings(Path(folder), store, model)
        direction = _direction(example, start_s, model or find_own_model(Path(folder), store, heads=True))
        best = heapq.nlargest(
            top,
            (
                (each.max(), *key, each)
                for key, packed in store.embeddings()
                for each in [packed.cosines(direction)]
            ),
        )
        found = sorted(
            (-float(each), file, start, row) for _, file, start, own in best for row, each in enumerate(own)
        )
        rate_hz, matches = store.settings().rate_hz, []
        files = {each[0].id: each for each in with_circumstances(store, store.files(), Whereabouts(QUIET))}
        for similarity, number, start, row in found[:top]:
            (file, known), unit = files[number], store.unit(number, start)
            begin_s, end_s = (at / rate_hz for at in unit.pieces[unit.fates <= Fate.NO_BIRD][row].tolist())
            time = (known.start + dt.timedelta(seconds=begin_s)).isoformat() if known.start else None
            matches.append(Match(file.path, begin_s, end_s, time, min(round(-similarity, 4), 1.0)))
    return matches


def _direction(example: StrPath, start_s: float | None, model: Model) -> Floats:
    method = Method.of(model.metadata)
    with Reader(example, rate_hz=None if method.resamples_windows else method.rate_hz) as reader:
        first = round((start_s or 0) * reader.rate_hz)
        samples = reader.read(first, first + _LONGEST_EXAMPLE_S * reader.rate_hz)
    if not samples.any():
        raise AudioError(f"{example}: it holds no sound from {start_s or 0:g} s on")
    if isinstance(windows := method.cutter, Windows):
        length = round(windows.length * reader.rate_hz / method.rate_hz)
        at = _loudest(samples, length) if start_s is None else 0
        part = samples[at : at + length]
        pieces = [
            Piece(part, ((0, min(max(round(len(part) * windows.length / length), 1), windows.length)),))
        ]
    elif not (pieces := windows.cut(samples)):
        raise AudioError(f"{example}: the model finds no piece in it")
    [embedding] = finite(model.runtime.run(method.prepare(pieces[0])[None])[1])
    return np.asarray(embedding / max(np.linalg.norm(embedding), 1e-30), np.float32)


def _loudest(samples: Floats, length: int) -> int:
    """The start of a window with the sound in its middle. Differences leave out most of wind and traffic."""
    if len(samples) <= length + 1:
        return 0
    step = max(length // 16, 1)
    energies = np.add.reduceat(np.square(np.diff(samples)), range(0, len(samples) - 1, step))
    return min(
        int(np.convolve(energies, np.hanning(18)[1:-1], "valid").argmax()) * step, len(samples) - length
    )
