"""The cutter's own pieces as training examples."""

from collections.abc import Sequence

import numpy as np

from earbird.audio.blocks import Floats
from earbird.catalogue.recordings import Recording
from earbird.catalogue.timeline import Timeline, combined_labels
from earbird.training.corpus import Corpus
from earbird.training.examples.piece_cache import CachedPieces
from earbird.training.examples.stock import Entry, Example, Stock
from earbird.training.recipe import Recipe


class Pieces(Stock):
    """Every piece that teaches something. To a softmax, one without a species does not."""

    def __init__(self, recordings: Sequence[Recording], corpus: Corpus, recipe: Recipe) -> None:
        self._rate_hz, names = recipe.cutter.rate_hz, corpus.outputs
        self._pieces: list[tuple[CachedPieces, int, Timeline]] = []
        outputs = {name: at for at, name in enumerate(names)}
        entries: list[Entry] = []
        for recording in recordings:
            cached, timeline = corpus.pieces[recording.path], Timeline(recording, outputs)
            for number in range(len(cached)):
                target, known = self._label(cached, number, timeline)
                if target.any() or (known.any() and recipe.schedule.loss == "sigmoid"):
                    species = [names[at] for at in np.flatnonzero(target)] or [""]
                    entries += [(len(self._pieces), name, 1.0) for name in species]
                    self._pieces.append((cached, number, timeline))
        super().__init__(entries, corpus, recipe)

    def __len__(self) -> int:
        return len(self._pieces)

    def example(self, number: int, rng: np.random.Generator, *, towards_song: bool = True) -> Example:
        cached, at, timeline = self._pieces[number]
        return Example(cached.piece(at), *self._label(cached, at, timeline))

    def _label(self, cached: CachedPieces, number: int, timeline: Timeline) -> tuple[Floats, Floats]:
        intervals = cached.intervals[number] if timeline.timed else [[0, cached.length]]
        return combined_labels([timeline.label(a / self._rate_hz, b / self._rate_hz) for a, b in intervals])
