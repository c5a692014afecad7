"""Sending tasks to a cluster, a bounded number at a time, and putting what comes back in order."""

import pickle
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from distributed import Client, KilledWorker, as_completed

import earbird
from earbird.analysis.cluster.tasks import Task, plan_tasks
from earbird.analysis.cluster.worker import Delivery, Order, Unseen, work
from earbird.analysis.model import Model
from earbird.analysis.running import Job, Outcome, Span
from earbird.analysis.units import CutUnit, Unit
from earbird.errors import AudioError, ClusterError, EarbirdError, UsageError
from earbird.progress import Listener

_CONNECT_S, _RECOUNT_S = 10, 2
_SENT_PER_THREAD, _HELD_PER_SENT = 2, 4


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False, name="earbird")
    except (OSError, ValueError) as error:
        raise ClusterError(f"{address}: no Dask scheduler answers there ({error})") from None


def run_on_cluster[Result](
    client: Client, files: Sequence[Span], job: Job[Result], model: Model, *, device: str, listener: Listener
) -> Generator[Outcome[Result]]:
    """Each file's units come in order, as they do from `run_here`."""
    if model.path is None:
        raise UsageError("a cluster needs a model that was loaded from a file")
    if not files:
        return
    about = model.metadata
    order = Order(f"earbird-{about.identity[:32]}-{about.gate}", model.runtime.precision, device, job)
    try:
        client.register_plugin(Delivery(order.model, model.path.read_bytes()))
    except Exception as error:  # whatever unpickling raised there
        raise ClusterError(
            f"the cluster could not take the model ({error!r}). Install this earbird on all its machines"
        ) from None
    try:
        yield from _Dispatch[Result](client, files, order, listener).outcomes()
    except (OSError, CancelledError) as error:
        raise ClusterError(f"the scheduler was lost ({error}). The same command goes on from here") from None


class _Dispatch[Result]:
    def __init__(self, client: Client, files: Sequence[Span], order: Order, listener: Listener) -> None:
        self._client, self._order, self._listener = client, order, listener
        self._threads: dict[str, int] = {}
        self._counted_at = -float(_RECOUNT_S)
        self._planned = plan_tasks(files, order.job.method, self._thread_count)
        self._again: deque[Task] = deque()
        # Dask blames every task on a worker that dies. Only one that kills workers while alone is guilty.
        self._suspects: deque[Task] = deque()
        self._alone: Task | None = None
        self._sent: dict[Any, Task] = {}
        self._finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)
        # For each file in work, the starts of its spans in order, and the outcomes of those that are back.
        self._due: dict[str, deque[int]] = defaultdict(deque)
        self._held: dict[tuple[str, int], Sequence[Outcome[Result]]] = {}
        self._ended: set[str] = set()

    def outcomes(self) -> Iterator[Outcome[Result]]:
        if not self._workers():
            self._listener.notice("The cluster has no workers yet. The work begins when one joins")
        try:
            while self._send():
                future, answer = next(self._finished)
                task = self._sent.pop(future)
                for span, outcomes in self._received(task, future.status, answer):
                    self._held[span.path, span.start] = outcomes
                    yield from self._in_order(span.path)
                future.release()
        finally:
            for future in self._sent:
                future.release()

    def _workers(self) -> dict[str, int]:
        if time.monotonic() - self._counted_at > _RECOUNT_S or not self._threads:
            self._threads, self._counted_at = self._client.nthreads(), time.monotonic()
        return self._threads

    def _thread_count(self) -> int:
        return max(sum(self._workers().values()), 1)

    def _send(self) -> bool:
        """Whether there is anything to wait for."""
        if self._suspects or (self._alone and self._sent):
            if not self._sent:
                self._alone = self._suspects.popleft()
                self._submit(self._alone)
            return True
        self._alone, most = None, _SENT_PER_THREAD * self._thread_count() + 1
        while len(self._sent) < most and (task := self._again.popleft() if self._again else self._new(most)):
            self._submit(task)
        return bool(self._sent)

    def _new(self, most: int) -> Task | None:
        if len(self._held) >= _HELD_PER_SENT * most:
            return None
        task = next((each for each in self._planned if each.spans[0][0].path not in self._ended), None)
        for span, _ in task.spans if task else ():
            self._due[span.path].append(span.start)
        return task

    def _submit(self, task: Task) -> None:
        seeing = [each for each in self._workers() if each not in task.blind] if task.blind else []
        future = self._client.submit(
            work,
            earbird.__version__,
            pickle.dumps((self._order, task.spans)),
            pure=False,
            workers=seeing or None,
            allow_other_workers=bool(seeing),
        )
        self._sent[future] = task
        self._finished.add(future)

    def _received(
        self, task: Task, status: str, answer: Any
    ) -> Iterator[tuple[Span, Sequence[Outcome[Result]]]]:
        if status == "cancelled":
            raise CancelledError("it dropped the work")
        if status == "error" and isinstance(error := answer[1], EarbirdError):
            raise error
        if status == "error" and not isinstance(answer[1], KilledWorker):
            raise ClusterError(f"a worker failed: {answer[1]!r}. Does it have the same earbird?")
        if status == "error" and task is self._alone:
            yield _failed(task.spans[0][0], "every worker that took it up has crashed")
        elif status == "error":
            self._suspects += task.singles()
        else:
            for single, own in zip(task.singles(), answer, strict=True):
                [(span, _)] = single.spans
                if not isinstance(own, Unseen):
                    yield span, own
                elif self._workers().keys() - (blind := single.blind | {own.worker}):
                    self._again.append(replace(single, blind=blind))
                else:
                    yield _failed(span, f"no worker can see it, such as {own.worker} ({own.reason})")

    def _in_order(self, path: str) -> Iterator[Outcome[Result]]:
        """Spans that were planned past a file's real end, or past an error, are dropped."""
        due = self._due[path]
        while due and (path, due[0]) in self._held:
            for outcome in self._held.pop((path, due.popleft())):
                if path not in self._ended:
                    yield outcome
                if outcome.cut.final:
                    self._ended.add(path)
        if not due:
            del self._due[path]


def _failed(span: Span, reason: str) -> tuple[Span, Sequence[Outcome[Any]]]:
    unit = Unit(span.path, span.start, span.start)
    return span, [Outcome(CutUnit(unit, error=AudioError(f"{span.path}: {reason}")))]
