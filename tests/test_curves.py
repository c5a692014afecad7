"""Precision curves, and thresholds from them."""

import numpy as np
import pytest
import tones
from scipy.special import expit, logit
from seasons import in_process, made_up_survey

from earbird.errors import TableError
from earbird.review import Review, sample_queue
from earbird.review.curves import SCORES, fit_curve
from earbird.review.thresholds import read_thresholds


def simulated(rng, verdicts, chance):
    """Most detections score low, and verdicts are spread evenly over the scores."""
    log_odds = logit(0.1) + rng.exponential(1.8, 4000)
    truth = rng.random(4000) < chance(log_odds)
    strata = np.digitize(expit(log_odds), [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
    weights = 1 / np.bincount(strata)[strata]
    judged = np.isin(np.arange(4000), rng.choice(4000, verdicts, replace=False, p=weights / weights.sum()))
    return log_odds, truth, fit_curve(log_odds, judged & truth, judged & ~truth)


def test_many_verdicts_give_the_curve_that_made_them():
    *_, curve = simulated(np.random.default_rng(0), 3000, lambda x: expit(1.3 * x - 0.5))
    assert curve.chance[1, 10:] == pytest.approx(expit(1.3 * logit(SCORES[10:] + 0.0005) - 0.5), abs=0.04)
    assert curve.pointwise(0.9) == pytest.approx(expit((logit(0.9) + 0.5) / 1.3), abs=0.03)
    assert (np.diff(curve.chance, axis=0) >= 0).all() and np.ptp(curve.chance[:, 50]) < 0.07


@pytest.mark.parametrize("chance", [lambda x: expit(1.5 * x), lambda x: 0.15 + 0.82 * (x > 1)])
def test_thresholds_keep_their_promise(chance):
    rng, reached = np.random.default_rng(1), []
    for _ in range(40):
        log_odds, truth, curve = simulated(rng, 100, chance)
        if (found := curve.threshold(0.9)).status == "ok":
            assert found.kept == np.sum(log_odds >= logit(found.score))
            reached.append(truth[log_odds >= logit(found.score)].mean())
    assert len(reached) >= 25 and np.mean(np.array(reached) >= 0.9) >= 0.9


def test_no_threshold_without_grounds():
    rng = np.random.default_rng(2)
    assert simulated(rng, 9, np.ones_like)[2].threshold(0.5).status == "more verdicts needed"
    assert simulated(rng, 12, np.ones_like)[2].threshold(0.999).status == "more verdicts needed"
    # A sound that fools the model at any score.
    assert simulated(rng, 300, lambda x: 0.7 * expit(3 * x))[2].threshold(0.9).status == "out of reach"
    log_odds = np.linspace(-2, 5, 500)
    only_the_best = fit_curve(log_odds, log_odds > 4, np.zeros(500, bool)).threshold(0.8)
    assert only_the_best.score >= 0.98


def test_export_uses_the_thresholds_of_the_verdicts(tmp_path, capsys):
    folder = made_up_survey(tmp_path / "survey", files=1, windows=900, species=2)
    assert in_process(capsys, "export", folder, "--precision", 0.9)[0] == 2
    review = Review(folder)
    for clip in (
        sample_queue(review, "Bird 0", count=50).clips + sample_queue(review, "Bird 1", count=3).clips
    ):
        review.judge(clip, "right" if clip["score"] > 0.6 else "wrong")
    status, printed, _ = in_process(capsys, "thresholds", folder, "-o", tmp_path / "own.csv")
    first, second = tones.table(tmp_path / "own.csv")
    assert (status, second["threshold"]) == (0, "") and "more verdicts needed" in printed
    assert 0.3 < float(first["threshold"]) < 0.7
    for option in (("--thresholds", tmp_path / "own.csv"), ("--precision", 0.9)):
        assert in_process(capsys, "export", folder, *option)[0] == 0
        rows = tones.table(folder / "detections.csv")
        own, other = (
            [float(x["score"]) for x in rows if x["common_name"] == name] for name in ("Bird 0", "Bird 1")
        )
        assert len(own) == int(first["kept"]) and min(own) >= float(first["threshold"]) and min(other) < 0.3


def test_a_table_of_thresholds_as_people_write_it(tmp_path):
    (table := tmp_path / "a.csv").write_text("Species;Threshold\nGreat Tit;0,7\nWren;85%\nRobin;NA\n")
    assert read_thresholds(table) == {"Great Tit": 0.7, "Wren": 0.85}
    for rows, cause in (("Wren,85", "from 0 to 1"), ("Wren,0.5\nWren,0.6", "another threshold")):
        table.write_text(f"species,threshold\n{rows}\n")
        with pytest.raises(TableError, match=cause):
            read_thresholds(table)
