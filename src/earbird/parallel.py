"""Working on many files on every core."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from earbird.errors import AudioError

_QUEUED_PER_CORE = 16


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def each_recording[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result | AudioError]:
    """The result for each item, in order, or the error of a recording that could not be read."""
    pool = ThreadPoolExecutor(usable_cores())
    jobs = (pool.submit(work, item) for item in items)
    try:
        queue: deque[Future[Result]] = deque(islice(jobs, _QUEUED_PER_CORE * usable_cores()))
        while queue:
            queue.extend(islice(jobs, 1))
            try:
                yield queue.popleft().result()
            except AudioError as error:
                yield error
    finally:
        pool.shutdown(cancel_futures=True)


def interleaved[Item](streams: Iterator[Iterator[Item]], *, threads: int) -> Generator[Item]:
    """The items of all streams as they come, each stream's in its own order. `threads` are read at a time."""
    if threads == 1:
        for stream in streams:
            yield from stream
        return
    with ThreadPoolExecutor(threads) as pool:
        reading = {pool.submit(list, islice(each, 1)): each for each in islice(streams, threads)}
        while reading:
            for step in wait(reading, return_when=FIRST_COMPLETED).done:
                stream, items = reading.pop(step), step.result()
                for each in [stream] if items else islice(streams, 1):
                    reading[pool.submit(list, islice(each, 1))] = each
                yield from items
