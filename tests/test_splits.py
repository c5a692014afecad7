from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbird.catalogue.recordings import Annotation, Recording
from earbird.catalogue.splits import RULES, assign_splits
from earbird.progress import Listener


class Notices(Listener):
    def __init__(self):
        self.messages = []

    def notice(self, message):
        self.messages.append(message)


def split(rows, kind="recordist", listener=None, **changes):
    recordings = [
        Recording(Path(f"{at}.wav"), (Annotation(tuple(species)),), *rest)
        for at, (species, *rest) in enumerate(rows)
    ]
    rule = replace(RULES[kind], **changes)
    assigned = assign_splits(recordings, rule, classes={*"ABC"}, listener=listener or Notices())
    return [[each for each in assigned if each.split == name] for name in ("train", "validation", "test")]


@given(
    rows=st.lists(st.tuples(st.sets(st.sampled_from("ABCX")), st.just(""), st.sampled_from(["", *"pqrstu"]))),
    kind=st.sampled_from(list(RULES)),
    seed=st.integers(0, 9),
)
def test_no_species_is_lost_and_no_recordist_is_on_both_sides_unsaid(rows, kind, seed):
    training, validation, test = split(rows, kind, notices := Notices(), seed=seed, share=0.2)
    assert len(training) + len(validation) + len(test) == len(rows)
    held = {name for each in validation + test for name in each.species} - {"X"}
    assert held <= {name for each in training for name in each.species}
    if kind == "recordist" and not notices.messages:
        assert {each.recordist for each in training} & {each.recordist for each in validation} <= {""}


def test_each_species_and_kind_of_negative_gets_its_share():
    rows = [("A",)] * 20 + [("B",)] * 5 + [("C",)] + [("X",)] * 6 + [("",)] * 4
    _, validation, _ = split(rows, share=0.2, negative_share=0.5)
    assert ["".join(each.species) for each in validation] == [*"AAAABXXX", "", ""]


@pytest.mark.parametrize(("count", "held"), [(1, 0), (2, 1), (10, 1), (11, 2), (30, 3)])
def test_martinsson_holds_a_tenth_of_each_species_rounded_up(count, held):
    _, validation, test = split([("A",)] * count + [("B",)] * 20, "species")
    assert (Counter(each.species[0] for each in validation), test) == (Counter(A=held, B=2), [])


def test_toth_and_czeba_split_94_5_and_1():
    assert [*map(len, split([("A",)] * 700 + [("B",)] * 300, "random"))] == [940, 50, 10]


def test_a_given_split_is_kept():
    _, validation, test = split([("A", "train")] * 9 + [("A", "validation"), ("A", "test")], "random")
    assert [each.path.name for each in validation + test] == ["9.wav", "10.wav"]
