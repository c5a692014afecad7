"""Running the network over units, on every core, while the next ones are decoded."""

import math
import os
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.gate import Fate, holds_no_bird, screen
from earbird.analysis.method import Method, at_model_rate
from earbird.analysis.units import CutUnit
from earbird.audio.blocks import Floats
from earbird.models.runtime import Runtime

# Decoding runs ahead by this many pieces for each worker, and by fewer above this rate. That bounds memory.
_QUEUED_PER_WORKER, _ORDINARY_HZ = 16, 128_000
_NICENESS = 5

type _Batch = tuple[list[Fate], tuple[Floats, Floats] | None]


@dataclass(frozen=True)
class ScoredUnit:
    """A unit, the fate of each piece, and the logits and embeddings of those that the network heard."""

    cut: CutUnit
    fates: NDArray[np.uint8]
    logits: Floats
    embeddings: Floats

    @property
    def scored(self) -> NDArray[np.intp]:
        """The piece of each row of `logits` and `embeddings`."""
        return np.flatnonzero(self.fates <= Fate.NO_BIRD)


def score_units(
    cuts: Iterable[CutUnit], runtime: Runtime, method: Method, *, workers: int
) -> Generator[ScoredUnit]:
    """Each unit with its logits, in order. No batch spans two units, so a unit's logits are its own."""
    pool = ThreadPoolExecutor(workers, initializer=_give_way)
    queue: deque[tuple[CutUnit, list[Future[_Batch]]]] = deque()
    queued = 0

    def finish() -> ScoredUnit:
        cut, batches = queue.popleft()
        results = [each.result() for each in batches]
        nothing = np.empty((0, len(runtime.metadata.labels)), np.float32), np.empty((0, 0), np.float32)
        outputs = [each for _, each in results if each] or [nothing]
        fates = np.array([fate for each, _ in results for fate in each], np.uint8)
        return ScoredUnit(cut, fates, *map(np.concatenate, zip(*outputs, strict=True)))

    try:
        for cut in cuts:
            # Even a short clip keeps two cores busy.
            batch = (
                runtime.batch
                if runtime.on_gpu
                else max(min(runtime.batch, math.ceil(len(cut.pieces) / 2)), 1)
            )
            parts = (slice(at, at + batch) for at in range(0, len(cut.pieces), batch))
            queue.append((cut, [pool.submit(_score, cut, part, runtime, method) for part in parts]))
            queued += _load(cut)
            while queued - _load(queue[0][0]) >= _QUEUED_PER_WORKER * workers:
                queued -= _load(queue[0][0])
                yield finish()
        while queue:
            yield finish()
    finally:
        pool.shutdown(cancel_futures=True)


def _give_way() -> None:
    """To the decoder, which all wait for if it shares a core. Only Linux has a niceness for each thread."""
    if sys.platform == "linux":
        with suppress(PermissionError):
            os.nice(_NICENESS)


def _score(cut: CutUnit, part: slice, runtime: Runtime, method: Method) -> _Batch:
    pieces = cut.pieces[part]
    fates = [cut.fate] * len(pieces)
    if method.gated and cut.surroundings:
        top_hz = min(method.top_hz, cut.rate_hz / 2)
        for at, around in enumerate(cut.surroundings[part]):
            resampled = None
            if cut.reader_hz > method.rate_hz and len(around) == len(pieces[at].values):
                pieces[at] = at_model_rate(pieces[at])
                resampled = pieces[at].values
            fates[at] = screen(around, rate_hz=cut.reader_hz, top_hz=top_hz, resampled=resampled)
    if not (heard := [at for at, fate in enumerate(fates) if fate == Fate.HEARD]):
        return fates, None
    logits, embeddings = runtime.run(np.stack([method.prepare(pieces[at]) for at in heard]))
    if method.gated:
        for at in compress(heard, holds_no_bird(logits, embeddings, runtime.metadata)):
            fates[at] = Fate.NO_BIRD
    return fates, (logits, embeddings)


def _load(cut: CutUnit) -> int:
    return len(cut.pieces) * max(cut.reader_hz // _ORDINARY_HZ, 1) + 1
