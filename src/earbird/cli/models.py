"""`earbird models`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import earbird
from earbird.cli.options import Commands, add_command, add_json, add_language
from earbird.cli.output import complain, display, plain, print_columns
from earbird.cli.values import number, positive_count
from earbird.errors import ModelError
from earbird.models import installed
from earbird.models.installed import BIRDNET, STARTER, default_model, installed_models
from earbird.progress import counted

if TYPE_CHECKING:
    from earbird.models.importers.adding import Facts

_OFFER = f"""\
The built-in model, {STARTER}, knows only 93 species. BirdNET knows 6,500, is a download of 77 MB, and is for
non-commercial use (CC BY-NC-SA 4.0). `earbird models use {STARTER}` stops this question.
Download BirdNET now? [y/N] """


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("models", help="Install, choose and show models.")
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_command(actions, "list", list_models)
    parser = add_command(actions, "info", info)
    parser.add_argument("name", nargs="?", metavar="NAME|FILE", help="the model (default: the default model)")
    add_json(parser)
    add_language(parser)
    parser = add_command(actions, "add", add)
    parser.add_argument("name", metavar="NAME", help="birdnet, perch, or a name for your own model")
    parser.add_argument(
        "--from", dest="source", type=Path, metavar="PATH", help="files that you have: a folder, zip or model"
    )
    group = parser.add_argument_group("for any ONNX classifier")
    group.add_argument("--labels", type=Path, metavar="FILE", help="its classes, in order")
    group.add_argument("--rate", type=positive_count, metavar="HZ", help="its sample rate")
    group.add_argument("--window", type=number, metavar="S", help="the seconds that it takes at a time")
    group.add_argument(
        "--output",
        choices=("sigmoid", "softmax", "probabilities"),
        help="logits for either, or finished scores",
    )
    group.add_argument("--scores", metavar="NAME", help="the output with the classes' scores")
    group.add_argument("--embedding", metavar="NAME", help="the output with the embedding")
    group.add_argument("--licence", metavar="TEXT", help="its licence")
    for name, run in (("use", use), ("remove", remove)):
        add_command(actions, name, run).add_argument("name", metavar="NAME", help="an installed model")


def list_models(_: Namespace) -> int:
    """List the models that can be used by name."""
    rows, models = [], installed_models()
    for name, path in models.items():
        try:
            about = earbird.load_model(path).metadata
        except ModelError as error:
            complain(str(error))
            continue
        size, default = f"{path.stat().st_size / 1e6:.1f} MB", "default" if name == default_model() else ""
        rows.append((name, str(len(about.labels)), size, about.licence, default))
    print_columns([("Name", "Classes", "Size", "Licence", ""), *rows])
    if missing := [name for name in (BIRDNET, installed.PERCH) if name not in models]:
        complain(f"`earbird models add NAME` can download: {', '.join(missing)}")
    return 1 if len(rows) < len(models) else 0


def info(arguments: Namespace) -> int:
    """Show a model's licence, data, settings and species."""
    model = earbird.load_model(arguments.name, language=arguments.language)
    about = model.metadata
    if arguments.json:
        print(json.dumps(json.loads(about.to_json())))  # in ASCII, which any console's encoding keeps
        return 0
    facts = {
        "Name": about.name,
        "About": about.description,
        "Licence": about.licence or "not stated",
        "Credit": about.credit,
        "File": str(installed.find_model(arguments.name)),
        "Identity": about.identity,
        "Input": f"{about.cutter.describe(about.rate_hz)}, at {about.rate_hz} Hz",
        "Scores": f"{about.output}, pooled by {about.pooling.kind.replace('_', ' ')}",
        "Elevations": "from its training recordings" if about.elevations else "",
        "Languages": " ".join(sorted(model.classes.names)),
        "Classes": str(len(about.labels)),
    }
    print_columns(fact for fact in facts.items() if fact[1])
    print()
    species = zip(about.labels, about.thresholds, strict=True)
    rows = ((label.id, label.common_name, label.kind, f"{threshold:.3f}") for label, threshold in species)
    print_columns([("Scientific name", "Common name", "Kind", "Threshold"), *rows])
    return 0


def add(arguments: Namespace) -> int:
    """Download or import a model, and give it a name."""
    from earbird.models.importers.adding import Facts

    options = ("labels", "rate", "window", "output", "scores", "embedding", "licence")
    facts = Facts(*(getattr(arguments, each) for each in options))
    print(*map(plain, _install(arguments.name, arguments.source, facts)), sep="\n")
    return 0


def _install(name: str, source: Path | None, facts: Facts) -> list[str]:
    from earbird.models.importers.adding import add_model

    with display() as listener:
        about = add_model(name, source, facts, listener)
    limit = ", so not for commercial use" if "-NC" in about.licence else ""
    default = "the default model" if default_model() == name else f"used with --model {name}"
    return [
        f"Installed {name}, with {counted(len(about.labels), 'class')}. It is {default}.",
        f"Licence: {about.licence or 'not stated'}{limit}. {about.credit}".strip(),
    ]


def use(arguments: Namespace) -> int:
    """Make a model the default."""
    installed.choose_model(arguments.name)
    print(plain(f"The default model is {arguments.name}."))
    return 0


def remove(arguments: Namespace) -> int:
    """Delete an installed model. Its surveys can still be exported."""
    installed.remove_model(arguments.name)
    print(plain(f"Removed {arguments.name}. The default model is {default_model()}."))
    return 0


def offer_birdnet() -> None:
    """Ask a person who has chosen no model and would get the starter. A script is never asked."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if (
        not all(each and each.isatty() for each in streams)
        or installed.chosen_model()
        or default_model() != STARTER
    ):
        return
    print(_OFFER, end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        from earbird.models.importers.adding import Facts

        for line in _install(BIRDNET, None, Facts()):
            complain(line)
