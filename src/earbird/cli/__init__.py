"""The command line: the only part of earbird that prints.

It is built on argparse because start-up is most of the time that a short clip takes, and Typer and
Cyclopts each add a fifth to a half to it. Each command imports what it runs only when it is run.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from glob import glob
from typing import NoReturn

import earbird
from earbird.cli import (
    data,
    embed,
    evaluate,
    identify,
    importing,
    models,
    predict,
    review,
    search,
    separate,
    serve,
    species,
    survey,
    thresholds,
    train,
)
from earbird.cli.output import complain
from earbird.errors import EarbirdError, MissingExtraError, UsageError
from earbird.memory import keep_some_memory


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without the usage, whose many lines would bury the cause."""
        complain(f"error: {message}")
        self.exit(2, f"`{self.prog} --help` lists the options.\n")


def main() -> None:
    # Nothing here needs a threaded BLAS, and starting its threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A file name that the terminal cannot show must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = _parse(_with_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:])
    keep_some_memory()
    try:
        status = arguments.run(arguments)
        sys.stdout.flush()
    except EarbirdError as error:
        complain(f"error: {error}")
        status = 2 if isinstance(error, UsageError | MissingExtraError) else 1
    except BrokenPipeError:
        # The reader has all that it wants, as `head` does. Python must not flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        complain(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        status = 1
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


def _with_wildcards(words: list[str]) -> list[str]:
    """Windows' shells leave `*.wav` to the program. Brackets are no pattern: recorders put them in names."""
    expanded = []
    for word in words:
        found = glob(word.replace("[", "[[]")) if {"*", "?"} & set(word) else []  # noqa: PTH207 - any root
        expanded += sorted(found) or [word]
    return expanded


def _parse(words: list[str]) -> Namespace:
    parser = _Parser(
        prog="earbird", description="Name birds from their sound.", allow_abbrev=False, suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=f"earbird {earbird.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (
        identify,
        survey,
        serve,
        importing,
        review,
        thresholds,
        search,
        species,
        train,
        evaluate,
        predict,
        embed,
        separate,
        data,
        models,
    ):
        command.add_to(commands)
    if not words:
        parser.exit(2, parser.format_help())
    arguments, left_over = parser.parse_known_args(words)
    if left_over:
        # Only a command's own parser can take files on both sides of an option.
        arguments = arguments.parser.parse_intermixed_args(words[arguments.parser.prog.count(" ") :])
    return arguments
