"""The command line: the only part of earbird that prints."""

import os
import sys


def main() -> None:
    # Nothing here needs a threaded BLAS, and starting its threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from earbird.cli.app import app
    from earbird.cli.output import complain
    from earbird.errors import EarbirdError, MissingExtraError, UsageError

    # A file name that the terminal cannot show must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="earbird")
    except EarbirdError as error:
        complain(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError | MissingExtraError) else 1)
    except OSError as error:
        complain(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
