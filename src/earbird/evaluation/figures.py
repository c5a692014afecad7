"""The figures that sum up judged recordings."""

import numpy as np

from earbird.evaluation.bootstrap import Estimate, Resampled, estimates, resample_weights, resampled_mean
from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import (
    average_precision,
    class_metrics,
    micro_average_precision,
    ranking_loss,
    true_ranks,
)
from earbird.models.pooling import Doubles

TITLES = {
    "map": "MAP",
    "map_with_background": "MAP with background species",
    "map_soundscapes": "MAP on soundscapes",
    "thesis_map": "Thesis-compatible MAP",
    **{f"top_{n}": f"Top-{n} accuracy" for n in range(1, 6)},
    "coverage_error": "Coverage error",
    "ranking_loss": "Ranking loss",
    "auroc": "AUROC",
    "cmap": "cmAP",
    "micro_ap": "Micro-averaged AP",
    "claimed": "Own species claimed",
    "false_claims_known_birds": "False claims, known birds",
    "false_claims_other_birds": "False claims, other birds",
    "false_claims_no_birds": "False claims, no birds",
}


def summarise(judged: Judged, thresholds: Doubles | None) -> dict[str, Estimate]:
    return estimates(resample(judged, thresholds))


def resample(judged: Judged, thresholds: Doubles | None) -> dict[str, Resampled]:
    """Every figure of TITLES that these recordings define. Without thresholds there are no claims."""
    figures = _ranking_figures(judged) | _class_figures(judged)
    if thresholds is not None:
        figures |= _claim_figures(judged, thresholds)
    return {name: figure for name, figure in figures.items() if not np.isnan(figure.values[0])}


def _ranking_figures(judged: Judged) -> dict[str, Resampled]:
    rows = judged.ranked
    ranks = true_ranks(judged.scores[rows], judged.present[rows])
    with_background = true_ranks(judged.scores[rows], (judged.present | judged.background)[rows])
    precision = np.array([average_precision(each) for each in ranks])
    best = np.array([each[0] for each in ranks])
    return {
        "map": resampled_mean(precision),
        "map_with_background": resampled_mean([average_precision(each) for each in with_background]),
        "map_soundscapes": resampled_mean(precision[judged.soundscape[rows]]),
        "thesis_map": resampled_mean(np.where(best == 1, 1, 0.5 / best)),
        **{f"top_{n}": resampled_mean(best <= n) for n in range(1, 6)},
        "coverage_error": resampled_mean([each[-1] for each in ranks]),
        "ranking_loss": resampled_mean([ranking_loss(each, judged.scores.shape[1]) for each in ranks]),
    }


def _class_figures(judged: Judged) -> dict[str, Resampled]:
    count = len(judged.scores)
    weights = resample_weights(count)
    totals, counts = np.zeros((2, 2, len(weights)))
    for at in np.flatnonzero(judged.present.any(axis=0)):
        known = weights if judged.known[:, at].all() else weights * judged.known[:, at]
        values = np.array(class_metrics(judged.scores[:, at], judged.present[:, at], known))
        totals += np.nan_to_num(values)
        counts += ~np.isnan(values)
    precision, auroc = totals / np.where(counts, counts, np.nan)
    if not np.isnan(precision[1:]).all():
        # Resampling raises the precision of a class with few recordings, often past the whole interval.
        precision[1:] = (precision[1:] - np.nanmedian(precision[1:]) + precision[0]).clip(0, 1)
    micro = micro_average_precision(judged.scores, judged.present, judged.known, weights)
    return {
        "auroc": Resampled(auroc, count),
        "cmap": Resampled(precision, count),
        "micro_ap": Resampled(micro, count),
    }


def _claim_figures(judged: Judged, thresholds: Doubles) -> dict[str, Resampled]:
    claims = (judged.scores >= thresholds) & ~judged.silent[:, None]
    right, wrong = (claims & judged.present).any(axis=1), (claims & judged.wrong).any(axis=1)
    groups = {"known_birds": judged.in_scope, **judged.negatives}
    return {
        "claimed": resampled_mean(np.extract(judged.in_scope, right)),
        **{f"false_claims_{name}": resampled_mean(np.extract(rows, wrong)) for name, rows in groups.items()},
    }
