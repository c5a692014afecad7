"""From catalogues to the decoded recordings and the classes of one training."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbird.analysis.scoring import usable_cores
from earbird.catalogue.reading import read_training_catalogue
from earbird.catalogue.recordings import Recording
from earbird.catalogue.splits import split_validation
from earbird.errors import AudioError, TableError
from earbird.labels import Label, name_key
from earbird.progress import Listener
from earbird.training.cache import CachedAudio, cache_audio
from earbird.training.recipe import Recipe


@dataclass(frozen=True)
class Corpus:
    """`others` are the species of the negatives. They are learnt too, but left out of the model."""

    labels: tuple[Label, ...]
    others: tuple[str, ...]
    training: Sequence[Recording]
    validation: Sequence[Recording]
    audio: dict[Path, CachedAudio]
    failures: tuple[str, ...]

    @property
    def outputs(self) -> list[str]:
        return [*(label.id for label in self.labels), *self.others]

    def fingerprint(self) -> str:
        """Changes with the recordings, their labels and their split, but not when their folder moves."""
        digest = hashlib.sha256(ascii(self.outputs).encode())
        for split in (self.training, self.validation):
            for each in split:
                notes = [
                    (note.species, note.background, note.absent, note.span_s) for note in each.annotations
                ]
                digest.update(ascii((each.path.name, self.audio[each.path].length, notes)).encode())
            digest.update(b"|")
        return digest.hexdigest()


def prepare_corpus(
    data: Sequence[Path], negatives: Sequence[Path], recipe: Recipe, listener: Listener
) -> Corpus:
    wanted = {name_key(label.id) for label in read_training_catalogue(data).labels}
    if not wanted:
        raise TableError(f"{', '.join(map(str, data))}: no species to learn outside the test split")
    catalogue = read_training_catalogue([*data, *negatives])
    audio, failures = _decode_all([each.path for each in catalogue.recordings], recipe, listener)
    recordings = [
        _within_audio(each, audio[each.path], recipe, listener)
        for each in catalogue.recordings
        if each.path in audio
    ]
    labels = [label for label in catalogue.labels if name_key(label.id) in wanted]
    training, validation = _split([each for each in recordings if each.annotations], labels, recipe, listener)
    taught = {name for each in training for name in each.species}
    if lost := [label.id for label in labels if label.id not in taught]:
        if len(lost) == len(labels):
            raise TableError(f"{', '.join(map(str, data))}: no species has a readable training recording")
        listener.notice(f"Left out, for want of a readable training recording: {', '.join(lost)}")
    others = sorted(taught - {label.id for label in labels})
    kept = tuple(label for label in labels if label.id in taught)
    return Corpus(kept, tuple(others), training, validation, audio, tuple(failures))


def _decode_all(
    paths: Sequence[Path], recipe: Recipe, listener: Listener
) -> tuple[dict[Path, CachedAudio], list[str]]:
    audio, failures = {}, []
    pool = ThreadPoolExecutor(usable_cores())
    try:
        jobs = {path: pool.submit(cache_audio, path, rate_hz=recipe.audio.rate_hz) for path in paths}
        for done, (path, job) in enumerate(jobs.items(), start=1):
            try:
                audio[path] = job.result()
                if audio[path].damage:
                    listener.notice(f"{path}: {audio[path].damage}")
            except AudioError as error:
                failures.append(str(error))
                listener.notice(str(error))
            listener.advance("Decoding", done / len(paths), f"{done} of {len(paths)} files")
    finally:
        pool.shutdown(cancel_futures=True)
    return audio, failures


def _within_audio(recording: Recording, audio: CachedAudio, recipe: Recipe, listener: Listener) -> Recording:
    duration_s = audio.length / recipe.audio.rate_hz
    notes = tuple(note for note in recording.annotations if not note.span_s or note.span_s[0] < duration_s)
    if late := len(recording.annotations) - len(notes):
        listener.notice(
            f"{recording.path}: left out {late} labels that start after its end at {duration_s:.1f} s"
        )
    return replace(recording, annotations=notes)


def _split(
    recordings: Sequence[Recording], labels: Sequence[Label], recipe: Recipe, listener: Listener
) -> tuple[list[Recording], list[Recording]]:
    classes = {label.id for label in labels}

    def split(candidates: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
        rng = np.random.default_rng(recipe.schedule.seed)
        return split_validation(candidates, classes=classes, rng=rng, **recipe.validation.model_dump())

    training, validation = split(recordings)
    held_species = any(classes.intersection(each.species) for each in validation)
    if recipe.validation.share and not held_species and any(each.recordist for each in recordings):
        listener.notice(
            "Too few recordists to hold any back, so validation is by recording and is optimistic"
        )
        return split([replace(each, recordist="") for each in recordings])
    return training, validation
