import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.support.command import shared
from touchstone.estimators.calibration import calibration
from touchstone.estimators.intervals import Reason

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32)


def overconfident(seed, n=300):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(5, 2, n)
    return 1.0 * (rng.random(n) < 0.7 * confidence), confidence


def test_a_real_classifier():
    truth, guess, confidence = np.loadtxt(shared("data/calibration/snacks.csv"), delimiter=",", skiprows=1).T
    found = calibration(truth == guess, confidence)
    assert found.ece.point == approx(0.024427, abs=5e-7)
    assert (found.items, np.nansum(found.rows * found.accuracy)) == approx((952, 822))


def test_bins_hold_their_lower_edge():
    assert list(calibration(np.ones(11), np.arange(11) / 10).rows) == [1] * 9 + [2]


def test_a_calibrated_system_is_not_failed_on_noise():
    rng = np.random.default_rng(0)
    found = [calibration(rng.random(100) < each, each) for each in rng.random((300, 100))]
    assert np.mean([each.ece.point for each in found]) == approx(0.1, abs=0.005)
    assert np.mean([each.noise_floor for each in found]) == approx(0.1, abs=0.01)
    assert max(each.ece.low for each in found) < 0.05


@given(seeds)
def test_replicates_match_a_slow_reading_of_the_formula(seed):
    outcome, confidence = overconfident(seed)
    item = np.unique(np.random.default_rng(seed).integers(0, 120, 300), return_inverse=True)[1]
    n, z = item.max() + 1, 1.959964
    errors, chance = np.zeros((n, 10)), np.zeros(10)
    for y, c, i in zip(outcome, confidence, item, strict=True):
        errors[i, int(c * 10)] += (y - c) / (item == i).sum()
        chance[int(c * 10)] += c * (1 - c) / (item == i).sum() ** 2
    ece, s = abs(errors.sum(0)).sum() / n, np.sqrt(np.maximum((errors**2).sum(0), chance)) / n
    k1, k2, k3 = 0.7979 * s.sum(), 0.3634 * (s**2).sum(), 0.2180 * (s**3).sum()
    low = max(0, ece - k1 - z * k2**0.5 - (z * z - 1) * k3 / (6 * k2))
    high = ece + z * z / (2 * n) + z * np.sqrt((abs(errors).sum(1) ** 2).mean() / n + z * z / (4 * n * n))
    assert calibration(outcome, confidence, item=item).ece[:3] == approx((ece, low, high), abs=1e-7)


@given(seeds)
def test_shuffled_copies_add_nothing(seed):
    outcome, confidence = overconfident(seed)
    order = np.random.default_rng(seed).permutation(np.tile(np.arange(300), 4))
    copied = calibration(outcome[order], confidence[order], item=order * 7)
    assert copied.ece[:3] == approx(calibration(outcome, confidence).ece[:3])


def test_clusters_of_alike_items_widen_and_no_clusters_do_not():
    outcome, confidence = (np.repeat(each, 5) for each in overconfident(1))
    plain = calibration(outcome, confidence).ece
    clustered = calibration(outcome, confidence, cluster=np.arange(1500) // 5).ece
    assert clustered.low < plain.low and clustered.high > plain.high
    assert calibration(outcome, confidence, cluster=np.full(1500, -5)).ece[:3] == approx(plain[:3])


def test_certainty_and_emptiness():
    found = calibration([1] * 10, [1.0] * 10).ece
    assert (found.point, found.low) == (0, 0) and found.high > 0.3
    assert calibration([1, np.nan], [np.nan, 0.5]).ece.reason is Reason.NO_ITEMS
