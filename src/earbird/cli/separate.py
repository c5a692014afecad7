"""`earbird separate`."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from earbird.cli.options import Commands, add_command, add_output, add_seed
from earbird.cli.output import complain, display, plain
from earbird.errors import AudioError, UsageError
from earbird.tables import TABLE_SUFFIXES


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "separate", run)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE|DATA", help="recordings, or catalogues")
    add_output(parser, "FOLDER", "where to write")
    parser.add_argument(
        "--cutter",
        choices=("signal", "cells"),
        default="signal",
        help="Martinsson's median clipping (the default), or Toth and Czeba's cell filter",
    )
    add_seed(parser, "the seed of a corpus's validation split")


def run(arguments: Namespace) -> int:
    """Separate signal from noise as the papers do.

    For a recording it draws each step, and writes the signal and the noise. For a catalogue it writes
    the thesis's corpus of segments.
    """
    catalogues = [path.is_dir() or path.suffix.lower() in TABLE_SUFFIXES for path in arguments.paths]
    if not any(catalogues):
        return _recordings(arguments.paths, arguments.output, arguments.cutter)
    if not all(catalogues) or arguments.cutter != "signal":
        raise UsageError("a corpus is made from catalogues alone, and by the cutter signal")
    from earbird.separation.corpus import CONFIGURATION, write_corpus

    with display() as listener:
        corpus = write_corpus(arguments.paths, arguments.output, listener, seed=arguments.seed)
    counts = ", ".join(f"{corpus.segments[name]} in {name}" for name in ("train", "valid", "noise"))
    print(plain(f"Wrote segments to {arguments.output}: {counts}."))
    print(plain(f"To train on them: earbird train --recipe {arguments.output / CONFIGURATION} -o RUN"))
    return 1 if corpus.failures else 0


def _recordings(paths: list[Path], folder: Path, cutter: str) -> int:
    from earbird.separation.recording import output_names, separate_recording

    [(stem, count)] = Counter(path.stem.casefold() for path in paths).most_common(1)
    if count > 1:
        raise UsageError(f"{count} recordings are named {stem}, and would overwrite one another's results")
    folder.mkdir(parents=True, exist_ok=True)
    failed = False
    with display() as listener:
        for done, path in enumerate(paths, start=1):
            try:
                separate_recording(path, folder, cutter, listener)
                print(*(plain(str(folder / name)) for name in output_names(path, cutter)), sep="\n")
            except AudioError as error:
                complain(str(error))
                failed = True
            listener.advance("Separating", done / len(paths), f"{done} of {len(paths)} files")
    return 1 if failed else 0
