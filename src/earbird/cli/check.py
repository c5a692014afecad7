"""`earbird data check`."""

import json
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from earbird.cli.options import Commands, add_command, add_data, add_json, add_model
from earbird.cli.output import display, plain
from earbird.errors import UsageError

if TYPE_CHECKING:
    from earbird.evaluation.findings import DataCheck, Finding

_SHOWN_PER_KIND = 10
_ADVICE = {
    "unreadable": "Training leaves them out. Repair them, or remove their rows.",
    "leak": "A model is then tested on what it has learnt, and looks too good. Keep one of each pair.",
    "conflict": "One label teaches against the other. Correct one, or name the other species as background.",
    "doubted": "The model may be the one that is wrong. Listen to them.",
    "thin": "These will be learnt poorly, and their figures mean little. Aim for 20 recordings or more.",
    "one_recordist": "A model may learn the microphone and the place, and validation cannot show that.",
    "spelling": "Correct a slip. For a renamed species, a common_name lets a model recognise it.",
    "copy": "Validation may draw one of a pair and train on the other. Keep one.",
    "late": "Training leaves them out. They may be meant for another file, or not be in seconds.",
}


def add_to(actions: Commands) -> None:
    parser = add_command(actions, "check", check)
    add_data(parser)
    add_model(parser)
    parser.add_argument(
        "--no-model", action="store_true", help="be quicker, and ask no model about the labels"
    )
    parser.add_argument(
        "--all", action="store_true", help=f"list more than {_SHOWN_PER_KIND} findings of a kind"
    )
    add_json(parser)


def check(arguments: Namespace) -> int:
    """Show what would spoil a training, before it starts.

    The exit status is 1 if something is serious.
    """
    from earbird.evaluation.checking import check_data

    if arguments.no_model and arguments.model:
        raise UsageError("give --model or --no-model, not both")
    with display() as listener:
        result = check_data(arguments.data, arguments.model, doubts=not arguments.no_model, listener=listener)
    if arguments.json:
        print(json.dumps(result.as_dict()))
    else:
        _print(result, None if arguments.all else _SHOWN_PER_KIND)
    return 0 if result.ok else 1


def _print(result: DataCheck, most: int | None) -> None:
    from earbird.evaluation.findings import TITLES

    print(f"Recordings: {result.recordings} ({result.duration_s / 60:.0f} min). Classes: {result.classes}.")
    if result.model:
        print(
            plain(
                f"{result.model} judged {result.judged}: those with labels it knows, outside the test split."
            )
        )
    for kind, group in groupby(result.findings, key=lambda each: each.kind):
        found = list(group)
        print(f"\n{'Serious: ' * found[0].serious}{TITLES[kind]} ({len(found)})")
        for each in found[:most]:
            print(f"  {plain(_shortened(each))}")
        if most and found[most:]:
            print(f"  ... and {len(found) - most} more, which --all lists")
        if kind in _ADVICE:
            print(f"  {_ADVICE[kind]}")
    verdict = "Nothing serious was found." if result.findings else "Nothing was found."
    print(f"\n{verdict if result.ok else 'Put the serious findings right before you train.'}")


def _shortened(finding: Finding) -> str:
    """The message, with paths from the current folder where they lie under it."""
    message = finding.message
    for path in (path for path in map(Path, finding.files) if path.is_relative_to(Path.cwd())):
        message = message.replace(str(path), str(path.relative_to(Path.cwd())))
    return message
