"""From a trained network to its model file: the export, the threshold and what the file says of itself."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

import earbird
from earbird.analysis.model import Model
from earbird.catalogue.recordings import Recording
from earbird.evaluation.bootstrap import Estimate
from earbird.evaluation.figures import summarise
from earbird.evaluation.judged import judge
from earbird.evaluation.scores import Scores, score_model, whole_examples
from earbird.evaluation.thresholds import WITHOUT_EVIDENCE, choose_threshold
from earbird.models.installed import RUN_MODEL, run_name
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles
from earbird.models.runtime import Runtime
from earbird.models.writing import serialise
from earbird.parallel import each_recording
from earbird.priors.sightings import with_sightings
from earbird.progress import Listener
from earbird.storage import write_atomically
from earbird.training.checkpoint import RunState
from earbird.training.corpus import Corpus
from earbird.training.examples.batches import Batches
from earbird.training.export import TOLERANCES, compare_with_torch, export_graph
from earbird.training.networks.network import Network
from earbird.training.recipe import Recipe
from earbird.training.settings import MelSettings

_COMPARED_PIECES = 16


@dataclass(frozen=True)
class Training:
    """`validation` has the figures of `evaluate`; `failures` has a message for each unread file.

    The model has the weights of `kept_epoch`.
    """

    model_path: Path
    species: int
    steps: int
    epochs: float
    kept_epoch: float
    threshold: float
    export_difference: float
    validation: dict[str, Estimate]
    failures: tuple[str, ...]


def write_model(
    run: Path,
    network: Network,
    state: RunState,
    corpus: Corpus,
    batches: Batches,
    recipe: Recipe,
    listener: Listener,
) -> Training:
    listener.advance("Exporting", 0)
    graph = export_graph(network, recipe, classes=len(corpus.labels))
    metadata, path = _describe(run, corpus, recipe), run / RUN_MODEL
    runtime = Runtime(serialise(graph, metadata), source=str(path), device="cpu")
    pieces = batches[0][0][:_COMPARED_PIECES]
    difference = compare_with_torch(runtime, network, pieces, tolerance=TOLERANCES[recipe.model.weights])
    listener.advance("Exporting", 1)

    scores = (
        _score_pieces(runtime, corpus)
        if corpus.pieces
        else score_model(Model(runtime), corpus.validation, listener)
    )
    examples = {key: each for key, each in whole_examples(corpus.validation).items() if key in scores.rows}
    judged = judge(scores, examples, np.flatnonzero(np.isfinite(metadata.claim_thresholds())).tolist())
    threshold = choose_threshold(judged, false_claims=recipe.claims.model_dump())
    if not (judged.present.any() and judged.wrong.any()):
        listener.notice(f"Too few recordings to choose a threshold on validation data; it is {threshold:.2f}")
    figures = summarise(
        judge(scores, examples, range(len(metadata.labels))), metadata.claim_thresholds(threshold)
    )
    epochs = {row["step"]: row["epoch"] for row in state.history}
    kept_epoch = epochs[state.best_step or state.step]
    provenance = {
        "earbird": earbird.__version__,
        "recipe": recipe.model_dump(exclude={"model", "paths"}, exclude_none=True),
        "steps": state.step,
        "kept_epoch": kept_epoch,
        "training_recordings": len(corpus.training),
        "validation_recordings": len(corpus.validation),
        "training_pieces": corpus.training_pieces(),
        "validation": {name: asdict(estimate) for name, estimate in figures.items()},
        "history": state.history,
    }
    metadata = replace(metadata, thresholds=(threshold,) * len(metadata.labels), provenance=provenance)
    with write_atomically(path) as file:
        file.write(serialise(graph, metadata))
    unread = (*corpus.failures, *scores.failures)
    return Training(
        path,
        len(metadata.labels),
        state.step,
        epochs[state.step],
        kept_epoch,
        threshold,
        difference,
        figures,
        unread,
    )


def _score_pieces(runtime: Runtime, corpus: Corpus) -> Scores:
    """The validation recordings from their cached pieces, which are all that a prepared corpus has."""
    model = runtime.metadata

    def score(recording: Recording) -> Doubles:
        cached = corpus.pieces[recording.path]
        logits = np.concatenate([runtime.run(cached.piece(at)[None])[0] for at in range(len(cached))])
        return model.pooling.scores(model.pooling.evidence(model.log_odds(logits)))

    scored = zip(corpus.validation, each_recording(score, corpus.validation), strict=True)
    return Scores(
        model.name, model.labels, {(e.path, None): row for e, row in scored if isinstance(row, np.ndarray)}
    )


def _describe(run: Path, corpus: Corpus, recipe: Recipe) -> Metadata:
    about = recipe.model
    labels = [
        replace(each, common_name=about.common_names.get(each.id, each.common_name)) for each in corpus.labels
    ]
    metadata = Metadata(
        name=about.name or run_name(run),
        rate_hz=recipe.cutter.rate_hz,
        cutter=recipe.cutter.build(),
        pooling=recipe.prediction.build(),
        labels=tuple(labels),
        thresholds=(WITHOUT_EVIDENCE,) * len(labels),
        output=recipe.schedule.loss,
        highest_hz=recipe.features.high_hz if isinstance(recipe.features, MelSettings) else None,
        description=about.description,
        licence=about.licence,
        credit=about.credit,
    )
    metadata = with_sightings(metadata, ((each.species, each.circumstances) for each in corpus.training))
    return metadata if recipe.prediction.elevation else replace(metadata, elevations=())
