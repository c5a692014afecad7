"""`earbird train`."""

import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import earbird
from earbird.cli.head_summary import print_head_summary
from earbird.cli.options import Commands, add_command, add_data, add_output, add_seed
from earbird.cli.output import complain, display, plain, print_figures, print_spread
from earbird.cli.values import number, positive_count
from earbird.models.installed import seed_folder

if TYPE_CHECKING:
    from earbird.heads.results import HeadTraining
    from earbird.training.finish import Training


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "train", run)
    add_data(parser, optional=True)
    add_output(parser, "RUN", "this training's folder")
    parser.add_argument(
        "--base", metavar="NAME|FILE", help="learn on this model's embeddings, such as birdnet's"
    )
    parser.add_argument(
        "--keep-base-species", action="store_true", help="with --base, keep all that it knows besides"
    )
    parser.add_argument(
        "--negatives",
        action="append",
        default=[],
        type=Path,
        metavar="DATA",
        help="a catalogue of birds that the model must not claim; can be repeated",
    )
    parser.add_argument(
        "--recipe",
        default="default",
        metavar="NAME|FILE",
        help="a built-in recipe such as cuberun, a TOML file, or the thesis's INI file",
    )
    parser.add_argument("--minutes", type=number, metavar="X", help="fit the whole training into this time")
    parser.add_argument("--device", default="auto", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="with --base, embed on this Dask cluster")
    add_seed(parser, "the seed of the weights and the order, in place of the recipe's", default=None)
    parser.add_argument(
        "--seeds", type=positive_count, metavar="N", help="train N times, into RUN/seed-0 and so on"
    )


def run(arguments: Namespace) -> int:
    """Train a model on labelled recordings.

    It writes RUN/model.onnx. After an interruption, the same command goes on from the last checkpoint.
    """
    folders = {arguments.seed: arguments.output}
    if arguments.seeds:
        first = arguments.seed or 0
        folders = {
            seed: seed_folder(arguments.output, seed) for seed in range(first, first + arguments.seeds)
        }
    results = [_train(arguments, folder, seed) for seed, folder in folders.items()]
    if _leads() and len(results) > 1 and results[0].validation:
        from earbird.evaluation.bootstrap import spread_of

        print_spread("Validation", spread_of([each.validation for each in results]))
    if _leads() and (failures := results[0].failures):
        complain(f"{len(failures)} of the files could not be read and were left out.")
    return 1 if any(each.failures for each in results) else 0


def _train(arguments: Namespace, folder: Path, seed: int | None) -> HeadTraining | Training:
    kinds = {name: vars(arguments)[name] for name in ("base", "keep_base_species", "scheduler", "recipe")}
    try:
        with display() as listener:
            result: HeadTraining | Training = earbird.train(
                arguments.data,
                folder,
                negatives=arguments.negatives,
                minutes=arguments.minutes and arguments.minutes / (arguments.seeds or 1),
                seed=seed,
                device=arguments.device,
                listener=listener,
                **kinds,
            )
    except KeyboardInterrupt:
        complain("Stopped. The same command goes on from here.")
        raise
    if arguments.base is not None:
        print_head_summary(cast("HeadTraining", result))
    elif _leads():
        _print_summary(cast("Training", result))
    return result


def _leads() -> bool:
    """Under torchrun, every process runs this command."""
    return os.environ.get("RANK", "0") == "0"


def _print_summary(result: Training) -> None:
    print(f"Wrote {plain(str(result.model_path))}: {result.species} species, {result.steps} steps.")
    print(f"It has the weights of epoch {round(result.kept_epoch, 1):g} of {round(result.epochs, 1):g}.")
    print(f"Its logits are within {result.export_difference:.2g} of torch's.")
    print(f"It claims a species from a score of {result.threshold:.3f}.")
    if result.validation:
        print("On the validation recordings, which also chose that threshold:")
        print_figures(result.validation)
