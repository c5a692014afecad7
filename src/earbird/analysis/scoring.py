"""Running the network over units, on every core, while the next ones are decoded."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from earbird.analysis.method import Method
from earbird.analysis.units import CutUnit
from earbird.audio.blocks import Floats
from earbird.cutters.pieces import Piece
from earbird.models.runtime import Runtime

# Decoding runs ahead by this many pieces for each worker, which bounds the memory in use.
_QUEUED_PER_WORKER = 16


@dataclass(frozen=True)
class ScoredUnit:
    """A unit, and the logits (pieces, classes) and embeddings (pieces, width) of its pieces."""

    cut: CutUnit
    logits: Floats
    embeddings: Floats


def score_units(
    cuts: Iterable[CutUnit], runtime: Runtime, method: Method, *, workers: int
) -> Generator[ScoredUnit]:
    """Each unit with its logits, in order. No batch spans two units, so a unit's logits are its own."""
    pool = ThreadPoolExecutor(workers)
    queue: deque[tuple[CutUnit, list[Future[tuple[Floats, Floats]]]]] = deque()
    queued = 0

    def run(pieces: Sequence[Piece]) -> tuple[Floats, Floats]:
        return runtime.run(np.stack([method.prepare(piece) for piece in pieces]))

    def finish() -> ScoredUnit:
        cut, batches = queue.popleft()
        nothing = np.empty((0, len(runtime.metadata.labels)), np.float32), np.empty((0, 0), np.float32)
        results = [each.result() for each in batches] or [nothing]
        return ScoredUnit(cut, *map(np.concatenate, zip(*results, strict=True)))

    try:
        for cut in cuts:
            # Even a short clip keeps two cores busy.
            batch = max(min(runtime.batch, math.ceil(len(cut.pieces) / 2)), 1)
            starts = range(0, len(cut.pieces), batch)
            queue.append((cut, [pool.submit(run, cut.pieces[at : at + batch]) for at in starts]))
            queued += _load(cut)
            while queued - _load(queue[0][0]) >= _QUEUED_PER_WORKER * workers:
                queued -= _load(queue[0][0])
                yield finish()
        while queue:
            yield finish()
    finally:
        pool.shutdown(cancel_futures=True)


def _load(cut: CutUnit) -> int:
    return len(cut.pieces) + 1
