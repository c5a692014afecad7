"""`earbird evaluate`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import earbird
from earbird.cli.options import Commands, add_command, add_data, add_json, add_min_conf, add_raw
from earbird.cli.output import complain, display, plain, print_columns, print_figures, print_spread
from earbird.cli.values import metres
from earbird.errors import UsageError
from earbird.models.installed import default_model
from earbird.progress import counted

if TYPE_CHECKING:
    from earbird.evaluation.results import Comparison

_NAMED = 5


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", run)
    add_data(parser)
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME|FILE",
        help="the model (default: see `earbird models list`); repeat it to compare several",
    )
    parser.add_argument(
        "--scores",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a BirdCLEF run file or Kaggle submission to judge; can be repeated",
    )
    parser.add_argument(
        "--survey", type=Path, metavar="SURVEY", help="judge this scan of labelled soundscapes"
    )
    add_raw(parser)
    parser.add_argument("--report", type=Path, metavar="HTML", help="write a page with every analysis")
    add_json(parser)
    parser.add_argument(
        "--catalogue-species", action="store_true", help="rank among the species of DATA, not all the model's"
    )
    parser.add_argument("--split", choices=("train", "validation", "test"), help="judge only this split")
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="judge each labelled 5 s of soundscapes, not whole recordings",
    )
    add_min_conf(parser)
    parser.add_argument("--elevation", type=metres, metavar="M", help="in place of the catalogue's own")


def run(arguments: Namespace) -> int:
    """Measure models, run files or a survey on labelled recordings.

    Of a catalogue that has a test split, only that is read.
    """
    if arguments.survey:
        return _judge_survey(arguments)
    with display() as listener:
        comparison = earbird.compare(
            arguments.data,
            arguments.model or ([] if arguments.scores else [default_model()]),
            scores=arguments.scores,
            catalogue_species=arguments.catalogue_species,
            split=arguments.split or "",
            intervals=arguments.intervals,
            min_conf=arguments.min_conf,
            elevation_m=arguments.elevation,
            raw=arguments.raw,
            report=arguments.report,
            listener=listener,
        )
    results = comparison.evaluations
    for result in results:
        _report_unknown(result.model, result.unknown_species, "which count as other birds")
    if arguments.json:
        print(json.dumps(asdict(comparison if len(results) > 1 else results[0])))
    else:
        _print(comparison, "intervals" if arguments.intervals else "recordings")
    return 1 if any(result.failures for result in results) else 0


def _judge_survey(arguments: Namespace) -> int:
    others = ("model", "scores", "report", "catalogue_species", "raw")
    if given := [name for name in others if getattr(arguments, name)]:
        raise UsageError(
            f"--survey judges a scan as it was made, and takes no --{given[0].replace('_', '-')}"
        )
    with display() as listener:
        result = earbird.evaluate_survey(
            arguments.survey,
            arguments.data,
            split=arguments.split or "",
            min_conf=arguments.min_conf,
            elevation_m=arguments.elevation,
            listener=listener,
        )
    _report_unknown(result.model, result.unknown_species, "which are left out")
    if arguments.json:
        print(json.dumps(asdict(result)))
        return 0
    intervals, recordings = counted(result.intervals, "interval"), counted(result.recordings, "recording")
    print(f"{plain(result.model)} on {intervals} of 5 s in {recordings}:")
    shares = {
        "Pooled AP": result.pooled_ap,
        "cmAP": result.cmap,
        "Recall": result.recall,
        "Precision": result.precision,
    }
    rows = [(name, f"{share:.3f}") for name, share in shares.items() if share is not None]
    print_columns([*rows, ("False detections an hour", f"{result.false_per_hour:.1f}")], indent="  ")
    return 0


def _report_unknown(model: str, unknown: Sequence[str], fate: str) -> None:
    if unknown:
        names = ", ".join(unknown[:_NAMED]) + (" and more" if len(unknown) > _NAMED else "")
        complain(f"{model} lacks {len(unknown)} of the species, {fate}: {names}")


def _print(comparison: Comparison, examples: str) -> None:
    for result in comparison.evaluations:
        print(f"{plain(result.model)} on {result.recordings} {examples}, among {result.classes} species:")
        print_figures(result.metrics)
        if result.metrics_with_elevation:
            print("With elevation:")
            print_figures(result.metrics_with_elevation)
        if result.metrics_with_prior:
            print("With context, place, season and elevation, as `identify` gives them:")
            print_figures(result.metrics_with_prior)
    for name, figures in comparison.differences.items():
        print(plain(f"{name} minus {comparison.evaluations[0].model}, with paired intervals:"))
        print_figures(figures)
    for name, spread in comparison.seeds.items():
        print_spread(name, spread)
