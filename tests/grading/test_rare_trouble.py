"""Trouble that a lucky run shows only a little of."""

import numpy as np
import pytest
from scipy.stats import beta

from tests.support.grading import AT_LEAST, AT_MOST, estimated, rules, scores, verdict


def failing(numbers, items=300, **fields):
    return [{"item_id": f"q{n:03}", "outcome": {"correct": n not in numbers}, **fields} for n in range(items)]


def test_a_few_failures_that_lie_together_are_not_independent():
    bar = rules(AT_LEAST, 0.93)
    assert verdict(failing(range(7, 300, 30)), assessment=bar).level == "A"
    together = verdict(failing({40, 41, 43, 46, 48, 200, 202, 203, 207, 209}), assessment=bar)
    assert together.level is None and "neighbouring ids" in together.reason


def test_a_hard_stratum_is_not_taken_for_a_cluster():
    rng = np.random.default_rng(0)
    for _ in range(5):
        records = failing(set(np.flatnonzero(rng.random(40) < 0.5).tolist()))
        grouped = [
            row | {"stratum": {"level": "hard" if n < 40 else "easy"}} for n, row in enumerate(records)
        ]
        assert "independent_items_violated" not in estimated(grouped).estimates[0].flags


def test_one_replicate_of_many_that_loses_a_few_items_has_drifted():
    hard, bar = set(range(5, 100, 20)), rules(AT_LEAST, 0.85)
    steady = [row for each in range(7) for row in failing(hard, 100, replicate=each)]
    assert verdict(steady + failing(hard, 100, replicate=7), assessment=bar).level == "A"
    fallen = verdict(steady + failing(hard | set(range(0, 100, 9)), 100, replicate=7), assessment=bar)
    assert fallen.level is None and "replicate differs" in fallen.reason


@pytest.mark.parametrize(("ranges", "level"), [({}, None), ({"seconds": (0, 1)}, "A")])
def test_costs_under_one_are_not_taken_to_stop_there(ranges, level):
    values = np.random.default_rng(0).uniform(0.1, 0.3, 100).tolist()
    records = [{"item_id": f"q{n}", "cost": {"seconds": each}} for n, each in enumerate(values)]
    bar = rules(AT_MOST, 0.29)
    assert verdict(records, {"source": "cost", "name": "seconds"}, bar, ranges=ranges).level == level
    assert verdict(scores(values), "quality", bar).level == "A"


def test_labels_that_show_no_error_of_the_judge_still_allow_for_one():
    rng = np.random.default_rng(0)
    failures = set(rng.choice(600, 240, replace=False).tolist())
    labels = "".join(f"q{n:03},{n not in failures}\n" for n in rng.choice(600, 40, replace=False).tolist())
    (found,) = estimated(failing(failures, 600), gold=f"item_id,correct\n{labels}").judged
    size = found.effective_items
    assert size > 200
    assert found.deciding.low == pytest.approx(
        beta.ppf(0.025, found.point * size, (1 - found.point) * size + size / 40)
    )
