from statistics import NormalDist

import numpy as np
import pytest

from touchstone.estimators.spending import boundaries, look_tail

NORMAL = NormalDist()


def test_five_looks_of_the_obrien_fleming_type_give_the_published_boundaries():
    found = boundaries(5, lambda t: 2 - 2 * NORMAL.cdf(NORMAL.inv_cdf(0.9875) / t**0.5))
    assert found == pytest.approx([4.877, 3.357, 2.680, 2.290, 2.031], abs=6e-4)


def test_ten_looks():
    expected = [3.481, 3.152, 2.951, 2.794, 2.661, 2.545, 2.441, 2.345, 2.257, 2.174]
    assert [-NORMAL.inv_cdf(look_tail(look, 10)) for look in range(1, 11)] == pytest.approx(
        expected, abs=6e-4
    )
    assert look_tail(1, 1) == 0.025


@pytest.mark.parametrize("looks", [2, 20])
def test_a_walk_with_no_drift_crosses_one_time_in_forty(looks):
    walks = np.random.default_rng(0).standard_normal((200_000, looks)).cumsum(axis=1)
    crossed = (walks / np.sqrt(np.arange(1, looks + 1)) > boundaries(looks)).any(axis=1)
    assert crossed.mean() == pytest.approx(0.025, abs=0.0012)
