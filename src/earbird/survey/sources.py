"""Finding again the model that scanned a survey."""

from contextlib import suppress
from pathlib import Path

from earbird.analysis.model import Model, load_model
from earbird.errors import ModelError, UsageError
from earbird.models.installed import installed_models
from earbird.models.metadata import embedding_identity
from earbird.survey.store import Store


def find_own_model(folder: Path, store: Store, *, heads: bool = False) -> Model:
    """Where it was, or among those installed. With `heads`, any that gives the same embeddings will do."""
    settings, installed = store.settings(), installed_models()
    for path in dict.fromkeys([store.source(), installed.get(settings.model), *installed.values()]):
        with suppress(ModelError):
            if path and path.is_file():
                about = (model := load_model(path, device="cpu")).metadata
                if about.identity == settings.identity or (
                    heads and embedding_identity(about) == settings.embeddings
                ):
                    return model
    raise UsageError(
        f"{folder}: this needs its model, {settings.model}, which is not installed. "
        "Add it with `earbird models add`"
    )


def check_embeddings(folder: Path, store: Store, model: Model | None) -> None:
    if not (settings := store.settings()).embeddings:
        raise UsageError(f"{folder}: it holds no embeddings. Scan into another folder with --embeddings")
    if model and embedding_identity(model.metadata) != settings.embeddings:
        raise UsageError(
            f"{folder} holds the embeddings of {settings.model}, and {model.name} does not share them. "
            "Give a model that was trained on the same base"
        )
