"""Text for people: tables on standard output, messages and progress on standard error."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from earbird.progress import Listener

if TYPE_CHECKING:
    from rich.progress import Progress

    from earbird.evaluation.bootstrap import Estimate, Spread

_QUIET_S = 1.0
_LOG_EVERY_S = 30.0


def plain(text: str) -> str:
    """The text without control characters, so that a name cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def complain(message: str) -> None:
    print(plain(message), file=sys.stderr)


def print_columns(rows: Iterable[Sequence[str]], *, indent: str = "") -> None:
    from rich.cells import cell_len, set_cell_size

    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print((indent + "  ".join(map(set_cell_size, row, widths, strict=True))).rstrip())


def print_figures(figures: Mapping[str, Estimate]) -> None:
    from earbird.evaluation.figures import TITLES

    rows = (
        (TITLES[name], f"{each.value:.3f}", f"{each.low:.3f} to {each.high:.3f}", str(each.recordings))
        for name, each in figures.items()
    )
    print_columns([("", "Value", "95% interval", "Recordings"), *rows], indent="  ")


def print_spread(name: str, figures: Mapping[str, Spread]) -> None:
    from earbird.evaluation.figures import TITLES

    print(f"{plain(name)}, mean and standard deviation over its seeds:")
    rows = ((TITLES[key], f"{each.mean:.3f} +/- {each.deviation:.3f}") for key, each in figures.items())
    print_columns(rows, indent="  ")


class Display(Listener):
    """A progress bar on a terminal, and a line now and then in a log. A short job shows neither."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._stage = ""
        self._shown_at = time.monotonic()

    def advance(self, stage: str, fraction: float, detail: str = "") -> None:
        waited_s = time.monotonic() - self._shown_at
        if not sys.stderr.isatty():
            if waited_s >= _LOG_EVERY_S:
                complain(f"{stage} {fraction:.0%} {detail}")
                self._shown_at = time.monotonic()
        elif self._bar or waited_s >= _QUIET_S:
            self._bar = self._bar or _start_bar()
            [task] = self._bar.task_ids
            if stage != self._stage:
                self._bar.reset(task, description=stage, completed=round(1e6 * fraction), detail=detail)
                self._stage = stage
            self._bar.update(task, completed=1e6 * fraction, detail=detail)

    def notice(self, message: str) -> None:
        complain(message)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def display() -> Iterator[Display]:
    shown = Display()
    try:
        yield shown
    finally:
        shown.close()


def _start_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    bar = Progress(
        "{task.description}",
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        "{task.fields[detail]}",
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        refresh_per_second=2,
        # Results pass above the bar if they share its terminal, and are left alone if they do not.
        redirect_stdout=sys.stdout.isatty(),
    )
    bar.add_task("", total=1e6, detail="")
    bar.start()
    return bar
