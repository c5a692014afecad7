"""Judging a survey's detections against labelled soundscapes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.intervals import INTERVAL_S
from earbird.catalogue.reading import read_test_catalogue, report_problems
from earbird.catalogue.recordings import Recording, Split
from earbird.cutters.pieces import Flags
from earbird.errors import TableError
from earbird.evaluation.scores import interval_examples
from earbird.labels import WILD_KINDS, LabelIndex
from earbird.models.pooling import Doubles
from earbird.progress import QUIET, SILENT, Listener
from earbird.storage import StrPath, as_paths
from earbird.survey.selection import Options
from earbird.survey.settings import USUAL_FLOOR
from earbird.survey.view import Survey, open_survey

_LEAST_OVERLAP_S = 1.5

# A recording's path, the number of one of its intervals, and a class's id.
Pair = tuple[str, int, str]


@dataclass(frozen=True)
class SurveyEvaluation:
    """Over pairs of a 5 s interval and a species. The last three figures are at the threshold."""

    model: str
    recordings: int
    intervals: int
    pooled_ap: float
    cmap: float
    recall: float
    precision: float | None
    false_per_hour: float
    unknown_species: tuple[str, ...]


def evaluate_survey(
    folder: StrPath,
    data: StrPath | Iterable[StrPath],
    *,
    split: Split = "",
    listener: Listener = QUIET,
    **options: Unpack[Options],
) -> SurveyEvaluation:
    """Judge each recording from its first timed label to its last. `options` are those of `open_survey`."""
    claimed = open_survey(folder, listener=listener, **options)
    ranked = open_survey(folder, listener=SILENT, **options | Options(min_conf=USUAL_FLOOR, sensitivity=1))
    report_problems(catalogue := read_test_catalogue(as_paths(data), split=split), listener)
    index = LabelIndex(claimed.labels)
    found = {label.id: index.match(label) for label in catalogue.labels}
    ids = {name: claimed.labels[at].id for name, at in found.items() if at is not None}
    labelled = _labelled(claimed, catalogue.recordings, listener)
    true = {(*key, ids[name]) for key, each in labelled.items() for name in each.species if name in ids}
    if not true:
        raise TableError(f"the labels name no species that {claimed.settings.model} knows")

    def judged(survey: Survey) -> dict[Pair, float]:
        pairs = _interval_scores(survey.detections())
        return {pair: s for pair, s in pairs.items() if pair in true or _is_false(pair, labelled, ids)}

    scores, claims, by_species = judged(ranked), judged(claimed), defaultdict(list)
    for pair in true | scores.keys():
        by_species[pair[2]].append((scores.get(pair, 0.0), pair in true))
    each_class = [_precision(pairs) for pairs in by_species.values() if any(right for _, right in pairs)]
    hits, named = len(true & claims.keys()), {name for each in labelled.values() for name in each.species}
    return SurveyEvaluation(
        claimed.settings.model,
        len({path for path, _ in labelled}),
        len(labelled),
        _precision([pair for pairs in by_species.values() for pair in pairs]),
        float(np.mean(each_class)),
        hits / len(true),
        hits / len(claims) if claims else None,
        (len(claims) - hits) / (len(labelled) * INTERVAL_S / 3600),
        tuple(sorted(named - ids.keys())),
    )


def _labelled(
    survey: Survey, recordings: Iterable[Recording], listener: Listener
) -> dict[tuple[str, int], Recording]:
    """Each interval to judge, by its recording's path in the survey. One between labels holds no bird."""
    scanned = {Path(each["file"]).resolve(): each["file"] for each in survey.files() if each["duration_s"]}
    labelled: dict[tuple[str, int], Recording] = {}
    for recording in recordings:
        if not (examples := {at or 0: each for (_, at), each in interval_examples([recording]).items()}):
            continue
        if (path := scanned.get(recording.path.resolve())) is None:
            listener.notice(f"{recording.path}: the survey holds no scan of it, so it is left out")
            continue
        between = Recording(recording.path, ())
        labelled |= {(path, at): examples.get(at, between) for at in range(min(examples), max(examples) + 1)}
    if not labelled:
        raise TableError("judging a survey needs rows with start_s and end_s for recordings that it holds")
    return labelled


def _is_false(pair: Pair, labelled: Mapping[tuple[str, int], Recording], ids: Mapping[str, str]) -> bool:
    if (interval := labelled.get(pair[:2])) is None or pair[2] in map(ids.get, interval.background):
        return False
    return interval.complete or not interval.annotations or pair[2] in map(ids.get, interval.absent)


def _interval_scores(rows: Mapping[str, NDArray[Any]]) -> dict[Pair, float]:
    """The best of the windows that overlap an interval by 1.5 s, or by half their length."""
    scores: dict[Pair, float] = {}
    species = np.isin(rows["kind"], WILD_KINDS)
    columns = (
        rows[name][species].tolist() for name in ("file", "start_s", "end_s", "scientific_name", "score")
    )
    for path, start_s, end_s, name, score in zip(*columns, strict=True):
        for at in range(int(start_s // INTERVAL_S), math.ceil(end_s / INTERVAL_S)):
            overlap_s = min(end_s, (at + 1) * INTERVAL_S) - max(start_s, at * INTERVAL_S)
            if overlap_s >= min(_LEAST_OVERLAP_S, (end_s - start_s) / 2):
                scores[path, at, name] = max(score, scores.get((path, at, name), 0))
    return scores


def _precision(pairs: Iterable[tuple[float, bool]]) -> float:
    """The average precision of scores and their truths. A true pair without a score is never found."""
    scores, truth = map(np.array, zip(*pairs, strict=True))
    return _found_precision(scores[scores > 0], truth[scores > 0]) / int(truth.sum())


def _found_precision(scores: Doubles, truth: Flags) -> float:
    ahead, true_ahead = (
        np.sort(-each).searchsorted(-scores[truth], "right") for each in (scores, scores[truth])
    )
    return float(np.sum(true_ahead / ahead))
