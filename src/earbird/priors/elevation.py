"""Martinsson's (2017) fusion of audio scores with the elevation of a recording."""

from collections.abc import Sequence

import numpy as np

from earbird.models.metadata import Elevations, Metadata
from earbird.models.pooling import Doubles

HIGHEST_M = 5000
_LEAST_RECORDINGS = 10


def elevations_of(metres: Sequence[float]) -> Elevations:
    """One species' statistics, from the elevation of each of its training recordings."""
    # Equal values must give a deviation of exactly 0, which rounding would spoil.
    deviation_m = float(np.std(metres)) if len(set(metres)) > 1 else 0.0
    return Elevations(len(metres), float(np.mean(metres)) if metres else 0.0, deviation_m)


def densities(species: Sequence[Elevations], elevation_m: float) -> Doubles:
    """Each species' chance per metre of being recorded there: a normal mixed with a uniform density."""
    count, mean_m, deviation_m = np.array([(s.count, s.mean_m, s.deviation_m) for s in species]).T
    known = (count >= _LEAST_RECORDINGS) & (deviation_m > 0)
    uniform_share, deviation_m = 1 / np.where(known, count, 1), np.where(known, deviation_m, 1)
    distance = (min(max(elevation_m, 0), HIGHEST_M) - mean_m) / deviation_m
    normal = np.exp(-(distance**2) / 2) / (deviation_m * np.sqrt(2 * np.pi))
    mixed: Doubles = (1 - uniform_share) * normal + uniform_share / HIGHEST_M
    return mixed


def fuse_elevation(scores: Doubles, model: Metadata, elevation_m: float | None) -> Doubles:
    """A softmax's scores given the elevation. They stay as they are if either side knows none."""
    if elevation_m is None or not model.elevations:
        return scores
    joint = scores * densities(model.elevations, elevation_m)
    return joint / float(joint.sum())
