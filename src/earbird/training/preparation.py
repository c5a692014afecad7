"""From catalogues, or from the thesis's folders of segments, to a corpus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from earbird.catalogue.reading import read_training_catalogue, report_problems
from earbird.catalogue.recordings import Catalogue, Recording
from earbird.catalogue.segments import Segments, read_segments
from earbird.catalogue.splits import assign_splits
from earbird.cutters.kinds import Cutter
from earbird.cutters.median_clipping import SignalSegments
from earbird.cutters.windows import Windows
from earbird.errors import AudioError, TableError, UsageError
from earbird.labels import Label, name_key
from earbird.parallel import each_recording
from earbird.progress import Listener
from earbird.training.corpus import Corpus
from earbird.training.examples.cache import CachedAudio, cache_audio
from earbird.training.examples.piece_cache import CachedPieces, cache_pieces
from earbird.training.recipe import Recipe


class _Decoder:
    """Fills the cache on every core, and notes the files that could not be read."""

    def __init__(self, recipe: Recipe, listener: Listener) -> None:
        self._rate_hz, self._listener = recipe.cutter.rate_hz, listener
        self.failures: list[str] = []

    def audio(self, paths: Sequence[Path]) -> dict[Path, CachedAudio]:
        return self._each(lambda path: cache_audio(path, rate_hz=self._rate_hz), paths)

    def pieces(self, files: Mapping[Path, Sequence[Path]], cutter: Cutter) -> dict[Path, CachedPieces]:
        return self._each(lambda path: cache_pieces(files[path], cutter, rate_hz=self._rate_hz), list(files))

    def _each[Cached: (CachedAudio, CachedPieces)](
        self, work: Callable[[Path], Cached], paths: Sequence[Path]
    ) -> dict[Path, Cached]:
        cached = {}
        for done, (path, result) in enumerate(zip(paths, each_recording(work, paths), strict=True), start=1):
            if isinstance(result, AudioError):
                self.failures.append(str(result))
                self._listener.notice(str(result))
            else:
                cached[path] = result
                if result.damage:
                    self._listener.notice(f"{path}: {result.damage}")
            self._listener.advance("Decoding", done / len(paths), f"{done} of {len(paths)} files")
        return cached


def prepare_corpus(
    data: Sequence[Path], negatives: Sequence[Path], recipe: Recipe, listener: Listener
) -> Corpus:
    """Without `data`, the recipe's paths name folders of segments."""
    decoder, cutter = _Decoder(recipe, listener), recipe.cutter.build()
    window = cutter.shape[0]
    if data:
        segments, (catalogue, labels) = None, _read_catalogues(data, negatives)
        files = {each.path: [each.path] for each in catalogue.recordings}
    else:
        segments, cutter = _read_segments(recipe, negatives), Windows(window, window)
        catalogue, labels, files = segments.catalogue, list(segments.catalogue.labels), segments.files
    report_problems(catalogue, listener)
    audio = decoder.audio(list(files)) if recipe.crops_freely else {}
    pieces = {} if recipe.crops_freely else decoder.pieces(files, cutter)
    lengths_s = {path: each.length / recipe.cutter.rate_hz for path, each in (audio or pieces).items()}
    training, validation, test = _split(catalogue, lengths_s, labels, recipe, listener)
    kept, others = _classes(labels, training, recipe, listener)

    noise: list[CachedPieces] = []
    if recipe.augment.noise_segments:
        if segments:
            found = decoder.pieces(segments.noise, cutter).values()
            noise = [replace(each, intervals=[], noise_segments=len(each)) for each in found]
        elif isinstance(cutter, SignalSegments):
            noise = [pieces[each.path] for each in training]
        else:
            noise = [*decoder.pieces({e.path: [e.path] for e in training}, SignalSegments(window)).values()]
        if not any(each.noise_segments for each in noise):
            listener.notice("There are no noise segments, so none are added")
    failures = (*catalogue.failures, *decoder.failures)
    return Corpus(kept, others, training, validation, test, window, audio, pieces, noise, failures)


def _read_catalogues(data: Sequence[Path], negatives: Sequence[Path]) -> tuple[Catalogue, list[Label]]:
    """All recordings, and the labels of those that are not only negatives."""
    catalogue = read_training_catalogue(data)
    if not (wanted := {name_key(label.id) for label in catalogue.labels}):
        raise TableError(f"{', '.join(map(str, data))}: no species to learn outside the test split")
    if negatives:
        catalogue = read_training_catalogue([*data, *negatives])
    return catalogue, [label for label in catalogue.labels if name_key(label.id) in wanted]


def _read_segments(recipe: Recipe, negatives: Sequence[Path]) -> Segments:
    paths = recipe.paths
    if not paths.training:
        raise UsageError("there is nothing to train on: give DATA, or a recipe whose paths name a corpus")
    if negatives or recipe.cutter.kind == "cells":
        raise UsageError('a prepared corpus works neither with negatives nor with the cutter "cells"')
    noise = paths.noise if recipe.augment.noise_segments else ""
    return read_segments(
        Path(paths.training), *(Path(each) if each else None for each in (paths.validation, noise))
    )


def _split(
    catalogue: Catalogue,
    lengths_s: Mapping[Path, float],
    labels: Sequence[Label],
    recipe: Recipe,
    listener: Listener,
) -> list[list[Recording]]:
    """The readable recordings of training, of validation, and of the recipe's own test split."""
    readable = (e.ending_at(lengths_s[e.path], listener) for e in catalogue.recordings if e.path in lengths_s)
    recordings = assign_splits(
        [each for each in readable if each.annotations],
        recipe.validation.build(),
        classes={label.id for label in labels},
        listener=listener,
    )
    return [[each for each in recordings if each.split == split] for split in ("train", "validation", "test")]


def _classes(
    labels: Sequence[Label], training: Sequence[Recording], recipe: Recipe, listener: Listener
) -> tuple[tuple[Label, ...], tuple[str, ...]]:
    """The labels that have a training recording, and the other species that get an output."""
    taught = {name for each in training for name in each.species}
    if not (kept := tuple(label for label in labels if label.id in taught)):
        raise TableError("no species has a readable training recording")
    if lost := [label.id for label in labels if label.id not in taught]:
        listener.notice(f"Left out, for want of a readable training recording: {', '.join(lost)}")
    if recipe.schedule.loss == "sigmoid":
        return kept, tuple(sorted(taught - {label.id for label in labels}))
    if len(kept) < 2:
        raise TableError(f"a softmax needs two species to choose between, and there is only {kept[0].id}")
    # Dropping outputs at export would change a softmax. Its negatives serve the threshold alone.
    return kept, ()
