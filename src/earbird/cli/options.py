"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    list[Path],
    typer.Argument(metavar="DATA...", help="CSV catalogues, or folders with one folder per species."),
]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME|FILE", help="The model. [default: starter]")
]
MinConf = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="X", help="Claim species from this score. [default: the model's own]"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
