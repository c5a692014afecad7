"""`earbird thresholds`, and the options by which other commands use each species' own."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from earbird.cli.options import Commands, add_command, add_language, add_place, add_survey, place_of
from earbird.cli.output import display, plain, print_columns
from earbird.cli.values import number
from earbird.errors import UsageError
from earbird.progress import Listener
from earbird.storage import check_output

_HEADER = ("Common name", "Scientific name", "Right", "Wrong", "Threshold", "Kept", "Precision")


def add_to(commands: Commands) -> None:
    add_survey(parser := add_command(commands, "thresholds", thresholds))
    parser.add_argument("--precision", type=number, default=0.9, metavar="P", help="to reach (default: 0.9)")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="write them, for --thresholds")
    add_language(parser)
    add_place(parser)


def add_thresholds(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--thresholds", type=Path, metavar="CSV", help="a table of species' own thresholds")
    about = "use the thresholds at which your verdicts show this precision, such as 0.9"
    group.add_argument("--precision", type=number, metavar="P", help=about)


def own_thresholds(
    arguments: Namespace, listener: Listener, *, audio: bool = False
) -> dict[str, float] | None:
    """With `audio`, those for audio scores."""
    if not arguments.thresholds and arguments.precision is None:
        return None
    from earbird.review import Review, fit_thresholds
    from earbird.review.thresholds import read_thresholds, usable

    if getattr(arguments, "sensitivity", 1) != 1:
        raise UsageError("a species' own threshold holds for its plain scores. Leave out --sensitivity")
    if arguments.thresholds:
        found = read_thresholds(arguments.thresholds, audio=audio)
    else:
        review = Review(arguments.survey, listener=listener, **place_of(arguments))
        found = usable(fit_thresholds(review, arguments.precision), audio=audio)
    others = "the model's" if arguments.min_conf is None else "--min-conf"
    listener.notice(f"Species with a threshold of their own: {len(found)}. The others go by {others}")
    return found


def thresholds(arguments: Namespace) -> int:
    """Find, from your verdicts, the score from which each species' detections reach a precision."""
    from earbird.review import Review, fit_thresholds
    from earbird.review.thresholds import write_thresholds

    with display() as listener:
        review = Review(
            arguments.survey, language=arguments.language, listener=listener, **place_of(arguments)
        )
        found = fit_thresholds(review, arguments.precision)
    if not found:
        raise UsageError(f"{arguments.survey}: no verdicts yet. `earbird serve` is where you give them")
    rows = [
        (
            *(str(each[key]) for key in ("common_name", "scientific_name", "right", "wrong")),
            *(
                (
                    f"{each['threshold']:g}",
                    str(each["kept"]),
                    f"{each['precision']:.2f}, at least {int(100 * each['precision_low']) / 100:.2f}",
                )
                if each["status"] == "ok"
                else (each["status"], "", "")
            ),
        )
        for each in found
    ]
    print_columns([_HEADER, *rows])
    if arguments.output:
        check_output(arguments.output, suffixes=[".csv"], inputs=review.own_files)
        write_thresholds(arguments.output, found)
        print(plain(f"Wrote {arguments.output}"))
    return 0
