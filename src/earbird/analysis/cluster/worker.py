"""What runs on a cluster's workers."""

import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

import earbird
from earbird.analysis.running import Job, Span, run_here
from earbird.audio.finding import content_stamp
from earbird.errors import ClusterError
from earbird.models.bfloat16 import open_fast
from earbird.models.runtime import Runtime
from earbird.progress import QUIET

_loading = threading.Lock()


class Delivery(WorkerPlugin):
    """The scheduler hands this to each worker once, also to one that joins later."""

    idempotent = True

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content
        self.runtimes: dict[tuple[str, str], Runtime] = {}


@dataclass(frozen=True)
class Order:
    """All that one client's tasks share."""

    model: str
    precision: str
    device: str
    job: Job[Any]


@dataclass(frozen=True)
class Unseen:
    """A worker cannot see the recording that the client does."""

    worker: str
    reason: str


def work(version: str, content: bytes) -> list[Any]:
    """For each span, its outcomes or why it is unseen.

    Every release keeps this function's name and arguments, so that it can tell another's client why not.
    """
    address = get_worker().address
    if version != earbird.__version__:
        raise ClusterError(
            f"the worker at {address} has earbird {earbird.__version__}, and this is {version}. "
            "Install the same on all, and repeat the command"
        )
    order: Order
    spans: Sequence[tuple[Span, str]]
    order, spans = pickle.loads(content)
    runtime, unseen = _runtime(order, address), {}
    for span, stamp in spans:
        if (own := content_stamp(span.path))[0] != stamp:
            unseen[span.path] = Unseen(address, own[1] or "it has another file of that name")
    outcomes: dict[str, list[Any]] = {span.path: [] for span, _ in spans}
    for outcome in run_here(
        (span for span, _ in spans if span.path not in unseen), order.job, runtime, workers=1
    ):
        outcomes[str(outcome.cut.unit.audio)].append(outcome)
    return [unseen.get(path, own) for path, own in outcomes.items()]


def _runtime(order: Order, address: str) -> Runtime:
    worker, key = get_worker(), (order.precision, order.device)
    delivery = worker.plugins[order.model]
    assert isinstance(delivery, Delivery)
    with _loading:
        if key not in delivery.runtimes:
            if not (path := Path(worker.local_directory, f"{order.model}.onnx")).exists():
                path.write_bytes(delivery.content)
                delivery.content = b""
            exact = order.precision == Runtime.precision
            delivery.runtimes[key] = (
                Runtime.open(path, order.device) if exact else open_fast(path, QUIET, "cpu")
            )
    if delivery.runtimes[key].precision != order.precision:
        raise ClusterError(
            f"the worker at {address} cannot compute in {order.precision}. Scan without --fast"
        )
    return delivery.runtimes[key]
