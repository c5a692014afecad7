"""`earbird predict`."""

from argparse import Namespace
from pathlib import Path

import earbird
from earbird.cli.options import Commands, add_command, add_model, add_output
from earbird.cli.output import display, plain
from earbird.progress import counted


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "predict", run)
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a recording, a folder of them, or a catalogue"
    )
    add_output(parser, "FILE", "the run file, a .txt or .csv")
    parser.add_argument(
        "--format", default="2016", metavar="F", help="2016 (the default), 2018, 2018-soundscape or kaggle"
    )
    add_model(parser)
    parser.add_argument(
        "--columns", type=Path, metavar="CSV", help="Kaggle's sample_submission.csv, for the classes' order"
    )
    parser.add_argument("--no-elevation", action="store_true", help="leave the recordings' elevations unused")


def run(arguments: Namespace) -> int:
    """Write every species' scores as a BirdCLEF run file or a Kaggle submission."""
    with display() as listener:
        result = earbird.predict(
            arguments.paths,
            arguments.output,
            arguments.model,
            form=arguments.format,
            columns=arguments.columns,
            elevation=not arguments.no_elevation,
            listener=listener,
        )
    print(f"Wrote {plain(str(result.path))}: {counted(result.recordings, 'recording')}.")
    return 1 if result.failures else 0
