"""The decoded recordings and the classes of one training."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earbird.catalogue.recordings import Recording
from earbird.labels import Label
from earbird.training.examples.cache import CachedAudio
from earbird.training.examples.piece_cache import CachedPieces


@dataclass(frozen=True)
class Corpus:
    """`others` are the species of the negatives. They are learnt too, but left out of the model.

    A recipe that crops freely has `audio`, from which it takes windows of `window` samples. Any
    other has `pieces`. `noise` holds the training recordings' noise segments, if the recipe adds any.
    """

    labels: tuple[Label, ...]
    others: tuple[str, ...]
    training: Sequence[Recording]
    validation: Sequence[Recording]
    test: Sequence[Recording]
    window: int
    audio: dict[Path, CachedAudio]
    pieces: dict[Path, CachedPieces]
    noise: Sequence[CachedPieces]
    failures: tuple[str, ...]

    @property
    def outputs(self) -> list[str]:
        return [*(label.id for label in self.labels), *self.others]

    def length(self, recording: Recording) -> int:
        return (self.audio or self.pieces)[recording.path].length

    def piece_count(self, recording: Recording) -> int:
        if self.pieces:
            return len(self.pieces[recording.path])
        return math.ceil(self.length(recording) / self.window)

    def training_pieces(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for recording in self.training:
            counts.update(dict.fromkeys(recording.species, self.piece_count(recording)))
        return {label.id: counts[label.id] for label in self.labels}

    def fingerprint(self) -> str:
        """Changes with the recordings, their labels and their split, but not when their folder moves."""
        digest = hashlib.sha256(ascii(self.outputs).encode())
        for split in (self.training, self.validation):
            for each in split:
                notes = [
                    (note.species, note.background, note.absent, note.span_s) for note in each.annotations
                ]
                digest.update(
                    ascii((each.path.name, self.length(each), self.piece_count(each), notes)).encode()
                )
            digest.update(b"|")
        return digest.hexdigest()
