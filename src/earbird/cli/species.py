"""`earbird species`."""

import json
from argparse import Namespace
from dataclasses import asdict

import earbird
from earbird.cli.options import Commands, add_command, add_json, add_language, add_model, add_place
from earbird.cli.output import display, print_columns
from earbird.errors import UsageError


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "species", run)
    add_model(parser)
    add_language(parser)
    add_json(parser)
    add_place(parser, sites=False)


def run(arguments: Namespace) -> int:
    """List the species that are likely at a place and date, the most common first."""
    if arguments.lat is None or arguments.lon is None:
        raise UsageError("give the place with --lat and --lon")
    with display() as listener:
        model = earbird.load_model(arguments.model, language=arguments.language, device="cpu")
        likely = model.likely_species(
            arguments.lat,
            arguments.lon,
            date=arguments.date,
            elevation_m=arguments.elevation,
            listener=listener,
        )
    if arguments.json:
        print(json.dumps([asdict(each) for each in likely]))
        return 0
    rows = (
        (
            each.scientific_name,
            each.common_name,
            each.kind,
            "" if each.occurrence is None else f"{each.occurrence:.2f}",
        )
        for each in likely
    )
    print_columns([("Scientific name", "Common name", "Kind", "Occurrence"), *rows])
    return 0
