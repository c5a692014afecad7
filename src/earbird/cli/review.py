"""The commands that make something of a survey and its verdicts."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earbird.cli.options import (
    Commands,
    add_command,
    add_language,
    add_min_conf,
    add_names,
    add_output,
    add_place,
    add_survey,
    place_of,
)
from earbird.cli.output import display, plain, print_columns
from earbird.cli.thresholds import add_thresholds, own_thresholds
from earbird.cli.values import number, positive_count, whole_number
from earbird.errors import UsageError
from earbird.progress import Listener, counted
from earbird.storage import check_output
from earbird.tables import read_list

if TYPE_CHECKING:
    import datetime as dt

    from earbird.review import Filter, Review

_TOP = "the N best clips of each species (default: {})"


def add_to(commands: Commands) -> None:
    parser = _add_filtered(commands, detections, "FILE", "the table to write")
    parser.add_argument("--format", default="csv", metavar="F", help="any of `export`'s (default: csv)")

    parser = _add_filtered(commands, report, "HTML", "the page to write")
    parser.add_argument("--top", type=whole_number, default=1, metavar="N", help=_TOP.format(1))
    _add_voices(parser)

    parser = _add_filtered(commands, clips, "FOLDER", "where the clips go")
    parser.add_argument("--top", type=positive_count, default=5, metavar="N", help=_TOP.format(5))
    parser.add_argument("--pad", type=number, default=0.0, metavar="S", help="seconds to add at each end")
    _add_voices(parser)

    parser = _add_filtered(commands, histories, "CSV", "the table to write")
    parser.add_argument(
        "--days", type=positive_count, default=1, metavar="N", help="the length of an occasion"
    )
    parser.add_argument(
        "--min-minutes",
        type=number,
        default=0.0,
        metavar="X",
        help="an occasion with less counts as not recorded",
    )
    parser.add_argument("--long", action="store_true", help="one row for each species, site and occasion")

    add_survey(parser := add_command(commands, "verdicts", verdicts))
    parser.add_argument(
        "-o", "--output", type=Path, metavar="CSV", help="write them as a catalogue for `train`"
    )
    parser.add_argument(
        "--clips", action="store_true", help="cut the judged windows out, beside the catalogue"
    )
    _add_voices(parser)
    add_language(parser)
    add_place(parser)


def _add_filtered(commands: Commands, run: Any, output: str, about: str) -> ArgumentParser:
    add_survey(parser := add_command(commands, run.__name__, run))
    add_output(parser, output, about)
    add_min_conf(parser)
    add_thresholds(parser)
    add_names(parser)
    parser.add_argument("--site", metavar="NAME", help="only this site")
    parser.add_argument(
        "--from", dest="first_day", metavar="DAY", help="the first local day, such as 2025-05-01"
    )
    parser.add_argument("--to", dest="last_day", metavar="DAY", help="the last local day")
    parser.add_argument("--verified", action="store_true", help="count only what was judged right")
    add_place(parser)
    return parser


def _add_voices(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--voices", action="store_true", help="allow audio that may have people speaking in it"
    )


def _opened(arguments: Namespace, listener: Listener, *, audio: bool = False) -> tuple[Review, Filter]:
    from earbird.review import Filter, Review

    days = _day(arguments.first_day), _day(arguments.last_day)
    species = read_list(arguments.species_list) if arguments.species_list else None
    thresholds = own_thresholds(arguments, listener, audio=audio)
    given = [each for each in (arguments.min_conf, *(thresholds or {}).values()) if each is not None]
    options = {"min_conf": min(given, default=None), "language": arguments.language} | place_of(arguments)
    review = Review(arguments.survey, listener=listener, **options)
    verdict: Any = "right" if arguments.verified and not audio else "not wrong"
    return review, Filter(species, arguments.min_conf, thresholds, arguments.site, *days, verdict=verdict)


def _day(text: str | None) -> dt.date | None:
    from earbird.catalogue.dates import moment_in

    try:
        return None if text is None else moment_in(text).date
    except ValueError as error:
        raise UsageError(f"the day {error}") from None


def _inputs(arguments: Namespace, review: Review) -> list[Path]:
    return [*review.own_files, *filter(None, (arguments.thresholds, arguments.sites, arguments.species_list))]


def detections(arguments: Namespace) -> int:
    """Write one table of a survey's detections, without those that were judged wrong."""
    from earbird.review import View
    from earbird.survey.formats import FORMATS, choose_formats

    form, *further = choose_formats(arguments.format)
    if further:
        raise UsageError("one table has one format")
    with display() as listener:
        review, chosen = _opened(arguments, listener)
        suffixes = [Path(FORMATS[form].ending).suffix]
        check_output(arguments.output, suffixes=suffixes, inputs=_inputs(arguments, review))
        (view := View(review, chosen)).export(arguments.output, form)
    print(plain(f"Wrote {counted(len(view.rows), 'detection')} to {arguments.output}"))
    return 0


def report(arguments: Namespace) -> int:
    """Write one HTML page about a survey, to share: species, activity, sites and the best clips."""
    from earbird.review import write_report

    with display() as listener:
        review, chosen = _opened(arguments, listener)
        write_report(review, arguments.output, chosen, clips=arguments.top, voices=arguments.voices)
    print(plain(f"Wrote {arguments.output}"))
    return 0


def clips(arguments: Namespace) -> int:
    """Cut the best detections of each species out of their recordings."""
    from earbird.review import write_clips

    with display() as listener:
        review, chosen = _opened(arguments, listener)
        options = {"per_species": arguments.top, "pad_s": arguments.pad, "voices": arguments.voices}
        rows = write_clips(review, arguments.output, chosen, **options)
    species = len({row["scientific_name"] for row in rows})
    print(
        plain(
            f"Wrote {counted(len(rows), 'clip')} of {species} species, and clips.csv, in {arguments.output}"
        )
    )
    return 0


def histories(arguments: Namespace) -> int:
    """Write detection histories by site and day, for occupancy models.

    1 is heard, 0 is recorded but not heard, and NA is not recorded. Only audio scores and verdicts count.
    """
    import earbird.review

    with display() as listener:
        review, chosen = _opened(arguments, listener, audio=True)
        check_output(arguments.output, suffixes=[".csv"], inputs=_inputs(arguments, review))
        options = {"occasion_days": arguments.days, "min_recorded_s": 60 * arguments.min_minutes}
        found = earbird.review.histories(review, chosen, verified=arguments.verified, **options)
    tables = " and ".join(map(str, found.write(arguments.output, long=arguments.long)))
    species, sites, occasions = found.heard.shape
    print(
        plain(
            f"Wrote {tables}: {species} species, {counted(sites, 'site')}, {counted(occasions, 'occasion')}"
        )
    )
    return 0


def verdicts(arguments: Namespace) -> int:
    """Count a survey's verdicts, or write them as a catalogue that `earbird train` takes."""
    from earbird.review import Review, write_verified
    from earbird.review.verdicts import VERDICTS

    if arguments.clips and not arguments.output:
        raise UsageError("--clips needs the catalogue's name, from -o")
    with display() as listener:
        review = Review(
            arguments.survey, language=arguments.language, listener=listener, **place_of(arguments)
        )
        if strays := (reviewed := review.now()).strays:
            listener.notice(
                f"Verdicts on recordings that this survey does not hold now: {strays}. They are kept"
            )
        if arguments.output:
            written = write_verified(review, arguments.output, clips=arguments.clips, voices=arguments.voices)
    counts = Counter[tuple[str, str]](
        (each.label, each.answer) for each in {verdict for _, verdict in reviewed.verdicts}
    )
    common = {x.id: x.common_name for x in reviewed.index.labels}
    rows = [
        (common.get(name, ""), name, *(str(counts[name, answer]) for answer in VERDICTS))
        for name in sorted({name for name, _ in counts})
    ]
    header = ("Common name", "Scientific name", "Right", "Wrong", "Another species", "Unsure")
    print_columns([header, *rows] if rows else [["No verdicts yet. `earbird serve` is where you give them."]])
    if arguments.output:
        print(plain(f"Wrote {arguments.output}: {counted(len(written.recordings), 'window')}"))
    return 0
