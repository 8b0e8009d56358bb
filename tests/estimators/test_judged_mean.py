import numpy as np
import pytest
from pytest import approx

from touchstone.estimators.judged_mean import corrected_mean

SHAPES = {
    "even": [0.1, 0.2, 0.4, 0.2, 0.1],
    "rare failures": [0.03, 0, 0, 0.97, 0],
    "high": [0.02, 0, 0, 0, 0.98],
}
JUDGES = {
    "close": lambda truth, rng: np.clip(truth + rng.choice([-1, 0, 1], len(truth), p=[0.1, 0.8, 0.1]), 0, 4),
    "kind": lambda truth, rng: np.clip(truth + rng.integers(0, 3, len(truth)), 0, 4),
    "useless": lambda truth, rng: rng.integers(0, 5, len(truth)),
}


def interval(verdict, gold, cluster=None):
    found = corrected_mean(np.asarray(verdict, float), np.asarray(gold, float), cluster)
    return found.point + found.limits((0, 4), 0.025) * [-1, 1]


def labelled(truth, n, rng):
    return np.where(rng.permutation(len(truth)) < n, truth, np.nan)


def test_with_every_item_labelled_it_is_the_worst_case_interval_of_the_labels():
    scores = np.array([0.9, 0.8, 1, 0.7, 0.95, 0.85, 0.6, 1, 0.9, 0.75])
    assert interval(scores[::-1], 4 * scores) / 4 == approx([0.578187, 0.922961], abs=1e-6)


def test_a_good_judge_narrows_the_interval_and_a_useless_one_hardly_widens_it():
    rng = np.random.default_rng(0)
    truth = rng.choice(5, 2000, p=SHAPES["even"])
    gold = labelled(truth, 200, rng)
    close, useless = (np.ptp(interval(JUDGES[name](truth, rng), gold)) for name in ("close", "useless"))
    alone = np.ptp(interval(np.zeros(2000), gold))
    assert close < 0.7 * alone and useless < 1.05 * alone


@pytest.mark.parametrize(
    ("shape", "judge", "n", "size"),
    [
        ("even", "kind", 30, 1),
        ("rare failures", "close", 200, 1),
        ("high", "useless", 20, 1),
        ("even", "kind", 100, 20),
    ],
)
def test_each_tail_is_held(shape, judge, n, size):
    rng, mean, found = np.random.default_rng(1), np.dot(SHAPES[shape], range(5)), []
    for _ in range(300):
        truth = np.repeat(rng.choice(5, 600 // size, p=SHAPES[shape]), size)
        cluster = np.arange(600) // size if size > 1 else None
        found.append(interval(JUDGES[judge](truth, rng), labelled(truth, n, rng), cluster))
    low, high = np.array(found).T
    assert max((low > mean).mean(), (high < mean).mean()) <= 0.04
