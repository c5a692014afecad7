"""`earbird data download`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from earbird.cli.options import Commands, add_command, add_output
from earbird.cli.output import display, plain, print_columns
from earbird.cli.values import box, number, positive_count
from earbird.errors import UsageError
from earbird.progress import counted


def add_to(actions: Commands) -> None:
    parser = add_command(actions, "download", download)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help='a scientific or English name, such as "Parus major"')
    add_output(parser, "FOLDER", "where the audio and recordings.csv go")
    add("--species-list", type=Path, metavar="FILE", help="more names, one a line")
    add("--country", metavar="NAME", help="only from this country, by its English name")
    add(
        "--area",
        type=str.lower,
        choices=("africa", "america", "asia", "australia", "europe"),
        help="or this area",
    )
    add(
        "--box",
        type=box,
        metavar="S,W,N,E",
        help="or these degrees",
    )
    add("--group", metavar="NAME", help="such as frogs or bats (default for a region: birds)")
    add("--type", dest="sound_type", metavar="TYPE", help="only this sound, such as song or call")
    add("--quality", type=str.upper, choices=tuple("ABCDE"), help="the worst rating to take (default: C)")
    add("--min-length", dest="min_length_s", type=number, metavar="S", help="in seconds (default: 3)")
    add("--max-length", dest="max_length_s", type=number, metavar="S", help="in seconds (default: 120)")
    add("--per-species", type=positive_count, metavar="N", help="at most N of each species (default: 50)")
    add("--max-recordings", type=positive_count, metavar="N", help="at most N in all, shared evenly")
    add("--allow-nd", action="store_true", help="also those whose licence forbids derivatives")
    add("--dry-run", action="store_true", help="search and count, and fetch no audio")
    add("--server", metavar="URL", help="a mirror to ask in Xeno-canto's place; it gets your key")


def download(arguments: Namespace) -> int:
    """Build a catalogue from Xeno-canto, for some species or a region.

    Set XENO_CANTO_API_KEY to the key of your account there. Run the same command again to resume.
    """
    from earbird.catalogue import downloading
    from earbird.catalogue.xeno_canto import Filters
    from earbird.tables import read_list

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    filters = Filters(**{each.name: given[each.name] for each in fields(Filters) if each.name in given})
    options = {
        name: given[name] for name in ("per_species", "max_recordings", "dry_run", "server") if name in given
    }
    listed = read_list(arguments.species_list) if arguments.species_list else []
    if arguments.species_list and not listed:
        raise UsageError(f"{arguments.species_list}: it names no species")
    with display() as listener:
        done = downloading.download(
            arguments.output, [*arguments.names, *listed], filters, listener=listener, **options
        )
    print_columns((name, str(count)) for name, count in done.species.items())
    if done.skipped:
        print(f"Passed over: {', '.join(f'{count} {why}' for why, count in done.skipped.items())}.")
    total = sum(done.species.values())
    size = f"{counted(total, 'recording')} of {len(done.species)} species"
    if arguments.dry_run:
        print(f"Would take {size}.")
    elif done.species:
        print(plain(f"{done.catalogue} lists {size} from this search, {done.new} of them new."))
    return 1 if done.failures else 0
