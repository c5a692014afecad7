"""Splitting validation recordings off the training ones."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from earbird.catalogue.recordings import Recording

# The two kinds of negative are balanced like species. No species' name has a semicolon.
_NO_BIRD, _OTHER_BIRD = ";no bird", ";other bird"


def split_validation(
    recordings: Sequence[Recording],
    *,
    classes: Collection[str],
    share: float,
    negative_share: float,
    rng: np.random.Generator,
) -> tuple[list[Recording], list[Recording]]:
    """Divide recordings into (training, validation).

    Recordings whose split is `validation` are used where there are any. Otherwise a recordist's
    recordings move together, and one without a recordist moves alone. A group moves if that brings
    the species and the negatives nearer to their shares, and leaves each at least half for training.
    """
    held = {recording.path for recording in recordings if recording.split == "validation"}
    if not held:
        totals = _count(recordings, classes)
        wanted = {
            name: total * (share if name in classes else negative_share) for name, total in totals.items()
        }
        taken: Counter[str] = Counter()
        groups = _groups(recordings)
        for index in rng.permutation(len(groups)):
            counts = _count(groups[index], classes)
            gain = sum(
                (abs(taken[name] - wanted[name]) - abs(taken[name] + count - wanted[name])) / totals[name]
                for name, count in counts.items()
            )
            if gain > 0 and all(2 * (taken[name] + count) <= totals[name] for name, count in counts.items()):
                taken += counts
                held.update(recording.path for recording in groups[index])
    return (
        [recording for recording in recordings if recording.path not in held],
        [recording for recording in recordings if recording.path in held],
    )


def _groups(recordings: Sequence[Recording]) -> list[list[Recording]]:
    groups: dict[str | Path, list[Recording]] = defaultdict(list)
    for recording in recordings:
        groups[recording.recordist or recording.path].append(recording)
    return list(groups.values())


def _count(recordings: Sequence[Recording], classes: Collection[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for recording in recordings:
        known = [name for name in recording.species if name in classes]
        counts.update(known or [_OTHER_BIRD if recording.species else _NO_BIRD])
    return counts
