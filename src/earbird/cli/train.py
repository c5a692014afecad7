"""`earbird train`."""

from argparse import Namespace
from pathlib import Path

import earbird
from earbird.cli.options import Commands, add_command, add_data
from earbird.cli.output import complain, display, plain, print_figures


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "train", run)
    add_data(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="RUN", help="this training's folder"
    )
    parser.add_argument(
        "--negatives",
        action="append",
        default=[],
        type=Path,
        metavar="DATA",
        help="a catalogue of birds that the model must not claim; can be repeated",
    )
    parser.add_argument(
        "--recipe", default="default", metavar="NAME|FILE", help="a built-in recipe or a TOML file"
    )
    parser.add_argument("--minutes", type=float, metavar="X", help="fit the whole training into this time")


def run(arguments: Namespace) -> int:
    """Train a model on labelled recordings.

    It writes RUN/model.onnx. After an interruption, the same command goes on from the last checkpoint.
    """
    try:
        with display() as listener:
            result = earbird.train(
                arguments.data,
                arguments.output,
                negatives=arguments.negatives,
                recipe=arguments.recipe,
                minutes=arguments.minutes,
                listener=listener,
            )
    except KeyboardInterrupt:
        complain("Interrupted. The same command goes on from the last checkpoint.")
        raise
    print(f"Wrote {plain(str(result.model_path))}: {result.species} species, {result.steps} steps.")
    print(f"Its logits are within {result.export_difference:.2g} of torch's.")
    print(f"It claims a species from a score of {result.threshold:.3f}.")
    if result.validation:
        print("On the validation recordings, which also chose that threshold:")
        print_figures(result.validation)
    if result.failures:
        complain(f"{len(result.failures)} of the recordings could not be read and were left out.")
    return 1 if result.failures else 0
