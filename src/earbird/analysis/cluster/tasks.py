"""Dividing recordings into tasks that are long enough to send, and short enough to share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earbird.analysis.method import Method
from earbird.analysis.running import Span
from earbird.analysis.units import unit_length
from earbird.audio.decoding import open_file
from earbird.audio.finding import content_stamp
from earbird.errors import AudioError

# Smaller files are not opened, and go together up to this size.
_SMALL_BYTES, _MOST_FILES = 4_000_000, 32
_LEAST_UNITS, _MOST_UNITS = 2, 15
# A file that cannot be entered in the middle is decoded from its start for each part.
_MOST_PARTS_WITHOUT_SEEKING = 8


@dataclass(frozen=True)
class Task:
    """Spans of different files, each with its file's stamp. The workers in `blind` could not see them."""

    spans: Sequence[tuple[Span, str]]
    blind: frozenset[str] = field(default_factory=frozenset)

    def singles(self) -> list[Task]:
        return [replace(self, spans=[each]) for each in self.spans]


def plan_tasks(files: Sequence[Span], method: Method, threads: Callable[[], int]) -> Iterator[Task]:
    """Tasks get shorter as fewer files are left for each thread, so that all end together."""
    small: list[tuple[Span, str]] = []
    held = 0
    for done, file in enumerate(files):
        stamp, left = content_stamp(file.path)[0], (len(files) - done) // threads()
        if (size := int(stamp.partition(" ")[0] or 0)) > _SMALL_BYTES:
            units = min(max(left, _LEAST_UNITS), _MOST_UNITS)
            yield from (Task([(part, stamp)]) for part in _parts(file, method, units))
            continue
        small, held = [*small, (file, stamp)], held + size
        if held > _SMALL_BYTES or len(small) >= min(left // 2, _MOST_FILES):
            yield Task(small)
            small, held = [], 0
    if small:
        yield Task(small)


def _parts(file: Span, method: Method, units: int) -> Iterator[Span]:
    """The last runs to the end, wherever that is: a header may be wrong about it."""
    try:
        source = open_file(Path(file.path))
    except AudioError:
        yield file
        return
    source.close()
    length, stated = unit_length(method, source.rate_hz), round(source.stated_s * method.rate_hz)
    if not source.seeks:
        units = max(units, stated // length // _MOST_PARTS_WITHOUT_SEEKING)
    start = file.start
    while not method.needs_whole and start + (units + 1) * length < stated:
        yield Span(file.path, start, start := start + units * length)
    yield Span(file.path, start)
