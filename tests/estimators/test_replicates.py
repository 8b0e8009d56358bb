from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.stats import f_oneway

from touchstone.estimators.replicates import all_pass, any_passes, variance_components

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_pass_at_k_counts_every_subset(k):
    subsets = [list(combinations([True] * passes + [False] * (6 - passes), k)) for passes in range(7)]
    assert any_passes(range(7), [6] * 7, k) == approx([np.mean([any(s) for s in each]) for each in subsets])
    assert all_pass(range(7), [6] * 7, k) == approx([np.mean([all(s) for s in each]) for each in subsets])


def test_an_item_with_too_few_rows_has_no_figure():
    assert np.isnan([any_passes([2], [2], 3), all_pass([2], [2], 3)]).all()


def test_components_agree_with_scipys_anova_and_recover_the_truth():
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 9, 3000)
    passes = rng.binomial(rows, rng.beta(2, 1, 3000))
    found = variance_components(passes, rows)
    ratio = f_oneway(*(1.0 * (np.arange(r) < k) for k, r in zip(passes, rows, strict=True))).statistic
    assert 1 + found.trials * found.item / found.completion == approx(ratio)
    assert (found.item, found.completion) == approx((1 / 18, 1 / 6), rel=0.08)


def test_components_need_repeats_and_two_items():
    assert variance_components([1, 0], [1, 1]) is None
    assert variance_components([2, 0], [5, 0]) is None
    assert variance_components([3, 3], [3, 3])[:2] == (0, 0)
