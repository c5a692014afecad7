"""Evaluating a model on catalogues."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earbird.analysis.identification import Identification
from earbird.analysis.model import Model, load_model
from earbird.catalogue.reading import as_paths, read_test_catalogue
from earbird.catalogue.recordings import Recording
from earbird.errors import UsageError
from earbird.evaluation.bootstrap import Estimate
from earbird.evaluation.figures import summarise
from earbird.evaluation.judged import Judged, judge
from earbird.labels import Label, LabelIndex
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath


@dataclass(frozen=True)
class Evaluation:
    """`metrics` holds those that the recordings define; `failures` has a message for each unread file."""

    model: str
    recordings: int
    classes: int
    metrics: dict[str, Estimate]
    unknown_species: tuple[str, ...]
    failures: tuple[str, ...]


def evaluate(
    data: StrPath | Iterable[StrPath],
    model: Model | StrPath | None = None,
    *,
    catalogue_species: bool = False,
    min_conf: float | None = None,
    listener: Listener = QUIET,
) -> Evaluation:
    """Judge a model on the test recordings of catalogues, or on all of one that marks none.

    Species are ranked among all the model's classes or, with `catalogue_species`, among those that
    the catalogues have as a species in any split.
    """
    model = model if isinstance(model, Model) else load_model(model)
    catalogue = read_test_catalogue(as_paths(data))
    index = LabelIndex(model.labels)
    classes = list(range(len(model.labels)))
    if catalogue_species and not (classes := index.find_all([label.id for label in catalogue.labels])):
        raise UsageError(f"{model.name} knows none of the catalogue's species")
    labels = [model.labels[at] for at in classes]
    judged, failures = judge_model(model, catalogue.recordings, labels, min_conf=min_conf, listener=listener)
    thresholds = np.take(model.metadata.thresholds, classes) if min_conf is None else np.array(min_conf)
    named = {name for recording in catalogue.recordings for name in recording.species}
    unknown = tuple(sorted(name for name in named if index.find(name) is None))
    metrics = summarise(judged, thresholds) if len(judged.scores) else {}
    return Evaluation(model.name, len(judged.scores), len(labels), metrics, unknown, tuple(failures))


def judge_model(
    model: Model,
    recordings: Sequence[Recording],
    labels: Sequence[Label],
    *,
    min_conf: float | None = None,
    listener: Listener,
) -> tuple[Judged, list[str]]:
    """Identify recordings just as users do. Also gives the message of each that could not be read."""
    failures: list[str] = []

    def readable() -> Iterator[tuple[Recording, Identification]]:
        results = model.identify_all([each.path for each in recordings], min_conf=min_conf, listener=listener)
        for result, recording in zip(results, recordings, strict=True):
            if result.message:
                listener.notice(result.message)
            if result.status == "failed":
                failures.append(result.message)
            else:
                yield _as_a_whole(recording), result

    return judge(readable(), labels), failures


def _as_a_whole(recording: Recording) -> Recording:
    """A species that is absent from one span may still be in the recording."""
    notes = recording.annotations
    return replace(
        recording,
        annotations=tuple(note for note in notes if not (note.span_s and note.absent and not note.species)),
    )
