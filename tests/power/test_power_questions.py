import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.support.command import envelope, touchstone
from tests.support.grading import estimated, lock, record, rows, scores, write_rows
from touchstone.api.power import power
from touchstone.errors import TouchstoneError
from touchstone.power.answers import from_pilot
from touchstone.power.pilots import pilot_of
from touchstone.power.request import PowerQuestion


@pytest.mark.parametrize(
    ("threshold", "rate", "chance", "items"),
    [(0.8, 0.9, 0.8, 113), (0.9, 0.95, 0.8, 255), (0.95, 0.98, 0.9, 440)],
)
def test_items_to_clear_a_threshold_from_either_side(threshold, rate, chance, items):
    assert power(threshold=threshold, rate=rate, power=chance).items == items
    assert power(threshold=1 - threshold, rate=1 - rate, power=chance, lower_is_better=True).items == items


@pytest.mark.parametrize(("threshold", "items"), [(0.9, 36), (0.95, 72), (0.99, 368)])
def test_a_threshold_alone_gives_the_shortest_flawless_run(threshold, items):
    assert power(threshold=threshold).items == items


def test_the_stated_chance_is_what_simulation_finds():
    passes = np.random.default_rng(0).binomial(100, 0.95, 20_000)
    cleared = proportion_confint(passes, 100, method="beta")[0] >= 0.9
    assert power(threshold=0.9, rate=0.95, items=100).planned_power == pytest.approx(
        cleared.mean(), abs=0.015
    )


@pytest.mark.parametrize(
    "question",
    [
        {"threshold": 0.9, "rate": 0.9},
        {"threshold": 0.9, "rate": 0.85},
        {"threshold": 1},
        {"threshold": 0, "lower_is_better": True},
        {"base": 0.9, "candidate": 0.9},
        {"base": 0.9, "candidate": 0.88, "margin": 0.02},
        {"base": 0.1, "candidate": 0.15, "margin": 0.02, "lower_is_better": True},
    ],
)
def test_where_no_number_would_do_it_says_why(question):
    answer = power(**question)
    assert answer.items is None
    assert answer.reason


def test_a_difference_needs_a_little_more_than_the_textbook_says_in_either_direction():
    # The normal formulas give 388 and 155.
    assert power(base=0.5, candidate=0.6).items == power(base=0.6, difference=-0.1).items == 404
    assert power(base=0.5, candidate=0.6, discordant=0.2).items == 165
    assert 0.8 <= power(base=0.5, candidate=0.6, items=404).planned_power < 0.81


@pytest.mark.parametrize(
    "question",
    [
        {"threshold": 0.8, "rate": 0.85},
        {"base": 0.8, "candidate": 0.85},
        {"base": 0.8, "margin": 0.05, "paired": True},
    ],
)
def test_replicates_help_only_as_far_as_they_are_said_to_differ(question):
    single = power(**question).items
    assert power(**question, replicates=5).items == pytest.approx(single, rel=0.01)
    assert single / 5 < power(**question, replicates=5, correlation=0.3).items < single * 0.6


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({}, "no question"),
        ({"threshold": 90, "rate": 95}, "(?s)write 0.9\\..*write 0.95"),
        ({"threshold": float("nan")}, "--threshold is nan"),
        ({"threshold": 0.9, "base": 0.9}, "one question"),
        ({"base": 0.9}, "difference"),
        ({"difference": 0.1}, "--base"),
        ({"base": 0.9, "difference": 0.2}, "110.0%"),
        ({"base": 0.5, "candidate": 0.9, "discordant": 0.1}, "40.0% to 60.0%"),
        ({"threshold": 0.9, "replicates": 0}, "--replicates"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(question, said):
    with pytest.raises(TouchstoneError, match=said):
        power(**question)


def test_a_pilot_gives_the_rate_and_warns_that_it_may_be_lucky(tmp_path):
    answer = power(write_rows(tmp_path, rows(95, 100)), threshold=0.9)
    assert (answer.items, answer.pilot_items, answer.cautious_items) == (255, 100, None)
    assert "no number of items would do" in answer.assumptions[-1]


def test_a_pilots_missing_values_count_against_it(tmp_path):
    pilot = write_rows(tmp_path, rows(95, 95) + [{"item_id": f"x{n}", "error": "timeout"} for n in range(5)])
    assert power(pilot, threshold=0.9).items == 255


def test_a_pilots_clusters_ask_for_more_items(tmp_path):
    pilot = write_rows(tmp_path, [row | {"cluster": f"c{n // 10}"} for n, row in enumerate(rows(380, 400))])
    assert power(pilot, threshold=0.9).items == pytest.approx(2550, rel=0.05)


def test_a_pilot_of_scores_agrees_with_the_normal_formula(tmp_path):
    values = np.random.default_rng(0).normal(5, 1, 2000)
    pilot = write_rows(tmp_path, scores(values.tolist()))
    expected = (2.8016 * values.std() / 0.1) ** 2
    assert power(pilot, threshold=values.mean() - 0.1).items == pytest.approx(1.15 * expected, rel=0.1)
    assert power(pilot, difference=0.1).items == pytest.approx(2 * expected, rel=0.02)


def test_two_pilots_give_the_share_of_items_that_differ(tmp_path):
    old, new = write_rows(tmp_path / "old", rows(1000, 2000)), rows(1300, 2000)
    flipped = [row | {"outcome": {"correct": False}} for row in new[:100]] + new[100:]
    answer = power(old, write_rows(tmp_path / "new", flipped))
    assert (answer.design, answer.items) == ("paired", pytest.approx(165, abs=2))


def test_the_command_takes_percentages():
    assert envelope("power", "--threshold", "90%", "--rate", "0.95")["result"]["items"] == 255
    assert "such as 0.95" in touchstone("power", "--threshold", "0,9", expect=2).stderr


def errors(number):
    return [{"item_id": f"x{n}", "error": "timeout"} for n in range(number)]


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("two", [False, True])
def test_missing_values_never_make_a_comparison_look_cheaper(tmp_path, paired, two):
    def needed(hidden):
        records = rows(180, 200)[: 200 - hidden] + errors(hidden)
        pilots = [write_rows(tmp_path / name, records) for name in ("old", "new")[: 1 + two]]
        return power(*pilots, margin=0.05, paired=None if two else paired).items

    assert needed(0) < needed(2) < needed(6)
    assert needed(20) is None


def test_a_ranged_score_s_missing_values_never_make_a_question_look_cheaper():
    run = record(lock({"metrics": {"quality": {"range": [0, 1]}}}))
    records = scores([0.9 + n / 1e4 for n in range(190)] + [0.1] * 10)
    for row, number in zip(records, np.random.default_rng(0).permutation(200), strict=True):
        row["item_id"] = f"q{number}"
    for question in ({"threshold": 0.8}, {"margin": 0.08}):
        whole, holed = (
            from_pilot(PowerQuestion(**question), pilot_of(run, estimated(each, run), None, None)).items
            for each in (records, records[:190] + errors(10))
        )
        assert whole < holed


def test_a_pilot_that_could_not_be_graded_is_refused(tmp_path):
    with pytest.raises(TouchstoneError, match="lacks 5 values"):
        power(write_rows(tmp_path, scores(range(50)) + errors(5)), threshold=1)
    run = record(lock({"seeds": [1, 2]}, {"id": "other"}), failed=["qa-1", "other-0"])
    with pytest.raises(TouchstoneError, match="several packs"):
        pilot_of(run, estimated(rows(95, 100), run), None, None)
    with pytest.raises(TouchstoneError, match="did not finish"):
        pilot_of(run, estimated(rows(95, 100), run), "qa", None)


def test_a_small_flawless_pilot_promises_nothing(tmp_path):
    answer = power(write_rows(tmp_path, rows(10, 10)), threshold=0.9)
    assert (answer.power, answer.items) == (0.8, power(threshold=0.9, rate=10.5 / 11).items)


def test_replicates_do_not_hide_a_pilot_s_clusters(tmp_path):
    draw = np.random.default_rng(0)
    skill = np.repeat(draw.beta(27, 3, 200), 10)
    ids = draw.permutation(2000)  # so that only a declared cluster can show which items are alike
    records = [
        {"item_id": f"q{ids[n]}", "replicate": repeat, "outcome": {"correct": bool(draw.random() < skill[n])}}
        for n in range(2000)
        for repeat in range(5)
    ]
    apart = power(write_rows(tmp_path, records), threshold=0.88).items
    clustered = [row | {"cluster": f"c{n // 50}"} for n, row in enumerate(records)]
    assert power(write_rows(tmp_path, clustered), threshold=0.88).items > 1.8 * apart


def test_two_pilots_say_that_their_difference_may_be_luck(tmp_path):
    answer = power(write_rows(tmp_path / "old", rows(90, 100)), write_rows(tmp_path / "new", rows(93, 100)))
    assert answer.items and "no number of items would do" in answer.assumptions[-1]
