"""`earbird models`."""

from argparse import Namespace

import earbird
from earbird.cli.options import Commands, add_command, add_json
from earbird.cli.output import complain, print_columns
from earbird.errors import ModelError
from earbird.models.installed import DEFAULT, find_model, installed_models


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("models", help="Show the installed models.")
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_command(actions, "list", list_models)
    parser = add_command(actions, "info", info)
    parser.add_argument("name", nargs="?", metavar="NAME|FILE", help="the model (default: starter)")
    add_json(parser)


def list_models(_: Namespace) -> int:
    """List the models that can be used by name."""
    rows, installed = [], installed_models()
    for name, path in installed.items():
        try:
            about = earbird.load_model(path).metadata
        except ModelError as error:
            complain(str(error))
            continue
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        rows.append((name, str(len(about.labels)), size, about.licence, "default" if name == DEFAULT else ""))
    print_columns([("Name", "Species", "Size", "Licence", ""), *rows])
    return 1 if len(rows) < len(installed) else 0


def info(arguments: Namespace) -> int:
    """Show a model's licence, data, settings and species."""
    about = earbird.load_model(arguments.name).metadata
    if arguments.json:
        print(about.to_json())
        return 0
    facts = {
        "Name": about.name,
        "About": about.description,
        "Licence": about.licence or "not stated",
        "Credit": about.credit,
        "File": str(find_model(arguments.name)),
        "Identity": about.identity,
        "Input": f"{about.cutter.describe(about.rate_hz)}, at {about.rate_hz} Hz",
        "Scores": f"{about.output}, pooled by {about.pooling.kind.replace('_', ' ')}",
        "Elevations": "from its training recordings" if about.elevations else "",
        "Species": str(len(about.labels)),
    }
    print_columns(fact for fact in facts.items() if fact[1])
    print()
    species = zip(about.labels, about.thresholds, strict=True)
    rows = ((label.id, label.common_name, f"{threshold:.3f}") for label, threshold in species)
    print_columns([("Scientific name", "Common name", "Threshold"), *rows])
    return 0
