"""Dividing examples for cross-validation."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from earbird.cutters.pieces import Flags
from earbird.heads.examples import Example, class_shares
from earbird.labels import name_key

type Folds = NDArray[np.intp]

FOLDS = 5
# In place of a fold's number, for what is marked `validation` and what is made up.
NEVER_TAUGHT, ALWAYS_TAUGHT = -1, -2
_BLOCK_S = 60


def assign_folds(examples: Sequence[Example], rng: np.random.Generator) -> Folds:
    """Each example's fold. All classes, and the examples without one, are spread as evenly as they go."""
    folds = np.full(len(examples), NEVER_TAUGHT)
    taught = np.flatnonzero([each.recording.split != "validation" for each in examples])
    own = [examples[at] for at in taught.tolist()]
    shares = class_shares(own)
    groups = _groups(own, shares > 0)
    loads = np.zeros((FOLDS, shares.shape[1]))
    for members in sorted(
        (groups[at] for at in rng.permutation(len(groups))), key=lambda e: -shares[e].sum()
    ):
        share = shares[members].sum(axis=0)
        fold = int(np.argmin(loads @ (share + 1e-6)))
        loads[fold] += share
        folds[taught[members]] = fold
    return folds


def _groups(examples: Sequence[Example], has: Flags) -> list[list[int]]:
    """The examples that stay together: a recordist's, else a recording's, else a minute's.

    A group is broken up only if all that it holds is in no other, since none of that could be tested.
    """
    keys: list[Hashable] = [name_key(each.recording.recordist) or each.key for each in examples]
    # Copies of one file stay together, whoever is named for them.
    first = dict(zip((each.key for each in reversed(examples)), reversed(keys), strict=True))
    keys = [first[each.key] for each in examples]
    finer: list[list[Hashable]] = [
        [each.key for each in examples],
        [(each.key, each.span_s[0] // _BLOCK_S) for each in examples],
    ]
    for others in finer:
        confined = np.array([len({keys[at] for at in np.flatnonzero(column)}) == 1 for column in has.T])
        keys = [new if confined[row].all() else old for old, new, row in zip(keys, others, has, strict=True)]
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for at, key in enumerate(keys):
        groups[key].append(at)
    return list(groups.values())
