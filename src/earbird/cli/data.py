"""`earbird data`."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from earbird.cli import check, download
from earbird.cli.options import (
    Commands,
    add_command,
    add_data,
    add_model,
    add_output,
    add_seed,
)
from earbird.cli.output import display, plain
from earbird.cli.values import number, positive_count
from earbird.errors import UsageError
from earbird.progress import Listener, counted
from earbird.storage import check_output

if TYPE_CHECKING:
    from earbird.catalogue.recordings import Catalogue


def add_to(commands: Commands) -> None:
    group = commands.add_parser("data", help="Download, check, import, split and narrow catalogues.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    download.add_to(actions)
    check.add_to(actions)
    for name, run in (("import", import_catalogues), ("split", split), ("subset", subset)):
        parser = add_command(actions, name, run)
        add_data(parser)
        add_output(parser, "CSV", "the catalogue to write")
        if run is split:
            parser.add_argument(
                "--by",
                choices=("recordist", "species", "random"),
                default="recordist",
                help="whole recordists (the default), within each species as Martinsson, or at random",
            )
            parser.add_argument("--validation", type=number, metavar="X", help="the share for validation")
            parser.add_argument("--test", type=number, metavar="X", help="the share for the test")
            add_seed(parser, "the seed of the draw")
        if run is subset:
            choice = parser.add_mutually_exclusive_group(required=True)
            choice.add_argument("--random", type=positive_count, metavar="N", help="N species at random")
            choice.add_argument(
                "--hardest", type=positive_count, metavar="N", help="the N species that --model does worst on"
            )
            add_model(parser)
            add_seed(parser, "the seed of --random")


def import_catalogues(arguments: Namespace) -> int:
    """Write catalogues of any kind as one table."""
    with display() as listener:
        return _write(_read(arguments, listener), arguments)


def split(arguments: Namespace) -> int:
    """Divide recordings into training, validation and test.

    A split that DATA has already is kept.
    """
    from earbird.catalogue.splits import RULES, assign_splits

    given = {"share": arguments.validation, "test_share": arguments.test, "seed": arguments.seed}
    rule = replace(RULES[arguments.by], **{name: value for name, value in given.items() if value is not None})
    if not (0 <= rule.share <= 0.5 and 0 <= rule.test_share <= 0.4):
        raise UsageError("shares run from 0 to 0.5 for validation, and to 0.4 for the test")
    with display() as listener:
        catalogue = _read(arguments, listener)
        classes = {label.id for label in catalogue.labels}
        recordings = assign_splits(catalogue.recordings, rule, classes=classes, listener=listener)
    return _write(replace(catalogue, recordings=tuple(recordings)), arguments)


def subset(arguments: Namespace) -> int:
    """Keep the recordings of some species."""
    from earbird.catalogue.subsets import random_species, with_species
    from earbird.evaluation.hardest import hardest_species

    with display() as listener:
        catalogue = _read(arguments, listener)
        if arguments.random:
            names = random_species(catalogue, arguments.random, seed=arguments.seed)
        else:
            names = hardest_species(catalogue, arguments.model, arguments.hardest, listener)
    return _write(with_species(catalogue, set(names)), arguments)


def _read(arguments: Namespace, listener: Listener) -> Catalogue:
    from earbird.catalogue.reading import read_catalogue, report_problems

    check_output(arguments.output, suffixes=(".csv",), inputs=arguments.data)
    catalogue = read_catalogue(arguments.data)
    report_problems(catalogue, listener)
    return catalogue


def _write(catalogue: Catalogue, arguments: Namespace) -> int:
    from earbird.catalogue.rows import write_catalogue

    write_catalogue(catalogue, arguments.output)
    splits = Counter(each.split for each in catalogue.recordings if each.split)
    counts = "".join(f"; {count} {name}" for name, count in splits.most_common())
    size = f"{counted(len(catalogue.recordings), 'recording')} of {len(catalogue.labels)} species"
    print(plain(f"Wrote {arguments.output}: {size}{counts}."))
    return 1 if catalogue.failures else 0
