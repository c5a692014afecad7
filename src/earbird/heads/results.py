"""How well a head did on the examples that were held back, class by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbird.evaluation.bootstrap import Estimate
from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import class_metrics
from earbird.heads.classes import HeadClasses
from earbird.heads.examples import Example
from earbird.heads.validation import Validated
from earbird.labels import name_key
from earbird.models.pooling import Doubles, Pooling


@dataclass(frozen=True)
class ClassResult:
    """Of its `examples`, `tested` were scored by a head that never heard them, and `found` were claimed.

    `false_claims` is among `others`, the examples without it. A `pooled` threshold is that of all classes
    together. `base_average_precision` is the base's on the same examples, if it knows the class.
    """

    scientific_name: str
    common_name: str
    examples: int
    recordings: int
    recordists: int
    tested: int
    found: int
    others: int
    false_claims: int
    average_precision: float | None
    base_average_precision: float | None
    threshold: float
    pooled: bool


@dataclass(frozen=True)
class HeadTraining:
    """`validation` has the figures of `evaluate`, and `base_validation` the base's on the same examples.

    The base lacks `new` of the `species`. `failures` has a message for each unread file.
    """

    model_path: Path
    species: int
    new: int
    base: str
    licence: str
    classes: tuple[ClassResult, ...]
    validation: dict[str, Estimate]
    base_validation: dict[str, Estimate]
    failures: tuple[str, ...]


def judge_held_back(examples: Sequence[Example], validated: Validated) -> Judged:
    """A class counts only where its head had been taught it."""
    somewhere, nowhere = np.array([(e.bag.somewhere, e.bag.nowhere) for e in examples]).transpose(1, 0, 2)
    present, tested = somewhere & validated.tested, validated.tested
    # As in evaluation, a complete label leaves no class unknown: what it does not rule out is background.
    complete = np.array([each.recording.complete for each in examples]) & nowhere.any(axis=1)
    complete &= present.any(axis=1) | nowhere.all(axis=1)
    known = (tested & (somewhere | nowhere)) | complete[:, None]
    has_bird = [bool(e.bag.somewhere.any()) or e.truth.names_others for e in examples]
    return Judged(
        np.where(tested, validated.scores, 0),
        present,
        known & ~present & ~(nowhere & tested),
        known,
        np.array(has_bird),
        np.array([each.recording.is_soundscape for each in examples]),
        np.zeros(len(examples), bool),
    )


def base_scores(examples: Sequence[Example], classes: HeadClasses, pooling: Pooling) -> Doubles:
    """0 for a class that the base lacks."""
    rows = (np.where(classes.known, each.bag.heard, -100.0).astype(np.float64) for each in examples)
    return np.array([pooling.scores(pooling.evidence(each)) for each in rows])


def class_results(
    examples: Sequence[Example],
    classes: HeadClasses,
    judged: Judged,
    base: Doubles,
    thresholds: Doubles,
    pooled: Sequence[bool],
) -> tuple[ClassResult, ...]:
    results, claimed, wrong = [], judged.scores >= thresholds, judged.wrong
    for at, label in enumerate(classes.labels):
        own, present = [each for each in examples if each.bag.somewhere[at]], judged.present[:, at]
        counted = (present | wrong[:, at])[None].astype(float)
        ours, theirs = (float(class_metrics(e[:, at], present, counted)[0][0]) for e in (judged.scores, base))
        measured = present.any() and wrong[:, at].any()
        results.append(
            ClassResult(
                label.id,
                label.common_name,
                examples=len(own),
                recordings=len({each.key for each in own}),
                recordists=len({name_key(each.recording.recordist) for each in own} - {""}),
                tested=int(present.sum()),
                found=int((claimed[:, at] & present).sum()),
                others=int(wrong[:, at].sum()),
                false_claims=int((claimed[:, at] & wrong[:, at]).sum()),
                average_precision=ours if measured else None,
                base_average_precision=theirs if measured and classes.known[at] else None,
                threshold=float(thresholds[at]),
                pooled=bool(pooled[at]),
            )
        )
    return tuple(results)
