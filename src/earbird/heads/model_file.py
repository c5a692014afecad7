"""A base and a head as one ordinary model file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import earbird
from earbird.analysis.gate import holds_no_bird
from earbird.cutters.kinds import Cutter
from earbird.cutters.windows import Windows
from earbird.heads.classes import HeadClasses
from earbird.heads.gathering import Material
from earbird.models.head_graph import Head, attach_head
from earbird.models.metadata import NAMES_KEY, Metadata, embedding_identity
from earbird.models.pooling import LogMeanExp, Pooling
from earbird.models.runtime import Runtime
from earbird.models.writing import serialise
from earbird.priors.ranges import carry_range
from earbird.priors.sightings import with_sightings
from earbird.progress import Listener, counted

_SHARPNESS = 0.7
_MOST_SILENCED = 0.2


def pooling_for(base: Metadata, *, keep_base_species: bool) -> Pooling:
    """The base's own species keep their scores only under its own pooling."""
    return base.pooling if keep_base_species else LogMeanExp(_SHARPNESS)


def model_bytes(
    path: Path,
    runtime: Runtime,
    material: Material,
    head: Head,
    *,
    name: str,
    thresholds: Sequence[float],
    provenance: Mapping[str, Any],
    keep_base_species: bool,
    listener: Listener,
) -> bytes:
    """`path` and `runtime` are the base's."""
    base, classes = runtime.metadata, material.classes
    first = len(base.labels)
    order = _all_in_order(classes, first) if keep_base_species else range(first, first + len(classes.labels))
    labels, claims = (*base.labels, *classes.labels), (*base.thresholds, *thresholds)
    same, sources = ((*range(first), *each) for each in (classes.same, classes.sources))
    metadata = replace(
        base,
        name=name,
        labels=tuple(labels[at] for at in order),
        thresholds=tuple(claims[at] for at in order),
        output="sigmoid",
        cutter=base.cutter if keep_base_species else _overlapping(base.cutter),
        pooling=pooling_for(base, keep_base_species=keep_base_species),
        gate=_gate(base, material, listener),
        elevations=(),
        sightings=(),
        description=f"{counted(len(classes.labels), 'class')} learnt on {base.name}"
        + (", and the rest of its own." if keep_base_species else "."),
        credit=base.credit and f"Its base, {base.name}: {base.credit}",
        provenance={
            "earbird": earbird.__version__,
            "base": base.identity,
            "base_name": base.name,
            "embedding": embedding_identity(base),
            **provenance,
        },
    )
    recordings = {each.recording.path: each.recording for each in material.examples}.values()
    metadata = with_sightings(
        metadata,
        (
            (
                [classes.labels[classes.columns[e]].id for e in each.species if e in classes.columns],
                each.circumstances,
            )
            for each in recordings
            if each.split != "validation"
        ),
    )
    extras = carry_range(runtime.extras, [sources[at] for at in order])
    for language, text in runtime.names.items():
        names = text.split("\n")
        extras[NAMES_KEY + language] = "\n".join("" if (e := same[at]) is None else names[e] for at in order)
    graph = attach_head(path, base, head, classes.sources, order if keep_base_species else None)
    return serialise(graph, metadata, extras)


def _overlapping(cutter: Cutter) -> Cutter:
    """For `identify`, so that no short call is heard only at a window's edge. A scan sets its own overlap."""
    if not isinstance(cutter, Windows):
        return cutter
    return replace(cutter, hop=min(cutter.hop, math.ceil(cutter.length / 2)))


def _gate(base: Metadata, material: Material, listener: Listener) -> str:
    """The base's test for birds, unless it would silence a new class that was given as a bird."""
    bags = [each.bag for each in material.examples]
    unheard = np.full((1, len(base.labels)), -np.inf, np.float32)
    for at, label in enumerate(material.classes.labels):
        if label.kind == "bird" and material.classes.sources[at] is None:
            own = (bag.embeddings[~bag.absent[:, at]] for bag in bags if bag.somewhere[at])
            if np.mean([holds_no_bird(unheard, each, base).all() for each in own]) > _MOST_SILENCED:
                listener.notice(
                    f"{label.id} often does not sound like a bird to {base.name}, so this model does without "
                    "its test for birds. If it is no bird, give its kind as animal, human or noise"
                )
                return ""
    return base.gate


def _all_in_order(classes: HeadClasses, first: int) -> list[int]:
    """Among the base's classes followed by the head's: the base's order, with what is new at the end."""
    order = list(range(first))
    for own, at in enumerate(classes.same, start=first):
        if at is not None and order[at] == at:
            order[at] = own
        else:
            order.append(own)
    return order
