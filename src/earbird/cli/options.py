"""What the commands' parsers share."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earbird.cli.values import latitude, longitude, metres, number, positive_count, whole_number

type Commands = _SubParsersAction[ArgumentParser]


def add_command(commands: Commands, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """`run` gives the exit status, and its docstring is the command's help."""
    about = run.__doc__ or ""
    parser = commands.add_parser(name, help=about.partition("\n")[0], description=about, allow_abbrev=False)
    parser.set_defaults(run=run, parser=parser)
    return parser


def add_data(parser: ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "data",
        nargs="*" if optional else "+",
        type=Path,
        metavar="DATA",
        help="a CSV catalogue, Kaggle's metadata, a BirdCLEF folder, or one folder per species",
    )


def add_survey(parser: ArgumentParser, about: str = "the folder that `scan` or `import` wrote") -> None:
    parser.add_argument("survey", type=Path, metavar="SURVEY", help=about)


def add_recordings(parser: ArgumentParser, metavar: str = "PATH") -> None:
    parser.add_argument("paths", nargs="+", metavar=metavar, help="a recording, or a folder of them")


def add_output(parser: ArgumentParser, metavar: str, about: str) -> None:
    parser.add_argument("-o", "--output", required=True, type=Path, metavar=metavar, help=about)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME|FILE", help="the model (default: see `earbird models list`)")


def add_raw(parser: ArgumentParser) -> None:
    parser.add_argument("--raw", action="store_true", help="audio scores: no gate, context or prior")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--fast", action="store_true", help="allow reduced precision where it is faster")
    parser.add_argument("--device", default="auto", metavar="NAME", help="auto, cpu, cuda or cuda:N")


def add_listening(parser: ArgumentParser) -> None:
    add_raw(parser)
    parser.add_argument("--channel", type=positive_count, metavar="N", help="use only this one, from 1")
    add_device(parser)


def add_place(parser: ArgumentParser, *, sites: bool = True) -> None:
    group = parser.add_argument_group(
        "place and time", "These override what recorders write into their files."
    )
    group.add_argument("--lat", type=latitude, metavar="X", help="degrees north; south is negative")
    group.add_argument("--lon", type=longitude, metavar="Y", help="degrees east; west is negative")
    group.add_argument("--date", metavar="D", help="such as 2025-05-17, or with a time: 2025-05-17T05:30")
    group.add_argument("--elevation", type=metres, metavar="M", help="metres above the sea")
    if sites:
        group.add_argument("--timezone", metavar="ZONE", help="such as Europe/Berlin or UTC+2")
        group.add_argument("--sites", type=Path, metavar="CSV", help="a table of these by file or folder")


def place_of(arguments: Namespace) -> dict[str, Any]:
    names = ("lat", "lon", "date", "timezone", "sites")
    return {name: getattr(arguments, name, None) for name in names} | {"elevation_m": arguments.elevation}


def add_language(parser: ArgumentParser) -> None:
    parser.add_argument("--language", metavar="CODE", help="of common names, such as de, if the model has it")


def add_names(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--species-list", type=Path, metavar="FILE", help="only these species, one name a line"
    )
    add_language(parser)


def add_min_conf(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--min-conf",
        type=number,
        metavar="X",
        help="claim species from this score (default: the model's threshold)",
    )


def add_seed(parser: ArgumentParser, about: str, *, default: int | None = 0) -> None:
    parser.add_argument("--seed", type=whole_number, default=default, metavar="S", help=about)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
