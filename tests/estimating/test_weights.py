"""Rows with a `weight`: every figure honours it, or says that it cannot."""

import random

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import binomtest

import touchstone
from tests.estimators.test_conformance import EXAMPLES, figures
from tests.estimators.test_conformance import rows as varied_rows
from tests.support.estimating import cell, codes, estimated, passes, planned, row
from tests.support.grading import write_rows
from touchstone.bundle.record import RunRecord
from touchstone.contracts.estimates import Settings
from touchstone.errors import TouchstoneError
from touchstone.figures.compute import compute_estimates
from touchstone.figures.editions import FIRST, current
from touchstone.items.reader import read_items


def weighted(n=200, seed=0, rate=0.8):
    weights, rng = random.Random(0), random.Random(seed)
    return [
        row(at, rng.random() < rate, weight=weights.lognormvariate(0, 1), language="ab"[at % 2])
        | {"score": {"quality": rng.random() * 5}}
        for at in range(n)
    ]


def average(rows, field="outcome", name="correct"):
    return np.average([each[field][name] for each in rows], weights=[each["weight"] for each in rows])


def failed(each, *kept):
    return {key: each[key] for key in ("item_id", "pack_id", *kept)} | {"error": "timeout"}


def test_the_pinned_interval():
    found = cell(estimated([row(at, at not in (3, 7), weight=at) for at in range(1, 11)]))
    assert (found.point, found.low, found.high) == approx((45 / 55, 0.409075, 0.973708), abs=1e-6)


@pytest.mark.parametrize("weight", [1, 0.003, 1e200])
def test_equal_weights_give_the_exact_interval(weight):
    found = cell(estimated(passes(81, 263, weight=weight)))
    assert (found.low, found.high) == approx(tuple(binomtest(81, 263).proportion_ci()))


def test_points_are_numpys_weighted_average_in_every_cell():
    rows = weighted()
    found = estimated(rows, by="language")
    assert cell(found).point == approx(average(rows))
    assert cell(found, language="b").point == approx(average(rows[1::2]))
    assert cell(found, "quality").point == approx(average(rows, "score", "quality"))
    assert "weighted" in codes(found)
    assert cell(found).definition == "the rate of correct, weighted"


def test_a_score_with_no_range_has_no_upper_deciding_limit():
    found = cell(estimated(weighted()), "quality")
    assert 0 < found.limits().low <= found.low < found.point < found.high
    assert found.limits().high is None


@pytest.mark.parametrize("function", sorted(current().functions))
def test_every_estimator_honours_weights_or_refuses(function):
    """Weighing half the items by 0 must give the figure of the other half."""
    rows = [each | {"weight": int(each["stratum"]["language"] == "a")} for each in varied_rows()]
    try:
        (found,) = figures(function, rows)
    except TouchstoneError as error:
        assert "cannot take weights" in str(error), EXAMPLES[function]
    else:
        (half,) = figures(function, [each for each in varied_rows() if each["stratum"]["language"] == "a"])
        assert found.point == approx(half.point)


def test_a_default_figure_that_cannot_be_weighted_is_named():
    found = estimated([each | {"confidence": 0.8} for each in weighted()], calibrate="correct")
    assert not found.calibration
    assert any("calibration cannot take weights" in each.message for each in found.caveats)


def test_quantiles_of_a_cost_are_weighted():
    rows = [row(at, True, weight=50 if at == 99 else 1, cost={"ms": at}) for at in range(100)]
    assert estimated(rows).costs[0].quantiles["p90"] == 99


@pytest.mark.parametrize(
    ("value", "cause"),
    [(None, "has no weight"), *((each, "not a number") for each in (-1, "heavy", True, [1], {"kg": 3}))],
)
@pytest.mark.parametrize("n", [10, 600])
def test_a_missing_or_bad_weight_is_an_error_that_edition_1_never_sees(value, cause, n, tmp_path):
    rows = passes(n // 2, n, weight=2)
    rows[7]["weight"] = value
    with pytest.raises(TouchstoneError, match=cause) as caught:
        estimated(rows)
    assert caught.value.problems[0].line == 8
    items = read_items(write_rows(tmp_path, rows) / "items.jsonl")
    assert cell(compute_estimates(items, RunRecord(), Settings(), edition=FIRST)).point == 0.5


def test_an_item_has_one_weight():
    rows = passes(5, 10, weight=2) + passes(5, 10, replicate=1)
    assert cell(estimated(rows)).point == 0.5
    rows[12]["weight"] = 3
    with pytest.raises(TouchstoneError, match="different weights"):
        estimated(rows)


def test_a_missing_value_keeps_its_weight():
    rows = [*passes(100, 100, weight=1), failed(row(100, weight=25), "weight")]
    found = cell(estimated(rows))
    assert (found.point, found.bounds.point_low, found.bounds.point_high) == approx((1, 0.8, 1))


@pytest.mark.parametrize("lacking", [[], [failed(row(100))]], ids=["absent", "error"])
def test_an_item_of_unknown_weight_could_carry_the_whole_figure(lacking):
    found = estimated(passes(90, 100, weight=1) + lacking, planned(items=101))
    assert (cell(found).limits().low, cell(found).limits().high) == (0, 1)
    assert "weights_unknown" in codes(found)


@pytest.mark.parametrize("kept", [("weight",), ("weight", "stratum")])
@pytest.mark.parametrize("seed", range(4))
def test_losing_failures_never_raises_a_lower_limit(kept, seed):
    rows = weighted(80, seed)
    lost = random.Random(seed).sample([at for at in range(80) if not rows[at]["outcome"]["correct"]], 4)
    damaged = [failed(each, *kept) if at in lost else each for at, each in enumerate(rows)]
    before, after = estimated(rows, by="language"), estimated(damaged, by="language")
    for stratum in ({}, {"language": "a"}, {"language": "b"}):
        assert cell(after, **stratum).limits().low <= cell(before, **stratum).limits().low + 1e-9


def test_a_frames_column_is_the_weight():
    frame = pl.DataFrame({"item_id": [1, 2], "correct": [True, False], "Weight": [3.0, 1.0]})
    assert cell(touchstone.estimate(frame)).point == 0.75


def compared(tmp_path, base, candidate, **options):
    runs = [write_rows(tmp_path / name, rows) for name, rows in (("base", base), ("candidate", candidate))]
    found = touchstone.compare(*runs, out=tmp_path / "comparison", **options)
    return found, next(each for each in found.differences if each.metric == "correct")


def test_compare_weighs_each_change(tmp_path):
    base, candidate = weighted(), weighted(seed=1)
    _, found = compared(tmp_path, base, [each | {"weight": each["weight"] * 3} for each in candidate])
    assert found.paired
    assert (found.base, found.candidate) == approx((average(base), average(candidate)))
    assert found.low < found.point == approx(found.candidate - found.base)


def test_a_gate_sees_a_loss_on_heavy_items(tmp_path):
    def side(broken):
        return [row(at, at not in broken, weight=10 if at % 100 == 0 else 1) for at in range(3000)]

    gate = {"require": "no-worse", "margin": 0.03}
    for name, broken, result in (
        ("light", range(1, 3000, 100), "met"),
        ("heavy", range(0, 3000, 100), "not_met"),
    ):
        (tmp_path / name).mkdir()
        assert compared(tmp_path / name, side(()), side(broken), **gate)[0].gate.result == result


def test_an_item_that_one_side_lacks_keeps_the_others_weight(tmp_path):
    base = [row(at, True, weight=25 if at == 100 else 1) for at in range(101)]
    assert compared(tmp_path, base, base[:100])[1].bounds.point_low == approx(-0.2)


@pytest.mark.parametrize("weight", [None, 1])
def test_sides_that_weigh_differently_are_refused(tmp_path, weight):
    with pytest.raises(TouchstoneError, match="same weight on both sides"):
        compared(tmp_path, weighted(), [each | {"weight": weight} for each in weighted(seed=1)])


def test_a_table_gives_its_weights_and_none_may_be_blank(tmp_path):
    table = tmp_path / "results.csv"
    table.write_text("id,ok,volume\n1,yes,3\n2,no,1\n")
    touchstone.import_results(table, tmp_path / "run", outcome="ok", weight="volume")
    done = touchstone.evaluate(tmp_path / "run")
    assert cell(done.estimates, "ok").point == 0.75
    assert "counts by its value under" in done.report.read_text()
    assert touchstone.verify(tmp_path / "run", inputs=[table]).level == "recomputed"
    table.write_text("id,ok,volume\n1,yes,3\n2,no,\n")
    with pytest.raises(TouchstoneError, match="is no weight"):
        touchstone.import_results(table, tmp_path / "other", outcome="ok", weight="volume")
