"""Ending well when a job queue sends SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOADER_GRACE_S = 120


@contextmanager
def deferred_termination() -> Iterator[threading.Event]:
    """SIGTERM only sets the event, and takes its usual course when the block is left."""
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return
    usual = signal.signal(signal.SIGTERM, lambda *_: asked.set())
    try:
        yield asked
    finally:
        signal.signal(signal.SIGTERM, usual)
    if asked.is_set():
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM)  # the caller's own handler let it pass


def outlast_termination(_worker: int) -> None:
    """For a loading process. A queue signals it too, and its death would end the training unsaved."""
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(_LOADER_GRACE_S))
