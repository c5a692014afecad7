"""`earbird scan`, `rescore` and `export`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import earbird
from earbird.cli.models import offer_birdnet
from earbird.cli.options import (
    Commands,
    add_command,
    add_listening,
    add_min_conf,
    add_model,
    add_names,
    add_output,
    add_place,
    add_recordings,
    add_survey,
    place_of,
)
from earbird.cli.output import complain, display, plain, print_columns
from earbird.cli.thresholds import add_thresholds, own_thresholds
from earbird.cli.values import number, positive_count
from earbird.tables import read_list

if TYPE_CHECKING:
    from earbird.survey.view import Survey

_SPECIES_SHOWN, _SHOWN_H = 100, 0.005


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "scan", scan)
    add_recordings(parser)
    add_output(parser, "SURVEY", "the survey's folder, new or to go on with")
    add_model(parser)
    parser.add_argument("--overlap", type=number, default=0.0, metavar="S", help="seconds that windows share")
    parser.add_argument("--fmin", type=number, default=0.0, metavar="HZ", help="filter out what lies below")
    parser.add_argument("--fmax", type=number, metavar="HZ", help="filter out what lies above")
    add_listening(parser)
    parser.add_argument("--workers", type=positive_count, metavar="N", help="cores to use (default: all)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="send the work to this Dask cluster")
    parser.add_argument("--embeddings", action="store_true", help="keep them, for `rescore` and `search`")
    _add_table_options(parser)

    parser = add_command(commands, "rescore", rescore)
    add_survey(parser, "a survey scanned with --embeddings")
    add_output(parser, "SURVEY", "the new survey's folder")
    parser.add_argument(
        "--model", required=True, metavar="NAME|FILE", help="a model trained on the same base"
    )
    _add_table_options(parser)

    parser = add_command(commands, "export", export)
    add_survey(parser)
    add_thresholds(parser)
    _add_table_options(parser)


def _add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        action="append",
        default=[],
        metavar="F",
        help="also write parquet, raven, audacity, kaleidoscope or birdnet; can be repeated",
    )
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--per-file", action="store_true", default=None, help="a table for each recording")
    layout.add_argument(
        "--combined", action="store_false", dest="per_file", default=None, help="one table, also for audacity"
    )
    add_min_conf(parser)
    add_names(parser)
    parser.add_argument("--top", type=positive_count, metavar="N", help="keep a window's N best detections")
    parser.add_argument("--merge", action="store_true", help="join a species' consecutive windows")
    parser.add_argument(
        "--sensitivity", type=number, default=1.0, metavar="X", help="0.5 to 1.5, as in BirdNET-Analyzer"
    )
    parser.add_argument("--noises", action="store_true", help="list engines, dogs and people too")
    add_place(parser)


def _choices(arguments: Namespace) -> dict[str, Any]:
    names = ("min_conf", "sensitivity", "top", "merge", "noises", "language")
    species = read_list(arguments.species_list) if arguments.species_list else None
    return {name: getattr(arguments, name) for name in names} | {"species": species} | place_of(arguments)


def scan(arguments: Namespace) -> int:
    """Find the birds in many or long recordings, window by window.

    The same command goes on after an interruption, and picks up new and changed files.
    """
    choices = _choices(arguments)
    if not arguments.model and not arguments.output.exists():
        offer_birdnet()
    try:
        with display() as listener:
            result = earbird.scan(
                arguments.paths,
                arguments.output,
                arguments.model,
                overlap_s=arguments.overlap,
                low_hz=arguments.fmin,
                high_hz=arguments.fmax,
                raw=arguments.raw,
                channel=arguments.channel,
                fast=arguments.fast,
                device=arguments.device,
                workers=arguments.workers,
                scheduler=arguments.scheduler,
                embeddings=arguments.embeddings,
                formats=arguments.format,
                per_file=arguments.per_file,
                listener=listener,
                **choices,
            )
    except KeyboardInterrupt:
        complain("Stopped. The same command goes on from here.")
        raise
    _summarise(result, result.tables)
    return 1 if result.failures else 0


def rescore(arguments: Namespace) -> int:
    """Make a survey by another model from a survey's embeddings, without the audio."""
    with display() as listener:
        result = earbird.rescore(
            arguments.survey,
            arguments.output,
            arguments.model,
            formats=arguments.format,
            per_file=arguments.per_file,
            listener=listener,
            **_choices(arguments),
        )
    _summarise(result, result.tables)
    return 0


def export(arguments: Namespace) -> int:
    """Write a survey's tables anew, with another threshold, species list, place or format."""
    with display() as listener:
        choices: dict[str, Any] = _choices(arguments) | {"thresholds": own_thresholds(arguments, listener)}
        survey = earbird.open_survey(arguments.survey, listener=listener, **choices)
        tables = survey.export(arguments.format, per_file=arguments.per_file, listener=listener)
    _summarise(survey, tables)
    return 0


def _summarise(survey: Survey, tables: Sequence[Path]) -> None:
    from earbird.survey.store import VERDICTS_DATABASE

    files, species = survey.files(), survey.species()
    hours = sum(each["duration_s"] or 0 for each in files) / 3600
    fates = ", ".join(
        f"{count} {status}" for status, count in Counter(each["status"] for each in files).items()
    )
    print(plain(f"{hours:.2f} h of recordings ({fates}), model {survey.settings.model}"))
    gated_h = sum(each["gated_s"] or 0 for each in files) / 3600
    dead_h = hours - sum(each["recorded_s"] or 0 for each in files) / 3600
    for what, span_h in (("no bird", gated_h), ("a dead microphone", dead_h)):
        if span_h >= _SHOWN_H:
            print(f"The gate heard {what} in {span_h:.2f} h.")
    rows = [
        (
            *(str(each[key]) for key in ("common_name", "scientific_name", "detections", "files")),
            f"{each['best_score']:.2f}",
            " ".join([each["kind"]] * (each["kind"] != "bird") + ["unusual"] * bool(each["unusual"])),
        )
        for each in species[:_SPECIES_SHOWN]
    ]
    header = ("Common name", "Scientific name", "Detections", "Files", "Best", "")
    print_columns([header, *rows] if rows else [["Nothing was detected."]], indent="  ")
    if len(species) > len(rows):
        print(f"  and {len(species) - len(rows)} more")
    print(plain(f"Wrote {', '.join(each.name for each in tables)} in {survey.folder}"))
    if (survey.folder / VERDICTS_DATABASE).exists():
        print("These are the model's detections. `earbird detections` writes a table with your verdicts.")
