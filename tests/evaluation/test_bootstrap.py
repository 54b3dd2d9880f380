import math
from dataclasses import astuple

import numpy as np
import pytest

from tracecap.evaluation.bootstrap import Difference, interval, paired

VALUES = np.random.default_rng(1).normal(5, 2, 400)
IMAGES = [f"image {i}" for i in range(400)]


def test_interval_matches_the_normal_approximation():
    half = 1.96 * VALUES.std() / 20
    assert interval(VALUES, IMAGES) == pytest.approx(
        VALUES.mean() + np.array([-half, half]), abs=0.015
    )


def test_copies_within_an_image_add_no_certainty():
    assert interval(np.tile(VALUES, 5), IMAGES * 5) == pytest.approx(interval(VALUES, IMAGES))


def test_items_weigh_the_same_whatever_the_size_of_their_group():
    groups = [f"{i // 9}" for i in range(900)] + IMAGES[:100]
    low, high = interval(np.r_[np.ones(900), np.zeros(100)], groups)
    assert 0.85 < low < 0.9 < high < 0.95


def test_result_is_seeded_and_ignores_the_order_of_items():
    assert interval(VALUES[::-1], IMAGES[::-1]) == interval(VALUES, IMAGES)


def test_undefined_items_are_left_out():
    padded = np.r_[np.nan, np.nan, VALUES]
    assert interval(padded, ["image 0", "other", *IMAGES]) == interval(VALUES, IMAGES)


@pytest.mark.parametrize(("values", "groups"), [([], ""), ([np.nan] * 2, "ab"), ([1, 2], "aa")])
def test_fewer_than_two_groups_give_no_interval(values, groups):
    values = np.array(values)
    assert np.isnan(interval(values, list(groups))).all()
    assert math.isnan(paired(values, values + 1, list(groups)).p)


def test_pairing_finds_a_gain_far_below_the_spread():
    difference = paired(VALUES, VALUES + 0.01, IMAGES)
    assert astuple(difference) == pytest.approx((0.01, 0.01, 0.01, 2 / 5001))


def test_four_images_cannot_settle_a_comparison():
    assert paired(VALUES[:4], VALUES[:4] + 1, IMAGES[:4]).p == 1 / 8


def test_p_is_two_sided():
    gain = VALUES - VALUES.mean() + VALUES.std() / 20  # one standard error
    assert paired(np.zeros(400), gain, IMAGES).p == pytest.approx(0.317, abs=0.03)
    assert paired(gain, np.zeros(400), IMAGES).p == paired(np.zeros(400), gain, IMAGES).p


def test_equal_runs_do_not_differ():
    assert paired(VALUES, VALUES, IMAGES) == Difference(0, 0, 0, 1)


def test_a_pair_needs_both_of_its_values():
    a, b = np.array([1, np.nan, 0, 1]), np.array([2, 9, np.nan, 4])
    assert paired(a, b, list("abcd")).mean == 2
