"""Running stretches of recordings through a model. A cluster's workers do just what one machine does."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from earbird.analysis.method import Method
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import CutUnit, cut_recording
from earbird.models.metadata import Metadata
from earbird.models.runtime import Runtime
from earbird.parallel import interleaved

_WORKERS_A_DECODER = 4


@dataclass(frozen=True)
class Span:
    """The units of a file that start from `start` and before `stop`, in samples at the model's rate."""

    path: str
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class Job[Result]:
    """`digest` makes of a scored unit what is kept of it."""

    method: Method
    digest: Callable[[ScoredUnit, Metadata], Result]


@dataclass(frozen=True)
class Outcome[Result]:
    """A unit without its audio, and its result unless it has an error."""

    cut: CutUnit
    result: Result | None = None


def run_here[Result](
    spans: Iterable[Span], job: Job[Result], runtime: Runtime, *, workers: int
) -> Generator[Outcome[Result]]:
    """Each file's units come in order."""
    recordings = (cut_recording(each.path, job.method, each.start, each.stop) for each in spans)
    with (
        closing(interleaved(recordings, threads=max(workers // _WORKERS_A_DECODER, 1))) as cuts,
        closing(score_units(cuts, runtime, job.method, workers=workers)) as units,
    ):
        for scored in units:
            result = None if scored.cut.error else job.digest(scored, runtime.metadata)
            yield Outcome(replace(scored.cut, pieces=[], surroundings=[]), result)
