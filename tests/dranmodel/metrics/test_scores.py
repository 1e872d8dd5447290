"""Means and their intervals."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dranmodel.metrics.scores import Means, nested, replicate_weights

pytestmark = pytest.mark.unit


def mean_of(values, *units, batch=1000):
    means = Means()
    for part, *own in zip(*(torch.as_tensor(field).split(batch) for field in (values, *units)), strict=True):
        means.add("a", "model", part, replicate_weights(*own))
    return means.scores()[0]


def test_missing_scores_are_left_out_and_one_sample_has_no_interval():
    means, weights = Means(), replicate_weights(torch.arange(2))
    means.add("a.b", "model", torch.tensor([1, torch.nan]), weights)
    means.add("a.b", "model", torch.tensor([2.0, 6.0]), weights)
    means.add("c", "model", torch.tensor([torch.nan] * 2), weights)
    means.add("c", "source", torch.tensor([torch.nan, 4]), weights, "a ruler")
    assert nested(means.scores()) == {"a": {"b": {"model": 3}}, "c": {"model": None, "source": 4}}
    assert [score.samples for score in means.scores()] == [3, 0, 1]
    assert means.scores()[2][:-1] == ("c", "source", 4, None, None, 1, "a ruler")


def test_the_interval_is_as_wide_as_the_normal_theory_says():
    score = mean_of(values := torch.randn(900), torch.arange(900))
    assert score.low < score.value < score.high
    assert score.high - score.low == pytest.approx(2 * 1.96 * values.std().item() / 30, rel=0.15)


def test_about_95_in_100_intervals_hold_the_true_mean():
    scores = [mean_of(torch.randn(60), 60 * trial + torch.arange(60)) for trial in range(200)]
    assert 0.88 < np.mean([score.low < 0 < score.high for score in scores]) < 0.99


def test_copies_of_a_person_and_pairs_of_the_same_faces_do_not_narrow_it():
    values, people = torch.randn(30), torch.arange(30)
    once = mean_of(values, people)
    assert mean_of(values.repeat(9), people.repeat(9))[2:5] == pytest.approx(once[2:5], abs=1e-5)
    paired = mean_of(values.repeat(20), people.repeat(20), 100 + torch.arange(20).repeat_interleave(30))
    assert paired[2:5] == pytest.approx(once[2:5], abs=1e-5)


@given(batch=st.integers(1, 25), order=st.permutations(range(25)))
def test_neither_order_nor_batches_matter(batch, order):
    values = torch.arange(25.0).sin()
    assert mean_of(values[order], order, batch=batch)[2:6] == pytest.approx(mean_of(values, range(25))[2:6], abs=1e-5)


def test_widened_intervals_hold_the_true_mean_of_seven_people_too():
    held = {"plain": 0, "widened": 0}
    for units in torch.arange(7 * 400).view(-1, 7):
        (means := Means()).add("score", "model", torch.randn(7), replicate_weights(units))
        (plain,) = means.scores()
        for name, own in zip(held, (plain, plain.widened(7)), strict=True):
            held[name] += (own.low < 0 < own.high) / 400
    assert held["plain"] < 0.89
    assert 0.92 < held["widened"] < 0.98
    assert plain.widened(1)[2:5] == (plain.value, None, None)
