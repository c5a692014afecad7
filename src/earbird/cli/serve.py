"""`earbird serve`."""

import sys
import threading
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from earbird.cli.models import offer_birdnet
from earbird.cli.options import (
    Commands,
    add_command,
    add_language,
    add_model,
    add_place,
    place_of,
)
from earbird.cli.output import complain
from earbird.cli.values import whole_number


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "serve", run)
    parser.add_argument("survey", nargs="?", type=Path, metavar="SURVEY", help="the survey to begin with")
    parser.add_argument("--port", type=whole_number, metavar="N", help="default: 8741, or any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_model(parser)
    add_language(parser)
    add_place(parser)


def run(arguments: Namespace) -> int:
    """Open the app in the browser, to identify recordings and to explore and review surveys."""
    import webbrowser

    from earbird.web.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        complain("earbird is at this address, for this computer only. Ctrl-C stops it.")
        if sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    if not arguments.model and not arguments.survey:
        offer_birdnet()
    options = {name: getattr(arguments, name) for name in ("port", "model", "language")} | place_of(arguments)
    with suppress(KeyboardInterrupt):
        serve(arguments.survey, on_ready=announce, **options)
    return 0
