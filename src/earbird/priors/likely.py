"""The species to expect at a place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbird.circumstances import Circumstances
from earbird.labels import Label
from earbird.priors.prior import Prior


@dataclass(frozen=True)
class Likely:
    """`occurrence` is the range model's, from 0 to 1. None if only training recordings put it here."""

    scientific_name: str
    common_name: str
    kind: str
    occurrence: float | None


def likely_species(prior: Prior, labels: Sequence[Label], known: Circumstances) -> list[Likely]:
    expected, occurrence = prior.likely(known)
    order = np.argsort(-occurrence, kind="stable")
    return [
        Likely(labels[at].id, labels[at].common_name, labels[at].kind, None if np.isnan(share) else share)
        for at, share in zip(order.tolist(), occurrence[order].tolist(), strict=True)
        if expected[at] and labels[at].is_wild
    ]
