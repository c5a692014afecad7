"""Running the network over units, on every core, while the next ones are decoded."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from earbird.analysis.units import CutUnit, cut_recordings
from earbird.audio.blocks import Floats
from earbird.audio.reader import Audio
from earbird.cutters.pieces import Piece
from earbird.models.runtime import Runtime
from earbird.parallel import usable_cores

# A window's activations fit the processor's cache; those of a large batch do not.
_BATCH = 1
# Decoding runs ahead by this many pieces for each core, which bounds the memory in use.
_QUEUED_PER_CORE = 32


@dataclass(frozen=True)
class ScoredUnit:
    """A unit, and the logits (pieces, classes) of its pieces."""

    cut: CutUnit
    logits: Floats


def score_recordings(recordings: Iterable[Audio], runtime: Runtime) -> Iterator[ScoredUnit]:
    """Every unit of every recording with its logits, in order."""
    cores = usable_cores()
    pool = ThreadPoolExecutor(cores)
    queue: deque[tuple[CutUnit, list[Future[Floats]]]] = deque()

    def run(pieces: Sequence[Piece]) -> Floats:
        return runtime.run(np.stack([piece.values for piece in pieces]))[0]

    def finish() -> ScoredUnit:
        cut, batches = queue.popleft()
        nothing = np.empty((0, len(runtime.metadata.labels)), np.float32)
        return ScoredUnit(cut, np.concatenate([nothing, *(batch.result() for batch in batches)]))

    try:
        for cut in cut_recordings(recordings, runtime.metadata):
            starts = range(0, len(cut.pieces), _BATCH)
            queue.append((cut, [pool.submit(run, cut.pieces[at : at + _BATCH]) for at in starts]))
            while sum(len(each.pieces) + 1 for each, _ in list(queue)[1:]) >= _QUEUED_PER_CORE * cores:
                yield finish()
        while queue:
            yield finish()
    finally:
        pool.shutdown(cancel_futures=True)
