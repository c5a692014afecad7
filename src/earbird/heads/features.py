"""What a head sees of an embedding: the main directions of its likeness to some training pieces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbird.audio.blocks import Floats
from earbird.models.head_graph import Landmarks, directions_from

_LANDMARKS, _DIRECTIONS = 1536, 512
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Features:
    """Kernel principal components (Schölkopf et al. 1998). Their `variances` add up to 1 for any base."""

    landmarks: Landmarks
    usual: Floats
    directions: Floats
    variances: Floats

    @staticmethod
    def of(embeddings: Sequence[Floats], rng: np.random.Generator) -> Features:
        """From the embeddings (pieces, width) of each bag."""
        pieces = [piece for each in embeddings for piece in each]
        sample = np.array([pieces[at] for at in rng.permutation(len(pieces))[:_LANDMARKS]])
        centre = sample.mean(axis=0)
        landmarks = Landmarks(centre, directions_from(centre, sample).T)
        likeness = landmarks.likeness(sample)
        usual = likeness.mean(axis=0)
        sums, directions = np.linalg.eigh(likeness - usual - usual[:, None] + usual.mean())
        kept = np.flatnonzero(sums > _LEAST_VARIANCE * len(sample))[-_DIRECTIONS:]
        sums, directions = sums[kept], directions[:, kept] - directions[:, kept].mean(axis=0)
        scales = np.sqrt(len(sample) / (sums * sums.sum()))
        return Features(landmarks, usual, (directions * scales).astype(np.float32), sums / sums.sum())

    def __call__(self, embeddings: Floats) -> Floats:
        """A last feature of 1 carries the bias."""
        values = (self.landmarks.likeness(embeddings) - self.usual) @ self.directions
        return np.pad(values, ((0, 0), (0, 1)), constant_values=1)
