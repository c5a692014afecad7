"""`earbird embed`."""

from argparse import Namespace

import earbird
from earbird.cli.options import Commands, add_command, add_model, add_output
from earbird.cli.output import display, plain


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "embed", run)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a recording, or a folder of them")
    add_output(parser, "PARQUET", "the table to write")
    add_model(parser)
    parser.add_argument("--fast", action="store_true", help="allow reduced precision where it is faster")
    parser.add_argument("--device", default="auto", metavar="NAME", help="auto, cpu, cuda or cuda:N")


def run(arguments: Namespace) -> int:
    """Write a model's embedding of each window to a Parquet table."""
    from earbird.analysis.embedding_table import write_embeddings

    with display() as listener:
        model = earbird.load_model(
            arguments.model, fast=arguments.fast, device=arguments.device, listener=listener
        )
        table = write_embeddings(arguments.paths, arguments.output, model.runtime, listener)
    size = f"{table.rows} embeddings of {table.width} numbers, from {table.recordings} recordings"
    print(plain(f"Wrote {table.path}: {size}, by {model.name}."))
    return 1 if table.failures else 0
