"""The commands, by name. Each imports what it runs only when it is run."""

from typing import Annotated

import typer

import earbird
from earbird.cli import evaluate, identify, models, train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(identify.identify)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.add_typer(models.app, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"earbird {earbird.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Name birds from their sound."""
