"""`earbird search`."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import earbird
from earbird.cli.options import Commands, add_command, add_json, add_survey
from earbird.cli.output import print_columns
from earbird.cli.values import number, positive_count


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "search", run)
    add_survey(parser, "a survey scanned with --embeddings")
    parser.add_argument("example", type=Path, metavar="FILE", help="a recording of the sound to look for")
    parser.add_argument("--start", type=number, metavar="S", help="its window's start (default: the loudest)")
    parser.add_argument("--top", type=positive_count, default=20, metavar="N", help="list N (default: 20)")
    parser.add_argument("--model", metavar="NAME|FILE", help="the survey's model, if its file has moved")
    add_json(parser)


def run(arguments: Namespace) -> int:
    """Find the sounds in a survey that are most like an example."""
    model = earbird.load_model(arguments.model, device="cpu") if arguments.model else None
    matches = earbird.search(
        arguments.survey, arguments.example, start_s=arguments.start, top=arguments.top, model=model
    )
    if arguments.json:
        print(json.dumps([asdict(each) for each in matches]))
        return 0
    rows = ((f"{each.similarity:.3f}", f"{each.start_s:.1f}", each.time or "", each.file) for each in matches)
    print_columns([("Similarity", "Start (s)", "Time", "File"), *rows])
    return 0
