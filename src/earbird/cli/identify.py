"""`earbird identify`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import earbird
from earbird.audio.finding import search_folder
from earbird.cli.models import offer_birdnet
from earbird.cli.options import (
    Commands,
    add_command,
    add_json,
    add_listening,
    add_min_conf,
    add_model,
    add_names,
    add_place,
    add_recordings,
    place_of,
)
from earbird.cli.output import complain, display, plain, print_columns
from earbird.cli.values import positive_count
from earbird.progress import counted
from earbird.storage import as_paths
from earbird.tables import read_list

if TYPE_CHECKING:
    from earbird.analysis.identification import Identification, Species

_USUAL_TOP = 5
_TIMES_SHOWN = 3


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "identify", run)
    add_recordings(parser, "FILE")
    parser.add_argument(
        "--top", type=positive_count, metavar="N", help="list N species (default: 5, or all that are claimed)"
    )
    add_json(parser)
    parser.add_argument(
        "--plot", type=Path, metavar="PNG", help="draw the spectrogram, with what was heard where"
    )
    add_model(parser)
    add_min_conf(parser)
    add_names(parser)
    add_listening(parser)
    add_place(parser)


def run(arguments: Namespace) -> int:
    """Name the birds in recordings."""
    paths, problems = _expand(arguments.paths)
    for problem in problems:
        complain(problem)
    failed, drawn = bool(problems), []
    if arguments.plot:
        from earbird.audio.channels import chosen_channel
        from earbird.plots.identifications import check_plot, plot_identifications

        check_plot(arguments.plot, recordings=len(paths))
    species = read_list(arguments.species_list) if arguments.species_list else None
    if not (arguments.model or arguments.json):
        offer_birdnet()
    show = _print_json if arguments.json else _print_table
    with display() as listener:
        model = earbird.load_model(
            arguments.model,
            language=arguments.language,
            fast=arguments.fast,
            device=arguments.device,
            listener=listener,
        )
        for result in model.identify_all(
            paths,
            min_conf=arguments.min_conf,
            species=species,
            top=max(arguments.top or 0, _USUAL_TOP),
            raw=arguments.raw,
            channel=arguments.channel,
            listener=listener,
            **place_of(arguments),
        ):
            if result.message:
                complain(result.message)
            show(result, result.species[: arguments.top])
            if result.status == "failed":
                failed = True
            elif arguments.plot:
                drawn.append(result)
    if drawn:
        plot_identifications(
            drawn, arguments.plot, channel=chosen_channel(arguments.channel, raw=arguments.raw)
        )
    return 1 if failed else 0


def _expand(files: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files, with each folder's recordings in its place, and what was wrong with the folders."""
    paths: list[str] = []
    problems: list[str] = []
    for file, path in zip(files, as_paths(files), strict=True):
        paths += map(str, search_folder(path, problems)) if path.is_dir() else [file]
    return paths, problems


def _print_json(result: Identification, species: Sequence[Species]) -> None:
    print(json.dumps(vars(result) | {"species": [asdict(each) for each in species]}), flush=True)


def _print_table(result: Identification, species: Sequence[Species]) -> None:
    if result.status == "failed":
        return
    print(plain(f"{result.file} ({_clock(result.duration_s)}, model {result.model})"))
    if not any(each.audio_score for each in species):
        print("  Heard nothing but silence or steady noise.\n", flush=True)
        return
    if not any(each.kind == "bird" for each in result.detected):
        print("  Heard no bird that it knows. The nearest matches:")
    print_columns(
        ((each.common_name, _name(each), f"{each.score:.2f}", _heard(each)) for each in species),
        indent="  ",
    )
    print(flush=True)


def _name(species: Species) -> str:
    return species.scientific_name + ("" if species.kind == "bird" else f" ({species.kind})")


def _heard(species: Species) -> str:
    if not species.detected:
        return ""
    times = [f"{_clock(start)}-{_clock(end)}" for start, end in species.heard_s[:_TIMES_SHOWN]]
    more = len(species.heard_s) - len(times)
    heard = "heard " + ", ".join(times) + (f" and {counted(more, 'more time')}" if more else "")
    return f"unusual here; {heard}" if species.unusual else heard


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
