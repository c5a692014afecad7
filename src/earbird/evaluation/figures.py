"""The figures that sum up judged recordings."""

import numpy as np

from earbird.evaluation.bootstrap import Estimate, estimate_mean, resample_weights
from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import average_precision, class_metrics, true_ranks
from earbird.models.pooling import Doubles

TITLES = {
    "map": "MAP",
    "map_with_background": "MAP with background species",
    **{f"top_{n}": f"Top-{n} accuracy" for n in range(1, 6)},
    "coverage_error": "Coverage error",
    "auroc": "AUROC",
    "cmap": "cmAP",
    "claimed": "Own species claimed",
    "false_claims_known_birds": "False claims, known birds",
    "false_claims_other_birds": "False claims, other birds",
    "false_claims_no_birds": "False claims, no birds",
}


def summarise(judged: Judged, thresholds: Doubles) -> dict[str, Estimate]:
    """Every figure of TITLES that these recordings define."""
    figures = _ranking_figures(judged) | _class_figures(judged) | _claim_figures(judged, thresholds)
    return {name: estimate for name, estimate in figures.items() if estimate}


def _ranking_figures(judged: Judged) -> dict[str, Estimate | None]:
    rows = judged.in_scope & judged.known.all(axis=1)
    ranks = true_ranks(judged.scores[rows], judged.present[rows])
    with_background = true_ranks(judged.scores[rows], (judged.present | judged.background)[rows])
    return {
        "map": estimate_mean([average_precision(each) for each in ranks]),
        "map_with_background": estimate_mean([average_precision(each) for each in with_background]),
        **{f"top_{n}": estimate_mean([each[0] <= n for each in ranks]) for n in range(1, 6)},
        "coverage_error": estimate_mean([each[-1] for each in ranks]),
    }


def _class_figures(judged: Judged) -> dict[str, Estimate | None]:
    weights = resample_weights(len(judged.scores))
    totals, counts = np.zeros((2, 2, len(weights)))
    for at in np.flatnonzero(judged.present.any(axis=0)):
        values = np.array(
            class_metrics(judged.scores[:, at], judged.present[:, at], weights * judged.known[:, at])
        )
        totals += np.nan_to_num(values)
        counts += ~np.isnan(values)
    precision, auroc = totals / np.where(counts, counts, np.nan)
    return {
        "auroc": Estimate.of(auroc, len(judged.scores)),
        "cmap": Estimate.of(precision, len(judged.scores)),
    }


def _claim_figures(judged: Judged, thresholds: Doubles) -> dict[str, Estimate | None]:
    claims = judged.scores >= thresholds
    right, wrong = (claims & judged.present).any(axis=1), (claims & judged.wrong).any(axis=1)
    groups = {"known_birds": judged.in_scope, **judged.negatives}
    return {
        "claimed": estimate_mean(np.extract(judged.in_scope, right)),
        **{f"false_claims_{name}": estimate_mean(np.extract(rows, wrong)) for name, rows in groups.items()},
    }
