"""A whole training on a base model, from catalogues to a model file."""

import math
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from earbird.analysis.model import Model
from earbird.catalogue.recordings import Catalogue
from earbird.errors import ModelError, UsageError
from earbird.evaluation.figures import summarise
from earbird.evaluation.thresholds import choose_thresholds
from earbird.heads.copies import Maker
from earbird.heads.examples import Bag, Example
from earbird.heads.fitting import Learner
from earbird.heads.folds import ALWAYS_TAUGHT, FOLDS, Folds, assign_folds
from earbird.heads.gathering import Material, gather, read_labels
from earbird.heads.model_file import model_bytes, pooling_for
from earbird.heads.results import ClassResult, HeadTraining, base_scores, class_results, judge_held_back
from earbird.heads.validation import Validated, cross_validate
from earbird.models.installed import RUN_MODEL, find_model, run_name
from earbird.models.pooling import Pooling
from earbird.models.runtime import Runtime
from earbird.parallel import usable_cores
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, remove_drafts, sole_writer, write_atomically
from earbird.tables import write_table

RUN_CLASSES = "species.csv"
_FALSE_CLAIMS = {"other_birds": 0.1, "no_birds": 0.05}
# Copies fill the training up to this many pieces, and are at most this many for each original.
_WANTED_PIECES, _MOST_COPIES = 5500, 8
_LISTENING_SHARE = 0.7


def train_head(
    data: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    base: StrPath,
    negatives: StrPath | Iterable[StrPath] = (),
    keep_base_species: bool = False,
    minutes: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    listener: Listener = QUIET,
) -> HeadTraining:
    """Learn the catalogues' classes on the embeddings of `base`, and write `output`/model.onnx."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError(f"minutes is {minutes}, but must be above 0")
    end = time.monotonic() + 60 * _LISTENING_SHARE * (minutes or math.inf)
    run, sources, path = Path(output), as_paths(data), find_model(base)
    if not sources:
        raise UsageError("there is nothing to train on: give DATA")
    _check_folder(run, path)
    catalogue = read_labels(sources, as_paths(negatives), listener)
    runtime = Runtime.open(path, "cpu" if scheduler else device)
    pooling = pooling_for(runtime.metadata, keep_base_species=keep_base_species)
    with sole_writer(run, "training"):
        remove_drafts(run)
        material = _gather(catalogue, Model(runtime, path=path), scheduler, device, listener)
        validated = learn(material, runtime, pooling, seed=seed or 0, end=end, listener=listener)
        result = _judged(run / RUN_MODEL, material, validated, runtime)
        content = model_bytes(
            path,
            runtime,
            material,
            validated.head,
            name=run_name(run),
            thresholds=[each.threshold for each in result.classes],
            provenance=_provenance(material, validated, result),
            keep_base_species=keep_base_species,
            listener=listener,
        )
        with write_atomically(result.model_path) as file:
            file.write(content)
        write_table(
            run / RUN_CLASSES, [each.name for each in fields(ClassResult)], map(asdict, result.classes)
        )
    return result


def _gather(
    catalogue: Catalogue, base: Model, scheduler: str | None, device: str, listener: Listener
) -> Material:
    if scheduler is None:
        return gather(catalogue, base.runtime, listener)
    from earbird.analysis.cluster.client import connect, run_on_cluster

    with connect(scheduler) as client:
        run = partial(run_on_cluster, client, model=base, device=device, listener=listener)
        return gather(catalogue, base.runtime, listener, run)


def learn(
    material: Material, runtime: Runtime, pooling: Pooling, *, seed: int, end: float, listener: Listener
) -> Validated:
    """No copies are made after `time.monotonic` reaches `end`."""
    examples, known, maker = material.examples, material.classes.known, Maker(runtime, material.classes)
    folds = assign_folds(examples, np.random.default_rng(seed))
    originals, noises = [each.bag for each in examples], maker.noises()
    made = _copies(examples, folds, maker, seed=seed, end=end, listener=listener)
    bags = [*originals, *(bag for each in made for bag in each), *noises]
    numbers = [*folds.tolist(), *(fold for fold, each in enumerate(made) for _ in each)]
    # A copy is no new evidence, so copies share the weight of their originals.
    weights = np.full(len(bags), np.sum(folds >= 0) / np.sum(np.array(numbers) >= 0))
    with ThreadPoolExecutor(usable_cores()) as pool:
        learner = Learner(bags, numbers + [ALWAYS_TAUGHT] * len(noises), weights.tolist(), known, pool)
        return cross_validate(learner, originals, folds, known, pooling, listener)


def _copies(
    examples: Sequence[Example], folds: Folds, maker: Maker, *, seed: int, end: float, listener: Listener
) -> list[list[Bag]]:
    """Those of each fold. None mixes two folds, which would leak one into the other."""
    sizes = np.array([len(each.bag.heard) for each in examples])
    each_piece, made = np.clip(_WANTED_PIECES / sizes[folds >= 0].sum() - 1, 0, _MOST_COPIES), []
    for fold in range(FOLDS):
        listener.advance("Listening to copies", fold / FOLDS)
        own, now = np.flatnonzero(folds == fold), time.monotonic()
        rng, pieces = np.random.default_rng([seed, fold]), round(each_piece * sizes[own].sum())
        made.append(
            maker.copies(
                [examples[at] for at in own.tolist()], pieces, rng, now + (end - now) / (FOLDS - fold)
            )
        )
    return made


def _check_folder(run: Path, base: Path) -> None:
    """A head takes seconds to learn again, so only a head may be replaced."""
    if run.exists() and not run.is_dir():
        raise UsageError(f"{run}: a file, but a training needs a folder")
    model = run / RUN_MODEL
    if model.exists() and model.samefile(base):
        raise UsageError(f"{run} holds the base, which would be lost. Choose another folder")
    if any(run.glob("checkpoint*")) or (model.exists() and not _is_head(model)):
        raise UsageError(f"{run} holds a training that was not on a base model. Choose another folder")


def _is_head(model: Path) -> bool:
    try:
        return "base" in Runtime.open(model, "cpu").metadata.provenance
    except ModelError:
        return False


def _judged(path: Path, material: Material, validated: Validated, runtime: Runtime) -> HeadTraining:
    examples, classes, base = material.examples, material.classes, runtime.metadata
    judged, theirs = judge_held_back(examples, validated), base_scores(examples, classes, base.pooling)
    thresholds, pooled = choose_thresholds(judged, false_claims=_FALSE_CLAIMS)
    return HeadTraining(
        path,
        len(classes.labels),
        int(np.sum(~classes.known)),
        base.name,
        base.licence,
        class_results(examples, classes, judged, theirs, thresholds, pooled.tolist()),
        summarise(judged, thresholds),
        summarise(replace(judged, scores=theirs), None) if classes.known.any() else {},
        material.failures,
    )


def _provenance(material: Material, validated: Validated, result: HeadTraining) -> dict[str, object]:
    names = [label.id for label in material.classes.labels]
    taught = [each for each in material.examples if each.recording.split != "validation"]
    pieces = np.sum([each.bag.somewhere * len(each.bag.heard) for each in taught], axis=0)
    return {
        "training_recordings": len({each.recording.path for each in taught}),
        "training_pieces": dict(zip(names, pieces.tolist(), strict=True)),
        "penalties": dict(zip(names, validated.penalties.tolist(), strict=True)),
        "validation": {name: asdict(estimate) for name, estimate in result.validation.items()},
        "classes": [asdict(each) for each in result.classes],
    }
