"""Ending well on Ctrl-C, and when a job queue sends SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOADER_GRACE_S = 120


@contextmanager
def deferred_termination() -> Iterator[threading.Event]:
    """Either signal only sets the event, and takes its usual course when the block is left.

    A second Ctrl-C does not wait.
    """
    asked, received = threading.Event(), list[int]()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def defer(number: int, _frame: object) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt
        received.append(number)
        asked.set()

    # A shell has its background jobs ignore Ctrl-C.
    heeded = [each for each in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(each) != signal.SIG_IGN]
    usual = {number: signal.signal(number, defer) for number in heeded}
    try:
        yield asked
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if asked.is_set():
        signal.raise_signal(ending := received[0] if received else signal.SIGTERM)
        raise SystemExit(128 + ending)  # the caller's own handler let it pass


def outlast_termination(_worker: int) -> None:
    """For a loading process. It gets the signals too, and its death would end the training unsaved."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(_LOADER_GRACE_S))
