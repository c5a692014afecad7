"""What the commands' parsers share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"


def add_command(commands: Commands, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """`run` gives the exit status, and its docstring is the command's help."""
    about = run.__doc__ or ""
    parser = commands.add_parser(name, help=about.partition("\n")[0], description=about, allow_abbrev=False)
    parser.set_defaults(run=run, parser=parser)
    return parser


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="a CSV catalogue, or a folder with one folder per species",
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME|FILE", help="the model (default: starter)")
    parser.add_argument(
        "--min-conf",
        type=float,
        metavar="X",
        help="claim species from this score (default: the model's threshold)",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
