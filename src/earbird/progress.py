"""How long jobs report. The library never prints; the command line listens."""

import logging


class Listener:
    """Hears how a job goes. This base ignores progress and logs notices; override what you need."""

    def advance(self, stage: str, fraction: float, detail: str = "") -> None:
        """`stage` is `fraction` done, from 0 to 1."""

    def notice(self, message: str) -> None:
        """Something that the user should know and that does not stop the job."""
        logging.getLogger("earbird").warning(message)


class _Silent(Listener):
    def notice(self, message: str) -> None:
        pass


# The second is for work whose notices have been given already, or are given by another process.
QUIET, SILENT = Listener(), _Silent()


def counted(count: int, noun: str) -> str:
    """Such as `1 class` or `2 classes`."""
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
