"""From catalogues to classes and examples. What cannot be learnt is refused before any audio is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbird.analysis.embedding import Runner, cached_embeddings
from earbird.catalogue.reading import read_training_catalogue, report_problems
from earbird.catalogue.recordings import Catalogue, Recording
from earbird.errors import AudioError, TableError
from earbird.heads.classes import HeadClasses
from earbird.heads.examples import Example, examples_of
from earbird.labels import Label, name_key
from earbird.models.runtime import Runtime
from earbird.progress import SILENT, Listener

_ADVICE = (
    "A model learns a sound from what differs from it. Add recordings of the same places without it, in a "
    "folder named noise, in rows with an empty species or with --negatives; "
    "or mark its calls in Raven or Audacity"
)


@dataclass(frozen=True)
class Material:
    """`failures` has a message for each file that could not be read."""

    classes: HeadClasses
    examples: list[Example]
    failures: tuple[str, ...]


def read_labels(data: Sequence[Path], negatives: Sequence[Path], listener: Listener) -> Catalogue:
    """All recordings, with the labels of `data` alone."""
    catalogue = read_training_catalogue(data)
    wanted = {name_key(name) for each in _taught(catalogue.recordings) for name in each.species}
    if not wanted:
        raise TableError(f"{', '.join(map(str, data))}: no species to learn outside the held-back splits")
    named = {name_key(label.id) for label in catalogue.labels}
    catalogue = read_training_catalogue([*data, *negatives]) if negatives else catalogue
    report_problems(catalogue, listener)
    labels = tuple(label for label in catalogue.labels if name_key(label.id) in named)
    for label in labels:
        if not any(_may_lack(each, label.id) for each in _taught(catalogue.recordings)):
            raise TableError(f"no recording is known to be without {label.id}. {_ADVICE}")
    return replace(catalogue, labels=labels)


def gather(catalogue: Catalogue, runtime: Runtime, listener: Listener, run: Runner | None = None) -> Material:
    classes = HeadClasses.of(catalogue.labels, runtime.metadata)
    examples, failures = _embed(catalogue.recordings, classes, runtime, listener, run)
    bags = [each.bag for each in examples if each.recording.split != "validation"]
    if not (shown := np.any([each.somewhere for each in bags], axis=0)).any():
        raise TableError("no species has a readable training recording")
    if not shown.all():
        lost = ", ".join(classes.labels[at].id for at in np.flatnonzero(~shown))
        listener.notice(f"Left out, for want of a readable training recording: {lost}")
        labels: list[Label] = [each for each in catalogue.labels if shown[classes.columns[each.id]]]
        readable = {each.recording.path: each.recording for each in examples}
        rest = gather(Catalogue(tuple(readable.values()), tuple(labels)), runtime, SILENT)
        return replace(rest, failures=(*catalogue.failures, *failures))
    if (everywhere := ~np.any([each.absent.any(axis=0) for each in bags], axis=0)).any():
        name = classes.labels[everywhere.argmax()].id
        raise TableError(f"no readable piece of audio is known to be without {name}. {_ADVICE}")
    return Material(classes, examples, (*catalogue.failures, *failures))


def _taught(recordings: Sequence[Recording]) -> list[Recording]:
    return [each for each in recordings if each.split != "validation"]


def _may_lack(recording: Recording, name: str) -> bool:
    timed = any(note.span_s and name in note.species for note in recording.annotations)
    covers = any(
        note.complete and (not note.span_s or name not in note.species) for note in recording.annotations
    )
    return name in recording.absent or (covers and (timed or name not in recording.species))


def _embed(
    recordings: Sequence[Recording],
    classes: HeadClasses,
    runtime: Runtime,
    listener: Listener,
    run: Runner | None,
) -> tuple[list[Example], list[str]]:
    examples, failures = [], []
    results = cached_embeddings([each.path for each in recordings], runtime, listener, run)
    for recording, result in zip(recordings, results, strict=True):
        if isinstance(result, AudioError):
            failures.append(str(result))
            listener.notice(str(result))
            continue
        key, embedded = result
        if embedded.damage:
            listener.notice(f"{recording.path}: {embedded.damage}")
        heard = classes.heard(embedded.logits, runtime.metadata)
        examples += examples_of(
            recording.ending_at(embedded.duration_s, listener), key, embedded, heard, classes
        )
    return examples, failures
