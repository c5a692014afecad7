import base64
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import earbird
from earbird.evaluation.bootstrap import differences, resampled_mean, spread_of
from earbird.evaluation.figures import resample, summarise
from earbird.evaluation.judged import Judged
from earbird.evaluation.metrics import class_metrics, micro_average_precision
from earbird.evaluation.species import confusion_matrix, hardest_first, imbalance, species_results
from earbird.evaluation.thresholds import choose_threshold
from earbird.labels import Label


def judged(scores, present, background=None, known=None, has_bird=None):
    scores, present = np.array(scores, float), np.array(present, bool)
    return Judged(
        scores,
        present,
        np.zeros_like(present) if background is None else np.array(background, bool),
        np.ones_like(present) if known is None else np.array(known, bool),
        present.any(axis=1) if has_bird is None else np.array(has_bird, bool),
        present.sum(axis=1) > 1,
        np.zeros(len(scores), bool),
    )


def figures(*arguments, **options):
    return {
        name: each.value for name, each in summarise(judged(*arguments, **options), np.array(0.5)).items()
    }


def test_true_classes_at_ranks_1_2_and_4():
    found = figures([[4, 3, 2, 1]] * 3, np.eye(4)[[0, 1, 3]])
    assert found["map"] == pytest.approx(0.58333, abs=1e-5)
    assert found["thesis_map"] == pytest.approx(0.45833, abs=1e-5)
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
        "ranking_loss": metrics.label_ranking_loss(present, scores),
        "micro_ap": metrics.average_precision_score(present, scores, average="micro"),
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
    found = resampled_mean(values).estimate()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.015)


def test_micro_ap_counts_repeats_and_only_known_pairs():
    rng = np.random.default_rng(0)
    scores, known, counts = (
        rng.random((600, 4)).round(2),
        rng.random((600, 4)) < 0.8,
        rng.integers(3, size=600),
    )
    truth = known & (rng.random((600, 4)) < scores)
    weights = np.broadcast_to(counts[:, None], known.shape)[known]
    expected = metrics.average_precision_score(truth[known], scores[known], sample_weight=weights)
    assert micro_average_precision(scores, truth, known, counts[None].astype(float)) == pytest.approx(
        [expected]
    )


def test_every_interval_holds_its_value_with_two_recordings_a_class():
    present = np.eye(150, dtype=bool)[np.arange(300) % 150]
    scores = np.random.default_rng(0).normal(size=present.shape) + 2 * present
    found = summarise(judged(scores, present), None)
    assert [name for name, each in found.items() if not each.low < each.value < each.high] == []


def test_soundscapes_have_a_map_of_their_own():
    found = figures([[3, 2, 1], [3, 2, 1]], [[1, 0, 1], [0, 1, 0]])
    assert found["map_soundscapes"] == pytest.approx(0.83333, abs=1e-5)


def test_paired_intervals_agree_with_scipy_and_are_narrower():
    rng = np.random.default_rng(0)
    present = np.eye(5, dtype=bool)[np.arange(300) % 5]
    old = rng.random((300, 5)) + 0.3 * present
    new = old + 0.05 * present
    hits = [(each.argmax(axis=1) == present.argmax(axis=1)) * 1.0 for each in (new, old)]
    expected = stats.bootstrap((hits[0] - hits[1],), np.mean, method="percentile", rng=0).confidence_interval
    resampled = [resample(judged(each, present), None) for each in (new, old)]
    found, alone = differences(*resampled)["top_1"], resampled[0]["top_1"].estimate()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.007)
    assert found.high - found.low < 0.6 * (alone.high - alone.low)


def test_the_spread_over_seeds_divides_by_their_number():
    spread = spread_of([{"map": resampled_mean([value]).estimate()} for value in (0.4, 0.6)])["map"]
    assert (spread.mean, spread.deviation) == pytest.approx((0.5, 0.1))


def test_species_analyses_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    true = rng.integers(45, size=900)
    scores = rng.random((900, 45)) + 0.3 * np.eye(45)[true]
    cases, labels = judged(scores, np.eye(45)[true]), [Label(f"{at:02}") for at in range(45)]
    results = species_results(cases, labels, {label.id: at for at, label in enumerate(labels)})
    confusion = metrics.confusion_matrix(true, scores.argmax(axis=1))
    np.testing.assert_array_equal(confusion_matrix(cases), confusion)
    assert [each.attracted for each in results] == (confusion.sum(axis=0) - confusion.diagonal()).tolist()
    assert [each.accuracy for each in results] == pytest.approx(
        metrics.recall_score(true, scores.argmax(axis=1), average=None)
    )
    assert [each.average_precision for each in results] == pytest.approx(
        metrics.average_precision_score(np.eye(45)[true], scores, average=None)
    )
    groups = imbalance(results)
    assert groups.shape == (15, 3)
    assert groups[0] == pytest.approx([43, confusion[:, 42:].sum() / 3, confusion[42:].sum() / 3])


def test_the_hardest_species_tie_by_reciprocal_rank_then_by_name():
    cases = judged([[4, 4, 1, 0], [4, 1, 3, 2], [4, 1, 3, 2], [1, 2, 3, 4]], np.eye(4))
    results = species_results(cases, [Label(name) for name in "CBAD"], {})
    assert [each.scientific_name for each in hardest_first(results)] == ["B", "A", "C", "D"]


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


def test_resampled_sums_are_exact_beyond_what_a_byte_or_two_can_hold():
    rng = np.random.default_rng(0)
    truth, weights = rng.random(3000) < 0.001, rng.integers(200, 256, (2, 3000)).astype(np.uint8)
    scores = rng.random(3000).round(2)
    references = (metrics.average_precision_score, metrics.roc_auc_score)
    expected = [
        [each(truth, scores, sample_weight=row.astype(float)) for row in weights] for each in references
    ]
    np.testing.assert_allclose(class_metrics(scores, truth, weights), expected)


def test_the_report_names_the_most_confused_of_999_classes(tmp_path):
    names = [f"Avis n{at:03}" for at in range(999)]
    (tmp_path / "a.csv").write_text(
        "\n".join(["file,species", *(f"{at}.wav,{names[at % 999]}" for at in range(1001))])
    )
    (tmp_path / "run.txt").write_text("\n".join(f"{at};{names[(at + 500) % 999]};0.9" for at in range(1001)))
    earbird.evaluate(tmp_path / "a.csv", scores=tmp_path / "run.txt", report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    close_up = base64.b64decode(re.search(r'most confused species" src="[^,]*,([^"]*)', page)[1]).decode()
    assert len(named := set(re.findall(r"Avis n\d+", close_up))) == 40 and {names[1], names[501]} < named
    assert len(page) < 1_000_000
