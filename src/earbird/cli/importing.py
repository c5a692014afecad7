"""`earbird import` and `earbird relocate`."""

from argparse import Namespace
from pathlib import Path

from earbird.cli.options import Commands, add_command, add_output, add_place, add_survey, place_of
from earbird.cli.output import display, plain
from earbird.progress import counted


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "import", import_)
    parser.add_argument("results", nargs="+", metavar="RESULTS", help="a table, or a folder of them")
    add_output(parser, "SURVEY", "the survey's folder")
    parser.add_argument(
        "--audio", type=Path, metavar="FOLDER", help="the recordings, if they have been moved"
    )
    parser.add_argument(
        "--all-analysed",
        action="store_true",
        help="recordings in --audio that no table names had no detection",
    )
    add_place(parser)

    add_survey(parser := add_command(commands, "relocate", relocate))
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where its recordings are now")


def import_(arguments: Namespace) -> int:
    """Make a survey from BirdNET-Analyzer's results, to explore and review them."""
    from earbird.review import import_results

    with display() as listener:
        options = {"audio": arguments.audio, "all_analysed": arguments.all_analysed} | place_of(arguments)
        survey = import_results(arguments.results, arguments.output, listener=listener, **options)
    species = survey.species()
    counts = f"{counted(sum(each['detections'] for each in species), 'detection')} of {len(species)} species"
    print(plain(f"Imported {counts} in {counted(len(survey.files()), 'recording')}, into {arguments.output}"))
    return 0


def relocate(arguments: Namespace) -> int:
    """Tell a survey where its recordings have been moved to."""
    import earbird.review

    found, missing = earbird.review.relocate(arguments.survey, arguments.folder)
    print(
        f"Found {counted(found, 'recording')}. Still missing: {missing}"
        if found or missing
        else "No recording is missing."
    )
    return 1 if missing else 0
