"""`earbird.train`: a head on a base model, or a whole network. Only the latter needs the train extra."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypedDict, Unpack, overload

from earbird.errors import UsageError
from earbird.progress import Listener
from earbird.storage import StrPath

if TYPE_CHECKING:
    from earbird.heads.results import HeadTraining
    from earbird.training.finish import Training


class Options(TypedDict, total=False):
    # Catalogues whose species do not become classes: they show the model what not to claim.
    negatives: StrPath | Iterable[StrPath]
    minutes: float | None
    seed: int | None
    device: str
    listener: Listener


@overload
def train(
    data: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    base: StrPath,
    keep_base_species: bool = False,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> HeadTraining: ...


@overload
def train(
    data: StrPath | Iterable[StrPath], output: StrPath, *, recipe: StrPath = ..., **options: Unpack[Options]
) -> Training: ...


def train(
    data: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    base: StrPath | None = None,
    keep_base_species: bool = False,
    scheduler: str | None = None,
    recipe: StrPath = "default",
    **options: Unpack[Options],
) -> HeadTraining | Training:
    """Train on catalogues and write `output`/model.onnx. The same call goes on after an interruption.

    With a `base`, the model learns on that one's embeddings, and `keep_base_species` keeps its other species.
    The Dask cluster at `scheduler` then embeds the recordings.
    Without, a whole network learns by the `recipe`, whose paths say what to train on if `data` is empty.
    """
    if base is None:
        if keep_base_species:
            raise UsageError("there is no base whose species could be kept: give one with --base")
        if scheduler is not None:
            raise UsageError("--scheduler needs --base. A whole network trains on many GPUs with torchrun")
        from earbird.training.run import train as train_network

        return train_network(data, output, recipe=recipe, **options)
    if recipe != "default":
        raise UsageError("a recipe describes a whole network, and a base brings its own. Give one of the two")
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise UsageError("a training on a base model runs in one process. Start it without torchrun")
    from earbird.heads.run import train_head

    return train_head(
        data, output, base=base, keep_base_species=keep_base_species, scheduler=scheduler, **options
    )
