"""`earbird evaluate`."""

import json
from argparse import Namespace
from dataclasses import asdict

import earbird
from earbird.cli.options import Commands, add_command, add_data, add_json, add_model
from earbird.cli.output import complain, display, plain, print_figures

_NAMED = 5


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", run)
    add_data(parser)
    add_model(parser)
    parser.add_argument(
        "--catalogue-species", action="store_true", help="rank among the species of DATA, not all the model's"
    )
    add_json(parser)


def run(arguments: Namespace) -> int:
    """Measure a model on labelled recordings.

    Of a catalogue that has a test split, only that is read.
    """
    with display() as listener:
        result = earbird.evaluate(
            arguments.data,
            arguments.model,
            catalogue_species=arguments.catalogue_species,
            min_conf=arguments.min_conf,
            listener=listener,
        )
    if unknown := result.unknown_species:
        names = ", ".join(unknown[:_NAMED]) + (" and more" if len(unknown) > _NAMED else "")
        complain(f"{result.model} lacks {len(unknown)} of the species, which count as other birds: {names}")
    if arguments.json:
        print(json.dumps(asdict(result)))
    else:
        print(f"{plain(result.model)} on {result.recordings} recordings, among {result.classes} species:")
        print_figures(result.metrics)
    return 1 if result.failures else 0
