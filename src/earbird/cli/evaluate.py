"""`earbird evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

import earbird
from earbird.cli.options import AsJson, Data, MinConf, ModelName
from earbird.cli.output import complain, display, plain, print_figures

_NAMED = 5


def evaluate(
    data: Data,
    model: ModelName = None,
    catalogue_species: Annotated[
        bool, typer.Option("--catalogue-species", help="Rank among the species of DATA, not all the model's.")
    ] = False,
    min_conf: MinConf = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on labelled recordings: the test split, where there is one."""
    with display() as listener:
        result = earbird.evaluate(
            data, model, catalogue_species=catalogue_species, min_conf=min_conf, listener=listener
        )
    if unknown := result.unknown_species:
        names = ", ".join(unknown[:_NAMED]) + (" and more" if len(unknown) > _NAMED else "")
        complain(
            f"{result.model} does not know {len(unknown)} of the species, which count as other birds: {names}"
        )
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        print(f"{plain(result.model)} on {result.recordings} recordings, among {result.classes} species:")
        print_figures(result.metrics)
    if result.failures:
        raise typer.Exit(1)
