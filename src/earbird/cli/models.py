"""`earbird models`."""

from typing import Annotated

import typer

import earbird
from earbird.cli.options import AsJson
from earbird.cli.output import complain, print_columns
from earbird.errors import ModelError
from earbird.models.installed import DEFAULT, find_model, installed_models

app = typer.Typer(no_args_is_help=True, help="Show the installed models.")


@app.command("list")
def list_models() -> None:
    """List the models that can be used by name."""
    rows, installed = [], installed_models()
    for name, path in installed.items():
        try:
            about = earbird.load_model(path).metadata
        except ModelError as error:
            complain(str(error))
            continue
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        rows.append((name, str(len(about.labels)), size, about.licence, "default" if name == DEFAULT else ""))
    print_columns([("Name", "Species", "Size", "Licence", ""), *rows])
    if len(rows) < len(installed):
        raise typer.Exit(1)


@app.command()
def info(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE")] = DEFAULT, as_json: AsJson = False
) -> None:
    """Show a model's licence, data, settings and species."""
    about = earbird.load_model(name).metadata
    if as_json:
        print(about.to_json())
        return
    window_s, hop_s = about.cutter.length / about.rate_hz, about.cutter.hop / about.rate_hz
    facts = {
        "Name": about.name,
        "About": about.description,
        "Licence": about.licence or "not stated",
        "Credit": about.credit,
        "File": str(find_model(name)),
        "Identity": about.identity,
        "Input": f"{window_s:g} s every {hop_s:g} s, at {about.rate_hz} Hz",
        "Species": str(len(about.labels)),
    }
    print_columns(fact for fact in facts.items() if fact[1])
    print()
    species = zip(about.labels, about.thresholds, strict=True)
    rows = ((label.id, label.common_name, f"{threshold:.3f}") for label, threshold in species)
    print_columns([("Scientific name", "Common name", "Threshold"), *rows])
