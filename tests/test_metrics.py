import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from earbird.evaluation.bootstrap import estimate_mean
from earbird.evaluation.figures import summarise
from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import class_metrics
from earbird.evaluation.thresholds import choose_threshold


def judged(scores, present, background=None, known=None, has_bird=None):
    scores, present = np.array(scores, float), np.array(present, bool)
    return Judged(
        scores,
        present,
        np.zeros_like(present) if background is None else np.array(background, bool),
        np.ones_like(present) if known is None else np.array(known, bool),
        present.any(axis=1) if has_bird is None else np.array(has_bird, bool),
    )


def figures(*arguments, **options):
    return {
        name: each.value for name, each in summarise(judged(*arguments, **options), np.array(0.5)).items()
    }


def test_true_classes_at_ranks_1_2_and_4():
    found = figures([[4, 3, 2, 1]] * 3, np.eye(4)[[0, 1, 3]])
    assert found["map"] == pytest.approx(0.58333, abs=1e-5)
    assert found["coverage_error"] == pytest.approx(2.33333, abs=1e-5)
    assert [found[f"top_{n}"] for n in range(1, 6)] == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1, 1])


def test_a_background_species_at_rank_3():
    found = figures([[3, 2, 1]], [[1, 0, 0]], [[0, 0, 1]])
    assert (found["map"], found["map_with_background"]) == pytest.approx((1, 0.83333), abs=1e-5)


def test_ties_count_against_the_model():
    found = figures([[1, 1, 1]], [[1, 0, 0]])
    assert (found["map"], found["top_2"], found["top_3"]) == pytest.approx((1 / 3, 0, 1))


@given(seed=st.integers(0, 10**6), levels=st.sampled_from([3, 10, 10**6]))
def test_figures_agree_with_scikit_learn(seed, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=(30, 6)) / levels
    present = np.eye(6, dtype=bool)[np.arange(30) % 6] | (rng.random((30, 6)) < 0.1)
    background = rng.random((30, 6)) < 0.2
    expected = {
        "map": metrics.label_ranking_average_precision_score(present, scores),
        "map_with_background": metrics.label_ranking_average_precision_score(present | background, scores),
        "coverage_error": metrics.coverage_error(present, scores),
        "auroc": metrics.roc_auc_score(present, scores),
        "cmap": metrics.average_precision_score(present, scores),
    }
    found = figures(scores, present, background)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_top_n_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, true = rng.random((50, 8)), np.arange(50) % 8
    found = figures(scores, np.eye(8)[true])
    for n in range(1, 6):
        assert found[f"top_{n}"] == pytest.approx(metrics.top_k_accuracy_score(true, scores, k=n))


@given(seed=st.integers(0, 10**6))
def test_weights_stand_for_repeated_recordings(seed):
    rng = np.random.default_rng(seed)
    scores, truth, counts = rng.integers(8, size=40) / 8, np.arange(40) % 2 == 0, rng.integers(4, size=40)
    repeated = truth.repeat(counts), scores.repeat(counts)
    expected = metrics.average_precision_score(*repeated), metrics.roc_auc_score(*repeated)
    assert np.ravel(class_metrics(scores, truth, counts[None].astype(float))) == pytest.approx(expected)


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(1).exponential(size=300)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    found = estimate_mean(values)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.015)


def test_claims_spare_background_species_and_what_is_unknown():
    found = figures(
        [[0.9, 0.1], [0.4, 0.9], [0.9, 0.1], [0.1, 0.9], [0.1, 0.1], [0.1, 0.9]],
        [[1, 0], [1, 0], [0, 0], [0, 0], [0, 0], [0, 0]],
        background=[[0, 0], [0, 0], [1, 0], [1, 0], [0, 0], [0, 0]],
        known=[[1, 1]] * 5 + [[1, 0]],
        has_bird=[1, 1, 1, 1, 0, 0],
    )
    assert [found[name] for name in found if "claim" in name] == [0.5, 0.5, 0.5, 0]


def threshold(true_scores, other_scores):
    scores = np.r_[true_scores, other_scores][:, None]
    present = np.arange(len(scores))[:, None] < len(true_scores)
    cases = judged(scores, present, has_bird=np.ones(len(scores)))
    return choose_threshold(cases, false_claims={"other_birds": 0.1, "no_birds": 0.02})


def test_the_threshold_lies_in_the_middle_of_a_clear_gap():
    assert threshold([0.8, 0.9], [0.1, 0.2]) == pytest.approx(0.5)


def test_the_threshold_keeps_false_claims_on_new_recordings_within_the_share():
    rng = np.random.default_rng(0)
    # Scores are uniform, so the share of new negatives above a threshold t is 1 - t.
    shares = [1 - threshold(rng.random(200), rng.random(39)) for _ in range(300)]
    assert 0.07 < np.mean(shares) < 0.105
