"""Holding recordings back from training. Every rule moves whole recordings."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from earbird.catalogue.recordings import Recording, Split
from earbird.labels import name_key
from earbird.progress import QUIET, Listener

# The two kinds of negative are balanced like species. No species' name has a semicolon.
_NO_BIRD, _OTHER_BIRD = ";no bird", ";other bird"


@dataclass(frozen=True)
class SplitRule:
    """`share` is held back of each species, and `negative_share` of the recordings without one."""

    kind: Literal["recordist", "species", "random"]
    share: float
    negative_share: float
    test_share: float = 0.0
    seed: int = 0


RULES = {
    "recordist": SplitRule("recordist", 0.15, 0.25),
    "species": SplitRule("species", 0.1, 0.25),  # Martinsson (2017)
    "random": SplitRule("random", 0.05, 0.25, test_share=0.01),  # Tóth and Czeba (2016)
}


def assign_splits(
    recordings: Sequence[Recording], rule: SplitRule, *, classes: Collection[str], listener: Listener = QUIET
) -> list[Recording]:
    """The recordings, each with a split. A split that some are marked with already is not drawn."""
    given = {recording.split for recording in recordings}
    splits: dict[Path, Split] = {each.path: each.split or "train" for each in recordings}
    rng = np.random.default_rng(rule.seed)
    shares: dict[Split, float] = {"test": rule.test_share, "validation": rule.share}
    for split, share in shares.items():
        if split in given or (split == "test" and not share):
            continue
        free = [each for each in recordings if splits[each.path] == "train"]
        # Shares are of the whole, also once the test recordings are gone.
        grown = len([each for each in recordings if each.split != "test"]) / max(len(free), 1)
        drawn = replace(
            rule, share=share * grown, negative_share=share if split == "test" else rule.negative_share
        )
        splits |= {each.path: split for each in _draw(free, classes, drawn, rng, listener)}
    return [replace(each, split=splits[each.path]) for each in recordings]


def _draw(
    recordings: Sequence[Recording],
    classes: Collection[str],
    rule: SplitRule,
    rng: np.random.Generator,
    listener: Listener,
) -> list[Recording]:
    if rule.kind != "recordist":
        return _at_random(recordings, classes, rule, rng)
    held = _by_recordist(recordings, classes, rule, rng)
    holds_species = any(name in classes for each in held for name in each.species)
    if rule.share and not holds_species and any(each.recordist for each in recordings):
        listener.notice("Too few recordists to hold any back, so the split is by recording and is optimistic")
        return _by_recordist([replace(each, recordist="") for each in recordings], classes, rule, rng)
    return held


def _by_recordist(
    recordings: Sequence[Recording], classes: Collection[str], rule: SplitRule, rng: np.random.Generator
) -> list[Recording]:
    """A recordist's recordings move together, and one without a recordist moves alone.

    A group moves if that brings the species and the negatives nearer to their shares, and leaves
    each at least half for training.
    """
    totals = _count(recordings, classes)
    wanted = {name: total * _share(name, rule) for name, total in totals.items()}
    by_recordist: dict[str | Path, list[Recording]] = defaultdict(list)
    for recording in recordings:
        by_recordist[name_key(recording.recordist) or recording.path].append(recording)
    taken: Counter[str] = Counter()
    held, groups = [], list(by_recordist.values())
    for index in rng.permutation(len(groups)):
        counts = _count(groups[index], classes)
        gain = sum(
            (abs(taken[name] - wanted[name]) - abs(taken[name] + count - wanted[name])) / totals[name]
            for name, count in counts.items()
        )
        if gain > 0 and all(2 * (taken[name] + count) <= totals[name] for name, count in counts.items()):
            taken += counts
            held += groups[index]
    return held


def _at_random(
    recordings: Sequence[Recording], classes: Collection[str], rule: SplitRule, rng: np.random.Generator
) -> list[Recording]:
    """The share of each species or of all recordings, rounded up. No species loses its last one.

    A recording with several species counts towards the share of its first.
    """
    left = _count(recordings, classes)
    held: list[Recording] = []
    strata: dict[str, list[Recording]] = defaultdict(list)
    for at in rng.permutation(len(recordings)):
        first, *_ = _count([recordings[at]], classes)
        strata[first if rule.kind == "species" or first not in classes else ""].append(recordings[at])
    for name, members in strata.items():
        # Rounded first, because 0.1 * 30 is a little more than 3.
        wanted = len(held) + math.ceil(round(len(members) * _share(name, rule), 9))
        for recording in members:
            counts = _count([recording], classes)
            if len(held) < wanted and all(left[each] > 1 for each in counts):
                left.subtract(counts)
                held.append(recording)
    return held


def _share(name: str, rule: SplitRule) -> float:
    return rule.negative_share if name in (_NO_BIRD, _OTHER_BIRD) else rule.share


def _count(recordings: Sequence[Recording], classes: Collection[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for recording in recordings:
        known = [name for name in recording.species if name in classes]
        counts.update(known or [_OTHER_BIRD if recording.species else _NO_BIRD])
    return counts
