"""`earbird embed`."""

from argparse import Namespace

import earbird
from earbird.cli.options import Commands, add_command, add_device, add_model, add_output, add_recordings
from earbird.cli.output import display, plain
from earbird.progress import counted


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "embed", run)
    add_recordings(parser)
    add_output(parser, "PARQUET", "the table to write")
    add_model(parser)
    add_device(parser)


def run(arguments: Namespace) -> int:
    """Write a model's embedding of each window to a Parquet table."""
    from earbird.analysis.embedding_table import write_embeddings

    with display() as listener:
        model = earbird.load_model(
            arguments.model, fast=arguments.fast, device=arguments.device, listener=listener
        )
        table = write_embeddings(arguments.paths, arguments.output, model.runtime, listener)
    rows, recordings = counted(table.rows, "embedding"), counted(table.recordings, "recording")
    print(plain(f"Wrote {table.path}: {rows} of {table.width} numbers, from {recordings}, by {model.name}."))
    return 1 if table.failures else 0
