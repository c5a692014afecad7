"""`earbird train`."""

from pathlib import Path
from typing import Annotated

import typer

import earbird
from earbird.cli.options import Data
from earbird.cli.output import complain, display, plain, print_figures


def train(
    data: Data,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="RUN", file_okay=False, help="The folder for this training."),
    ],
    negatives: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DATA", help="A catalogue of birds that the model must not claim. Can be repeated."
        ),
    ] = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="A built-in recipe or a TOML file.")
    ] = "default",
    minutes: Annotated[
        float | None, typer.Option(metavar="X", help="Fit the whole training into this time.")
    ] = None,
) -> None:
    """Train a model on labelled recordings and write RUN/model.onnx.

    After an interruption, the same command goes on from the last checkpoint.
    """
    try:
        with display() as listener:
            result = earbird.train(
                data, output, negatives=negatives or (), recipe=recipe, minutes=minutes, listener=listener
            )
    except KeyboardInterrupt:
        complain("Interrupted. The same command goes on from the last checkpoint.")
        raise typer.Exit(130) from None
    print(f"Wrote {plain(str(result.model_path))}: {result.species} species, {result.steps} steps.")
    print(f"Its logits are within {result.export_difference:.2g} of torch's.")
    print(f"It claims a species from a score of {result.threshold:.3f}.")
    if result.validation:
        print("On the validation recordings, which also chose that threshold:")
        print_figures(result.validation)
    if result.failures:
        complain(f"{len(result.failures)} of the recordings could not be read and were left out.")
        raise typer.Exit(1)
