"""The size that `power` gives has that power when the run is graded or compared."""

from bisect import bisect_left

import numpy as np
import pytest
from scipy.stats import binom

from studies.coverage_study.exact import SAMPLE
from studies.coverage_study.trials import as_cells, column, limits_of
from tests.support.comparing import compare_rows, table
from tests.support.grading import AT_LEAST, AT_MOST, rows, rules, scores, verdict, write_rows
from touchstone.api.power import power
from touchstone.estimators.means import Mean

NO_WORSE = {"require": "no-worse", "margin": 0.02}


def chance_of_a_grade(items, rate, threshold):
    def awarded(passes):
        return verdict(rows(passes, items), assessment=rules(AT_LEAST, threshold)).level == "A"

    return binom.sf(bisect_left(range(items + 1), True, key=awarded) - 1, items, rate)


@pytest.mark.parametrize(("threshold", "rate"), [(0.9, 0.95), (0.5, 0.7), (0.99, 1)])
def test_a_threshold(threshold, rate):
    items = power(threshold=threshold, rate=rate).items
    assert chance_of_a_grade(items - 1, rate, threshold) < 0.8 <= chance_of_a_grade(items, rate, threshold)


@pytest.mark.parametrize(("passes", "items", "threshold"), [(95, 100, 0.9), (28, 40, 0.6), (10, 10, 0.99)])
def test_the_fresh_run_that_a_verdict_asks_for(passes, items, threshold):
    asked = items + verdict(rows(passes, items), assessment=rules(AT_LEAST, threshold)).more_items
    assert 1 <= asked / power(threshold=threshold, rate=passes / items).items < 1.15


def test_unchanged_pairs(tmp_path):
    assert power(base=0.9, margin=0.02, discordant=0).items == 183
    gates = [compare_rows(tmp_path, *table(items - 20, 0, 0, 20), **NO_WORSE).gate for items in (182, 183)]
    assert [each.result for each in gates] == ["inconclusive", "met"]
    assert "about 190 items" in gates[0].reason


def test_pairs_that_differ(tmp_path):
    items = power(base=0.9, margin=0.02, discordant=0.01).items
    chance = gains = 0
    for losses in range(9):
        while (
            compare_rows(
                tmp_path, *table(items - 40 - gains - losses, losses, gains, 40), **NO_WORSE
            ).gate.result
            != "met"
        ):
            gains += 1
        chance += binom.pmf(losses, items, 0.005) * binom.sf(gains - 1, items - losses, 0.005 / 0.995)
    assert chance >= 0.8
    assert power(base=0.9, margin=0.02, discordant=0.01, items=items).planned_power == pytest.approx(
        chance, abs=1e-3
    )


SHAPES = {
    "even": lambda rng, shape: rng.random(shape),
    "bunched": lambda rng, shape: rng.beta(90, 10, shape),
    "rare zeros": lambda rng, shape: rng.beta(18, 2, shape) * (rng.random(shape) > 0.05),
}


def lows(values, span=(0, 1), **codes):
    return limits_of(Mean(column(values, span=span)).intervals(as_cells(values, **codes), SAMPLE))[0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("lead", [0.03, 0.1])
def test_a_pilot_of_scores(tmp_path, shape, lead):
    rng = np.random.default_rng(0)
    values = SHAPES[shape](rng, 2000)
    pilot, bar = write_rows(tmp_path, scores(values.tolist())), values.mean() - lead
    items = power(pilot, threshold=bar).items
    assert (lows(rng.choice(values, (500, items))) >= bar).mean() > 0.77
    assert (lows(rng.choice(values, (500, items // 2))) >= bar).mean() < 0.77
    items = power(pilot, margin=lead, paired=True).items
    changes = rng.choice(values, (500, items)) - rng.choice(values, (500, items))
    assert 0.77 < (lows(changes, (-1, 1)) >= -lead).mean() < 0.97


@pytest.mark.parametrize("weight", [3, 1000])
def test_a_pilot_with_clusters(tmp_path, weight):
    rng = np.random.default_rng(0)
    passed = rng.random((400, 10)) < rng.beta(0.95 * weight, 0.05 * weight, (400, 1))
    pilot = [
        {"item_id": f"q{n}", "cluster": f"c{n // 10}", "outcome": {"correct": each}}
        for n, each in enumerate(passed.ravel().tolist())
    ]
    items = power(write_rows(tmp_path, pilot), threshold=0.9).items
    runs = 1.0 * rng.choice(passed, (500, items // 10)).reshape(500, -1)
    assert 0.77 < (lows(runs, cluster=np.arange(items) // 10) >= 0.9).mean() < 0.95


def test_no_advice_promises_what_needs_a_range(tmp_path):
    values = np.random.default_rng(0).exponential(5, 200)
    pilot, bar = write_rows(tmp_path / "pilot", scores(values.tolist())), values.mean() + 0.2
    for question in ({"threshold": bar, "lower_is_better": True}, {"margin": 1}):
        answer = power(pilot, **question, items=10_000)
        assert (answer.items, answer.planned_power) == (None, 0)
        assert "declare its range" in answer.reason
    assert "declare its range" in power(pilot, difference=1).assumptions[-1]
    assert power(pilot, threshold=values.mean() - 1).items
    found = verdict(scores(values.tolist()), "quality", rules(AT_MOST, bar))
    assert found.more_items is None and "declare its range" in found.reason
    sides = scores(values.tolist()), scores(values[::-1].tolist())
    gate = compare_rows(tmp_path, *sides, require="no-worse", margin=0.1, lower_is_better=["quality"]).gate
    assert "declare its range" in gate.reason and "fresh run" not in gate.reason
