"""The parts of a training on a base model, against references."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from bases import write_base
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.decomposition import KernelPCA

from earbird.analysis.embedding import Embedded
from earbird.catalogue.recordings import Annotation, Recording
from earbird.evaluation.judged import Judged
from earbird.evaluation.thresholds import choose_thresholds
from earbird.heads.classes import HeadClasses
from earbird.heads.copies import _Part
from earbird.heads.examples import Bag, examples_of
from earbird.heads.features import Features
from earbird.heads.fitting import Learner
from earbird.heads.folds import assign_folds
from earbird.heads.lbfgs import minimise
from earbird.heads.validation import _calibrate
from earbird.labels import Label
from earbird.models.head_graph import attach_head
from earbird.models.pooling import sigmoid
from earbird.models.runtime import Runtime
from earbird.models.writing import serialise

CLASSES = HeadClasses(tuple(map(Label, "abc")), {"a": 0, "b": 1, "c": 2}, (None,) * 3, (None,) * 3)


def examples(name, seconds, *notes, recordist=""):
    spans_s, blank = np.c_[0:seconds, 1 : seconds + 1].astype(float), np.zeros((seconds, 3), np.float32)
    recording = Recording(Path(name), notes, recordist=recordist)
    return examples_of(recording, name, Embedded(spans_s, blank, blank, seconds, ""), blank, CLASSES)


def random_bags(rng, width, classes):
    bags = []
    for size in rng.integers(1, 5, 40):
        state = rng.choice(3, (size, classes), p=[0.1, 0.8, 0.1])
        values = (rng.normal(size=(size, each)).astype(np.float32) for each in (width, classes))
        bags.append(Bag(*values, state == 0, state == 1, (state != 1).any(axis=0)))
    return bags


def test_what_each_kind_of_label_says_of_each_piece():
    notes = Annotation(("a", "b"), background=("c",)), Annotation(("b",), span_s=(1.2, 1.6))
    [example] = examples("x", 4, *notes, Annotation(absent=("a",), span_s=(1.5, 4)))
    bag = example.bag
    assert bag.present.T.tolist() == [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert bag.absent.T.tolist() == [[0, 0, 1, 1], [1, 0, 1, 1], [0, 0, 0, 0]]
    assert bag.somewhere.tolist() == [1, 1, 0]


def test_only_timed_labels_let_a_recording_be_divided():
    assert len(examples("x", 60, Annotation(("a",)))) == 1
    divided = examples("x", 60, Annotation(("a",)), Annotation(("a",), span_s=(20, 21)))
    assert [each.bag.somewhere[0] for each in divided] == [0, 1, 0, 0]
    assert [each.span_s for each in examples("x", 60, Annotation(("a",), span_s=(20, 21)))] == [(15, 30)]


@pytest.mark.parametrize(("shift_s", "speed", "piece"), [(0, 1, 6), (6, 1, 0), (8, 1, 8), (0, 1.5, 4)])
def test_a_timed_label_moves_with_its_copy(shift_s, speed, piece):
    [example] = examples("x", 10, Annotation(("a",)), Annotation(("a",), span_s=(6.3, 6.7)))
    part = _Part(example, shift_s, speed, 1)
    assert [at for at in range(int(10 / speed)) if part.said(at, at + 1)[0, 0]] == [piece]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6)), min_size=1, max_size=30))
def test_folds_part_a_recordist_only_for_a_species_that_no_other_has(rows):
    made = [
        examples(str(at), 1, Annotation((name,)), recordist=f"r{who}")[0]
        for at, (name, who) in enumerate(rows)
    ]
    folds = assign_folds(made, np.random.default_rng(0))
    shared = {name for name, _ in rows if len({who for other, who in rows if other == name}) > 1}
    for person in range(7):
        assert (
            len({f for f, (name, who) in zip(folds, rows, strict=True) if who == person and name in shared})
            <= 1
        )
    for species in set("abc") - shared:
        own = [fold for fold, (name, _) in zip(folds, rows, strict=True) if name == species]
        assert len(set(own)) == min(len(own), 5)


def test_features_are_scikit_learn_s_kernel_components():
    embeddings = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32) * np.arange(
        1, 9, dtype="f4"
    )
    away = embeddings - embeddings.mean(axis=0)
    expected = KernelPCA(kernel="rbf", gamma=0.5).fit_transform(away / np.linalg.norm(away, axis=1)[:, None])
    values = Features.of([embeddings], np.random.default_rng(0))(embeddings)[:, :-1]
    np.testing.assert_allclose(
        values @ values.T, expected @ expected.T / expected.var(axis=0).sum(), atol=1e-3
    )


def test_the_loss_and_its_gradient_are_torch_s():
    rng = np.random.default_rng(0)
    bags = random_bags(rng, 6, 3)
    with ThreadPoolExecutor(1) as pool:
        [block] = Learner(bags, [0] * 40, [1.0] * 40, np.ones(3, bool), pool)._blocks
    values = rng.normal(size=(block.features.shape[1] + 1, 3)).astype(np.float32)
    own = torch.tensor(values, requires_grad=True)
    logits = torch.tensor(block.features) @ own[:-1] + torch.tensor(block.heard) * own[-1]
    pooled = torch.stack(
        [each.logsumexp(0) - np.log(len(each)) for each in logits.split(block.sizes.tolist())]
    )
    terms = (logits, block.present, block.piece_weights), (pooled, block.somewhere, block.bag_weights)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits
    expected = sum(entropy(z, torch.tensor(y).float(), torch.tensor(w), reduction="sum") for z, y, w in terms)
    expected.backward()
    loss, gradient = block.loss(values[:-1], values[-1])
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    np.testing.assert_allclose(gradient, own.grad, atol=1e-3)


def test_the_graph_gives_the_logits_that_were_learnt(tmp_path):
    rng, base = np.random.default_rng(0), Runtime.open(path := write_base(tmp_path / "base.onnx"))
    classes = HeadClasses.of([Label("Rana tertia"), Label("Avis nova")], base.metadata)
    pieces = rng.normal(size=(120, 4000)).cumsum(axis=1).astype(np.float32) * rng.random((120, 1), np.float32)
    logits, embeddings = base.run(pieces)
    marks = rng.random((120, 1, 2)) < 0.3
    heard = classes.heard(logits, base.metadata)
    bags = [Bag(embeddings[[at]], heard[[at]], each, ~each, each[0]) for at, each in enumerate(marks)]
    with ThreadPoolExecutor(1) as pool:
        learner = Learner(bags, [0] * 120, [1.0] * 120, classes.known, pool)
        parameters = learner.fit(0.1, without=None)
    graph = attach_head(path, base.metadata, learner.head(parameters), classes.sources, None)
    expected = np.concatenate([each for _, each in learner.logits(parameters, 0, first=120)])
    exported, _ = Runtime(serialise(graph, base.metadata), source="head").run(pieces)
    np.testing.assert_allclose(exported, expected, atol=0.01)


def test_the_minimum_is_scipy_s():
    rng = np.random.default_rng(0)
    signed = rng.normal(0.2, 1, (200, 10)) * np.logspace(-1, 1, 10)

    def function(point):
        return np.logaddexp(0, -signed @ point).sum() + point @ point / 2, point - sigmoid(
            -signed @ point
        ) @ signed

    expected = minimize(function, np.zeros(10), jac=True).x
    np.testing.assert_allclose(minimise(function, np.zeros(10), tolerance=1e-12), expected, atol=1e-3)


def test_calibration_finds_a_known_distortion():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 4, (5000, 2))
    truth = rng.random(log_odds.shape) < sigmoid(0.5 * log_odds + [-1, -2])
    found = _calibrate(log_odds, truth, np.ones_like(truth))
    np.testing.assert_allclose([found.scale, *found.offsets], [0.5, -1, -2], atol=0.1)


def test_a_class_with_few_examples_gets_the_pooled_threshold():
    present = np.eye(3, dtype=bool).repeat([60, 60, 4], axis=0)
    scores = np.where(present, [0.95, 0.4, 0.9], [0.7, 0.1, 0.1])
    none = np.zeros(len(scores), bool)
    judged = Judged(scores, present, present & False, present | True, ~none, none, none)
    thresholds, pooled = choose_thresholds(judged, false_claims={"other_birds": 0.1, "no_birds": 0.1})
    assert pooled.tolist() == [False, False, True] and thresholds[2] == pytest.approx(0.25)
    assert np.array_equal(scores >= thresholds, present)
