"""`earbird identify`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import earbird
from earbird.audio.finding import find_recordings
from earbird.cli.options import AsJson, MinConf, ModelName
from earbird.cli.output import complain, display, plain, print_columns
from earbird.errors import UsageError
from earbird.tables import read_list

if TYPE_CHECKING:
    from earbird.analysis.identification import Identification, Species

_USUAL_TOP = 5
_TIMES_SHOWN = 3


def identify(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Recordings, or folders of them.")],
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="List N species. [default: 5, or all that are claimed]"),
    ] = None,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the spectrogram, with what was heard where.")
    ] = None,
    model: ModelName = None,
    min_conf: MinConf = None,
    species_list: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rank only these species, one name a line.")
    ] = None,
) -> None:
    """Name the birds in recordings."""
    expanded = [_expand(file) for file in files]
    paths = [path for found in expanded for path in found]
    failed, drawn = not all(expanded), []
    if plot:
        from earbird.plots.identifications import check_plot, plot_identifications

        check_plot(plot, recordings=len(paths))
    species = read_list(species_list) if species_list else None
    with display() as listener:
        for result in earbird.load_model(model).identify_all(
            paths, min_conf=min_conf, species=species, listener=listener
        ):
            if result.message:
                complain(result.message)
            if as_json:
                _print_json(result, _listed(result, top))
            if result.status == "failed":
                failed = True
                continue
            if not as_json:
                _print_table(result, _listed(result, top))
            if plot:
                drawn.append(result)
    if plot and drawn:
        plot_identifications(drawn, plot)
    if failed:
        raise typer.Exit(1)


def _expand(file: str) -> list[str]:
    if not file:
        raise UsageError("a file's name is empty")
    if not Path(file).is_dir():
        return [file]
    if not (found := find_recordings(Path(file))):
        complain(f"{file}: no recordings in this folder")
    return [str(path) for path in found]


def _listed(result: "Identification", top: int | None) -> Sequence["Species"]:
    if top:
        return result.species[:top]
    return [each for at, each in enumerate(result.species) if at < _USUAL_TOP or each.detected]


def _print_json(result: "Identification", species: Sequence["Species"]) -> None:
    print(json.dumps(vars(result) | {"species": [asdict(each) for each in species]}), flush=True)


def _print_table(result: "Identification", species: Sequence["Species"]) -> None:
    print(plain(f"{result.file} ({_clock(result.duration_s)}, model {result.model})"))
    if not result.detected:
        print("  Heard no bird that it knows. The nearest matches, all too weak to claim:")
    print_columns(
        ((each.common_name, each.scientific_name, f"{each.score:.2f}", _heard(each)) for each in species),
        indent="  ",
    )
    print(flush=True)


def _heard(species: "Species") -> str:
    if not species.detected:
        return ""
    times = [f"{_clock(start)}-{_clock(end)}" for start, end in species.heard_s[:_TIMES_SHOWN]]
    more = len(species.heard_s) - len(times)
    return "heard " + ", ".join(times) + (f" and {more} more times" if more else "")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
