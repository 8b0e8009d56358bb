"""Impact ratios, equalised odds, and the intervals of a card's sums and ratios."""

import random
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom, binomtest

import touchstone
from tests.support.grading import (
    AT_LEAST,
    AT_MOST,
    card,
    estimated,
    indicator,
    lock,
    record,
    rows,
    rules,
    scorecard,
    verdict,
    write_rows,
)
from touchstone.errors import TouchstoneError
from touchstone.estimators.rates import clopper_pearson
from touchstone.figures.combinations import ratio, stretched
from touchstone.figures.decision import Known, Span

RATIO = {"source": "impact_ratio", "name": "correct", "keys": ["language"]}
FOUR_FIFTHS = rules(AT_LEAST, 0.8)
DECLARED = record(lock({"strata": {"language": ["a", "b"]}}))
PAIR = rows(48, 80, "a") + rows(56, 70, "b")
FAIR = rows(500, 1000, "a") + rows(500, 1000, "b")


def expression(text, **values):
    cells = {
        name: {"name": "correct", "stratum": {"language": name}}
        for name in "abc"
        if name in text.replace("avg", "")
    }
    return {"expression": text, "values": values or cells}


def printed(k, n):
    return tuple(binomtest(k, n).proportion_ci(method="wilson"))


def exact(k, n, tail=0.025):
    return tuple(binomtest(k, n).proportion_ci(1 - 2 * tail))


@pytest.mark.parametrize(
    "metric", [RATIO | {"reference": "b"}, RATIO | {"reference": {"language": "b"}}, expression("a / b")]
)
def test_the_pinned_ratio(metric):
    found = verdict(PAIR, metric, FOUR_FIFTHS)
    assert (found.value, found.low, found.high) == approx((0.75, 0.592043, 0.939030), abs=1e-6)


def test_the_group_that_looks_best_is_not_taken_for_the_best():
    """A small group at the same rate may well be better than the large one."""
    records = rows(5000, 10000, "a") + rows(5100, 10000, "b") + rows(25, 50, "c")
    assert verdict(records[:20000], RATIO, FOUR_FIFTHS).level == "A"
    found = verdict(records, RATIO, FOUR_FIFTHS)
    assert (found.verdict, found.value, found.high) == ("indeterminate", approx(50 / 51), 1)


def test_a_clear_shortfall_fails_and_names_both_groups():
    found = verdict(rows(200, 1000, "a") + rows(500, 1000, "b") + rows(450, 1000, "c"), RATIO, FOUR_FIFTHS)
    assert (found.verdict, found.value) == ("ungraded", approx(0.4))
    assert "language=a at 20.0% against language=b at 50.0%" in found.reason


def test_where_lower_is_better_the_reference_is_divided_by_the_group():
    metric = RATIO | {"reference": "a", "higher_is_better": False}
    assert verdict(PAIR, metric, FOUR_FIFTHS).value == approx(0.75)


@pytest.mark.parametrize(("k", "n"), [(0, 20), (1, 20), (10, 1000), (50, 100), (19, 20), (990, 1000)])
@pytest.mark.parametrize("among", [2, 6, 56])
def test_stretched_limits_are_about_the_exact_ones_and_hardly_inside(k, n, among):
    found = stretched(Known(Span(k / n, k / n), Span(*exact(k, n))), among, Span(0, 1)).interval
    low, high = exact(k, n, 0.025 / among)
    slack = 0.02 * (high - low)
    assert found.low <= low + slack and found.high >= high - slack
    assert found.high - found.low < 1.4 * (high - low)


def test_missing_values_lower_the_numerator_and_raise_the_denominator():
    errors = [{"item_id": f"e{n}", "stratum": {"language": "ab"[n % 2]}, "error": "x"} for n in range(300)]
    assert verdict(FAIR, RATIO, FOUR_FIFTHS).level == "A"
    found = verdict(FAIR + errors, RATIO, rules("greater_equal", 0.8))
    assert (found.verdict, found.measured[0].missing) == ("indeterminate", 300)
    assert found.measured[0].bounds.point_low == approx(500 / 650)


def test_items_of_no_group_may_hide_one_unless_the_groups_are_declared():
    records = FAIR + rows(0, 5)
    found = verdict(records, RATIO, FOUR_FIFTHS)
    assert (found.verdict, found.low, found.value) == ("indeterminate", 0, 1)
    assert "possible values declared" in found.reason
    assert verdict(records, RATIO, FOUR_FIFTHS, DECLARED).level == "A"
    assert verdict(FAIR + rows(0, 400), RATIO, FOUR_FIFTHS, DECLARED).verdict == "indeterminate"


@pytest.mark.parametrize("records", [FAIR[:1000], [{"item_id": "a0", "error": "x"}]])
def test_a_run_that_lost_whole_groups_is_left_open(records):
    run = record(
        lock({"strata": {"language": None}, "items": 2000, "metrics": {"correct": {"range": [0, 1]}}})
    )
    found = verdict(records, RATIO, rules("greater_equal", 0.8), run)
    assert (found.verdict, found.value) == ("indeterminate", None)


def test_a_declared_group_with_no_items_leaves_the_rule_open():
    run = record(lock({"strata": {"language": ["a", "b", "c"]}}))
    found = verdict(FAIR, RATIO, rules("greater_equal", 0.8), run)
    assert found.verdict == "indeterminate"
    assert "needs items for language=c" in found.reason


@pytest.mark.parametrize("choice", [{"exclude_below": 0.02}, {"exclude": ["c"]}])
def test_a_group_is_left_out_only_when_the_card_says_so_and_is_named(choice):
    records = FAIR + rows(0, 30, "c")
    assert verdict(records, RATIO, FOUR_FIFTHS).value == 0
    found = verdict(records, RATIO | choice, FOUR_FIFTHS)
    assert found.level == "A"
    assert "leaving out 'language=c'" in found.reason


def test_dropping_rows_does_not_make_a_group_small_enough_to_leave_out():
    run = record(lock({"strata": {"language": ["a", "b", "c"]}, "items": 2060}))
    assert verdict(FAIR + rows(0, 30, "c"), RATIO | {"exclude_below": 0.02}, FOUR_FIFTHS, run).level is None


def test_groups_that_share_clusters_are_not_taken_as_independent():
    def clustered(name):
        return [each | {"cluster": name(each)} for each in PAIR]

    apart = verdict(clustered(lambda each: each["item_id"]), RATIO | {"reference": "b"}, FOUR_FIFTHS)
    shared = verdict(clustered(lambda each: each["item_id"][1:]), RATIO | {"reference": "b"}, FOUR_FIFTHS)
    assert shared.low == approx(exact(48, 80)[0] / exact(56, 70)[1])
    assert shared.low < apart.low
    assert verdict(
        clustered(lambda each: each["item_id"][1:]), expression("a / b"), FOUR_FIFTHS
    ).low == approx(printed(48, 80)[0] / printed(56, 70)[1])


def odds(scale):
    def group(name, recall, fpr):
        return [
            {
                "item_id": f"{name}{random.Random(n).random()}",
                "stratum": {"language": name},
                "outcome": {"recall": n % 100 < recall, "fpr": n % 100 < fpr},
            }
            for n in range(100 * scale)
        ]

    return group("a", 80, 10) + group("b", 78, 15) + group("c", 81, 12)


def test_equalised_odds_is_the_larger_gap():
    metric = {"source": "equalised_odds", "keys": ["language"]}
    few, many = (verdict(odds(scale), metric, rules(AT_MOST, 0.1)) for scale in (1, 20))
    assert (few.value, few.verdict, few.low) == (approx(0.05), "indeterminate", 0)
    assert (many.level, many.is_rate) == ("A", True)
    assert 0 < many.low < 0.05 < many.high < 0.1
    assert "in fpr, language=b at 15.0% against language=a at 10.0%" in many.reason


@pytest.mark.parametrize(
    ("metric", "threshold", "cause"),
    [
        (RATIO, 80, "write the percent sign"),
        (RATIO | {"reference": "b"}, 80, "write the percent sign"),
        (RATIO | {"reference": "z"}, 0.8, "not among the groups"),
        (RATIO | {"exclude": ["z"]}, 0.8, "No group is 'z'"),
        (RATIO | {"exclude": ["a"]}, 0.8, "fewer than two groups"),
        ({"name": "correct", "reference": "a"}, 0.8, "means nothing"),
        (RATIO | {"source": "equalised_odds"}, 0.1, "Remove `name`"),
        ({"source": "equalised_odds", "keys": ["language"]}, 0.1, "'recall'"),
    ],
)
def test_mistakes_in_a_card(metric, threshold, cause):
    with pytest.raises(TouchstoneError, match=cause):
        verdict(PAIR, metric, rules(AT_LEAST, threshold))


def test_a_difference_of_independent_cells_adds_arms_as_squares():
    (l1, u1), (l0, u0) = exact(56, 70), exact(48, 80)
    found = verdict(PAIR, expression("b - a"), FOUR_FIFTHS)
    assert found.low == approx(0.2 - ((0.8 - l1) ** 2 + (u0 - 0.6) ** 2) ** 0.5)
    assert found.high == approx(0.2 + ((u1 - 0.8) ** 2 + (0.6 - l0) ** 2) ** 0.5)
    for text, factor in (("100 * (b - a)", 100), ("-(a - b) / 2", 0.5), ("max(b - a, -1)", 1)):
        assert verdict(PAIR, expression(text, **expression("b - a")["values"]), FOUR_FIFTHS).low == approx(
            found.low * factor
        )


def test_variables_that_share_items_keep_interval_arithmetic():
    values = {"a": {"name": "correct", "stratum": {"language": "a"}}, "whole": {"name": "correct"}}
    found = verdict(PAIR, expression("avg(a, whole)", **values), FOUR_FIFTHS)
    assert found.low == approx((printed(48, 80)[0] + printed(104, 150)[0]) / 2)
    found = verdict(PAIR, expression("a - whole", **values), FOUR_FIFTHS)
    a, whole = found.measured
    assert (found.low, found.high) == approx((a.low - whole.high, a.high - whole.low))


@pytest.mark.parametrize(("prefix", "independent"), [("", False), ("other ", True)])
def test_packs_are_independent_only_if_they_share_no_id(prefix, independent):
    records = rows(80, 100, pack_id="qa") + [
        each | {"item_id": prefix + each["item_id"]} for each in rows(80, 100, pack_id="code")
    ]
    values = {pack: {"name": "correct", "pack_id": pack} for pack in ("qa", "code")}
    found = scorecard(records, card(indicator(expression("0.5 * qa + 0.5 * code", **values)))).indicators[0]
    arm = 0.8 - exact(80, 100)[0]
    assert found.low == approx(0.8 - arm / 2**0.5 if independent else printed(80, 100)[0])


def test_a_sum_of_rare_counts_is_no_surer_than_their_pool():
    records = [each for name in "abc" for each in rows(1, 500, name)]
    assert verdict(records, expression("avg(a, b, c)"), FOUR_FIFTHS).low <= exact(3, 1500)[0]


def test_the_table_counts_unknowns_and_shows_groups_left_out(tmp_path):
    records = PAIR + rows(1, 2, "c") + rows(3, 4)
    (found,) = estimated(records, by="language", disparities="correct", exclude_below=0.02).disparities
    a, b, c = found.groups
    assert (a.items, a.k, a.point, a.ratio.point, a.difference.point) == approx((80, 48, 0.6, 0.75, -0.2))
    assert (b.ratio.point, c.items, c.point, c.ratio) == (1, 2, 0.5, None)
    assert (found.point, found.unstated_items, found.excluded) == (approx(0.75), 4, ({"language": "c"},))


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"disparities": "correct"}, "--by"),
        ({"disparities": "corect", "by": "language"}, "no metric"),
        ({"reference": "language=a", "by": "language"}, "--disparity"),
        ({"disparities": "correct", "by": "language", "reference": "a"}, "sex=Male"),
        ({"disparities": "correct", "by": "language", "reference": "sex=a"}, "No group has the key"),
        ({"disparities": "correct", "by": "language", "exclude_below": 2}, "0.02"),
    ],
)
def test_mistakes_in_the_options(choices, cause):
    with pytest.raises(TouchstoneError, match=cause):
        estimated(PAIR, **choices)


def test_a_scoring_rate_is_the_share_above_the_whole_packs_median():
    records = [
        {"item_id": n, "stratum": {"language": "ab"[n >= 60]}, "score": {"fit": n}} for n in range(100)
    ]
    choices = {"by": "language", "figures": {"high": "scoring_rate(fit)"}, "disparities": "high"}
    assert [group.point for group in estimated(records, **choices).disparities[0].groups] == approx(
        [10 / 60, 1]
    )
    records[99] = {"item_id": 99, "stratum": {"language": "b"}, "error": "x"}
    a = next(
        each for each in estimated(records, **choices).estimates if each.metric == "high" and each.stratum
    )
    assert a.bounds.point_low <= 10 / 60 < a.bounds.point_high


def test_grading_a_disparity_or_a_ratio_loads_no_numpy(tmp_path):
    touchstone.estimate(write_rows(tmp_path, PAIR), by="language")
    (tmp_path / "card.yaml").write_text(card(indicator(RATIO), indicator(expression("a / b"), id="other")))
    code = "import sys, touchstone; touchstone.grade('.', score_card='card.yaml'); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("items", "both_ways"), [(332, False), (432, True)])
def test_the_items_that_four_fifths_needs(items, both_ways):
    """Two groups at a half, with the chance of passing summed exactly."""
    counts = range(items // 2 - 40, items // 2 + 41)
    lows, highs = clopper_pearson(np.array(counts) / items, np.full(len(counts), float(items)), 0.025)
    known = [
        Known(Span(k / items, k / items), Span(*ends)) for k, *ends in zip(counts, lows, highs, strict=True)
    ]
    passes = np.array([[ratio(a, b, independent=True).interval.low >= 0.8 for b in known] for a in known])
    chances = binom.pmf(counts, items, 0.5)
    assert chances @ (passes & passes.T if both_ways else passes) @ chances == approx(0.8, abs=0.01)


DAMAGE = {
    "absent": lambda row: None,
    "error": lambda row: {key: row[key] for key in ("item_id", "stratum")} | {"error": "x"},
    "bare error": lambda row: {"item_id": row["item_id"], "error": "x"},
    "blank": lambda row: row | {"outcome": {}},
    "no group": lambda row: row | {"stratum": {}},
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("declared", [None, ["a", "b", "c"]])
def test_no_damage_raises_an_impact_ratio(damage, declared):
    """Those damaged are the worst group's failures, the best group's passes, or a whole small group."""
    records = rows(40, 100, "a") + rows(70, 100, "b") + rows(1, 8, "c")
    run = record(lock({"strata": {"language": declared}, "items": len(records)}))
    text = card(
        *(
            indicator(RATIO | each, id=f"i{at}")
            for at, each in enumerate([{}, {"reference": "b"}, {"exclude_below": 0.03}])
        )
    )
    before = scorecard(records, text, run).indicators
    for chosen in (range(80, 100), range(100, 120), range(200, 208), range(203, 208)):
        damaged = (DAMAGE[damage](each) if at in chosen else each for at, each in enumerate(records))
        after = scorecard(list(filter(None, damaged)), text, run).indicators
        assert all(new.low <= old.low + 1e-9 for old, new in zip(before, after, strict=True)), chosen
