"""Catalogues of fewer species."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from earbird.catalogue.recordings import Annotation, Catalogue
from earbird.errors import UsageError


def random_species(catalogue: Catalogue, count: int, *, seed: int) -> list[str]:
    names = [label.id for label in catalogue.labels]
    if count > len(names):
        raise UsageError(f"{count} species are asked for, but the catalogue has {len(names)}")
    return sorted(names[at] for at in np.random.default_rng(seed).permutation(len(names))[:count])


def with_species(catalogue: Catalogue, names: Collection[str]) -> Catalogue:
    """The recordings that have one of the species. Their other species become background."""

    def narrowed(note: Annotation) -> Annotation:
        kept, rest = (
            tuple(name for name in note.species if (name in names) == keep) for keep in (True, False)
        )
        return replace(note, species=kept, background=note.background + rest)

    return replace(
        catalogue,
        recordings=tuple(
            replace(each, annotations=tuple(map(narrowed, each.annotations)))
            for each in catalogue.recordings
            if any(name in names for name in each.species)
        ),
        labels=tuple(label for label in catalogue.labels if label.id in names),
    )
