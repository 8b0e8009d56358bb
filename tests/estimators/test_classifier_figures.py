"""The figures of a classifier, against other libraries, published values and brute force."""

import csv
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import touchstone
from tests.support.classifiers import change, figure, frame, limits, scored, table
from tests.support.command import shared
from touchstone.errors import TouchstoneError
from touchstone.estimators.auc import Ties

OF_ANSWERS = {
    "rate(truth==predicted)": metrics.accuracy_score,
    "rate(truth, given=predicted)": metrics.precision_score,
    "rate(predicted, given=truth)": metrics.recall_score,
    "rate(not predicted, given=not truth)": lambda y, p: metrics.recall_score(y, p, pos_label=0),
    "f1(truth, predicted)": metrics.f1_score,
    "balanced_accuracy(truth, predicted)": metrics.balanced_accuracy_score,
    "mcc(truth, predicted)": metrics.matthews_corrcoef,
    "macro_f1(truth, predicted)": lambda y, p: metrics.f1_score(y, p, average="macro"),
}
OF_RISKS = {
    "auc(risk, truth)": metrics.roc_auc_score,
    "gini(risk, truth)": lambda y, r: 2 * metrics.roc_auc_score(y, r) - 1,
    "brier(risk, truth)": metrics.brier_score_loss,
    "observed_to_expected(risk, truth)": lambda y, r: y.sum() / r.sum(),
    "rmse(truth, risk)": metrics.root_mean_squared_error,
    "f1(truth, risk>=0.3)": lambda y, r: metrics.f1_score(y, r >= 0.3),
}


def expected(definition, columns):
    if definition in OF_ANSWERS:
        return OF_ANSWERS[definition](columns["truth"], columns["predicted"])
    return OF_RISKS[definition](columns["truth"], columns["risk"])


@pytest.mark.parametrize("definition", [*OF_ANSWERS, *OF_RISKS])
def test_points_and_their_differences_are_those_of_scikit_learn(definition):
    before, after = scored(300), scored(300, seed=1, separation=2)
    assert figure(definition, **before).point == approx(expected(definition, before), abs=1e-12)
    found = change(definition, before, after)
    assert found.paired
    assert found.point == approx(expected(definition, after) - expected(definition, before), abs=1e-12)


@pytest.mark.parametrize(
    ("definition", "low", "high"),
    [("f1(truth, predicted)", 0.74244, 0.912228), ("mcc(truth, predicted)", 0.672057, 0.886862)],
)
def test_limits_of_a_known_table(definition, low, high):
    assert limits(figure(definition, **table(40, 10, 5, 145))) == approx((low, high), abs=1e-6)


def test_a_conditional_rate_prints_wilson_and_decides_by_clopper_pearson():
    found = figure("rate(predicted, given=not truth)", **table(40, 10, 5, 145))
    assert (found.k, found.n, found.items, found.missing) == (5, 150, 150, 0)
    assert (found.low, found.high) == approx(proportion_confint(5, 150, method="wilson"))
    assert limits(found) == approx(proportion_confint(5, 150, method="beta"))


def test_a_blank_matters_only_where_the_condition_may_hold():
    columns = table(40, 10, 5, 145)
    columns["predicted"][[0, -1, -2]] = np.nan
    found = figure("rate(predicted, given=truth)", **columns)
    assert (found.missing, found.bounds.point_low, found.bounds.point_high) == (1, 39 / 50, 40 / 50)


def test_limits_of_known_areas():
    found = figure(
        "auc(risk, truth)", truth=[1] * 6 + [0] * 8, risk=[3, 5, 6, 7, 8, 9, 1, 2, 3, 4, 6, 0, 2, 1]
    )
    assert (found.point, found.low) == approx((0.916667, 0.443664), abs=1e-6)
    for n, low in ((10, 0.677), (50, 0.928)):
        perfect = figure("auc(risk, truth)", truth=[0] * n + [1] * n, risk=list(range(2 * n)))
        assert (perfect.low, perfect.high) == approx((low, 1), abs=5e-4)


def test_placements_give_the_delong_results_of_proc():
    rows = list(csv.DictReader(shared("data/classifiers/asah.csv").read_text().splitlines()))
    truth = np.array([row["outcome"] == "Poor" for row in rows])

    def placements(name):
        risk = np.array([float(row[name]) for row in rows])
        order = np.argsort(risk)
        ties = Ties(risk[order], truth[order], np.zeros(len(rows), int), 1)
        return ties.placements[truth[order] * 1, ties.of_row][np.argsort(order)]

    def error(each):
        return np.sqrt(sum(each[side].var(ddof=1) / side.sum() for side in (truth, ~truth)))

    s100b, gain = placements("s100b"), placements("wfns") - placements("s100b")
    assert s100b[truth].mean() + np.array([-1.96, 0, 1.96]) * error(s100b) == approx(
        [0.6301, 0.7314, 0.8326], abs=5e-5
    )
    assert gain[truth].mean() / error(gain) == approx(2.208984, abs=1e-6)


@pytest.mark.parametrize("definition", [*OF_ANSWERS, "auc(risk, truth)"])
def test_bounds_hold_every_way_that_the_blanks_could_have_gone(definition):
    whole = scored(60)
    said, ends = ("predicted", (0, 1)) if definition in OF_ANSWERS else ("risk", (-1, 2))
    blanks = [("truth", 0), (said, 1), ("truth", 2), (said, 2), ("truth", 3), (said, 3)]

    def filled(values):
        columns = {name: each.copy() for name, each in whole.items()}
        for (name, at), value in zip(blanks, values, strict=True):
            columns[name][at] = value
        return columns

    points = [
        expected(definition, filled(each))
        for each in product(*(ends if name == said else (0, 1) for name, _ in blanks))
    ]
    bounds = figure(definition, **filled([np.nan] * 6)).bounds
    assert bounds.point_low <= min(points) + 1e-12 and bounds.point_high >= max(points) - 1e-12
    slack = 0.06 if definition.startswith(("auc", "macro")) else 1e-12
    assert (bounds.point_low, bounds.point_high) == approx((min(points), max(points)), abs=slack)


@pytest.mark.parametrize("definition", [*OF_ANSWERS, "auc(risk, truth)"])
def test_a_blank_in_a_pair_costs_little_more_than_a_mistake(definition):
    before = scored(1500)
    after = {name: each.copy() for name, each in before.items()}
    at = np.flatnonzero(before["truth"] * before["predicted"])[0]
    after["risk"][at] = after["predicted"][at] = 0
    wrong = change(definition, before, after)
    after["risk"][at] = after["predicted"][at] = np.nan
    blank = change(definition, before, after)
    assert wrong.low - 0.004 < blank.printed.low <= wrong.low + 1e-12


@pytest.mark.parametrize(
    "definition",
    [
        "balanced_accuracy(truth, predicted)",
        "mcc(truth, predicted)",
        "macro_f1(truth, predicted)",
        "auc(predicted, truth)",
    ],
)
def test_a_class_needs_eight_clusters(definition):
    assert "few_in_class" in figure(definition, **table(7, 0, 5, 90)).flags
    assert not figure(definition, **table(8, 0, 5, 90)).flags
    assert "few_in_class" in figure(definition, **table(8, 0, 5, 90), cluster=[0, *range(102)]).flags


def test_one_class_gives_no_area_and_one_answer_no_correlation():
    found = figure("auc(predicted, truth)", **table(0, 0, 5, 90))
    assert (found.point, found.low, found.flags) == (None, None, ("few_in_class",))
    assert figure("mcc(truth, predicted)", **table(0, 20, 0, 90)).point == 0


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_macro_f1_of_named_classes():
    rng = np.random.default_rng(0)
    truth = rng.choice(["cat", "dog", "eel", "fox"], 400)
    old, new = (
        np.where(rng.random(400) < right, truth, rng.choice(names, 400))
        for right, names in ((0.5, ["cat", "?"]), (0.8, ["dog"]))
    )
    before, after = (metrics.f1_score(truth, each, average="macro") for each in (old, new))
    found = figure("macro_f1(truth, said)", truth=truth, said=old)
    assert (found.point, found.flags) == (approx(before), ())
    gain = change("macro_f1(truth, said)", {"truth": truth, "said": old}, {"truth": truth, "said": new})
    assert 0 < gain.low < gain.point == approx(after - before)
    recall = figure('rate(truth==said, given=truth=="eel")', truth=truth, said=old)
    assert recall.point == approx(metrics.recall_score(truth, old, labels=["eel"], average="macro"))


def test_calibration_shows_in_probabilities_under_a_tenth():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.005, 0.075, 40_000)
    draw = rng.random(len(risk))
    sound, reversed_, doubled = (draw < each for each in (risk, 0.08 - risk, 2 * risk))
    one_bin = figure("calibration(truth, confidence=risk)", truth=reversed_, risk=risk)
    assert one_bin.low == 0
    assert figure("calibration_error(risk, truth)", truth=reversed_, risk=risk).low > 0.025
    assert limits(figure("calibration_error(risk, truth)", truth=sound, risk=risk)) == approx(
        (0, 0), abs=0.006
    )
    low, high = limits(figure("observed_to_expected(risk, truth)", truth=doubled, risk=risk))
    assert 1.8 < low < 2 < high < 2.2


@pytest.mark.parametrize(("n", "q"), [(1000, 0.95), (72, 0.95), (368, 0.99), (25, 0.5)])
def test_a_quantile_has_the_order_statistics_of_scipy(n, q):
    values = np.random.default_rng(n).lognormal(size=n)
    for columns in ({}, {"cluster": ["a", *map(str, range(n - 1))]}):
        found = figure(f"quantile(time, {q})", time=values, **columns)
        assert found.point == approx(np.quantile(values, q))
        assert limits(found) == tuple(stats.quantile_test(values, p=q).confidence_interval())


def test_a_quantile_needs_enough_items_and_few_enough_missing():
    values = np.arange(1.0, 1001) + 0.5
    assert figure("quantile(time, 0.95)", time=values[:71]).high is None
    values[:10] = np.nan
    assert limits(figure("quantile(time, 0.95)", time=values)) == (936.5, 974.5)
    values[:60] = np.nan
    assert figure("quantile(time, 0.95)", time=values).limits().high is None


def test_copies_of_an_item_add_nothing_to_a_quantile():
    values = np.random.default_rng(0).lognormal(size=200)
    copies = {"item_id": np.tile(np.arange(200), 3), "replicate": np.repeat([0, 1, 2], 200)}
    once = figure("quantile(time, 0.9)", time=values)
    assert limits(figure("quantile(time, 0.9)", time=np.tile(values, 3), **copies)) == limits(once)


def test_an_error_has_an_upper_limit_only_within_a_range():
    rng = np.random.default_rng(0)
    found = figure("rmse(price, guess)", price=rng.normal(size=300), guess=rng.normal(size=300))
    assert found.low < found.point < found.high
    assert found.limits().high is None


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("f1(truth, grade)", "'grade' is a number"),
        ("rate(truth, given=not grade)", "Compare it, as in grade>=1"),
        ("auc(sex, truth)", "holds names"),
        ('rate(truth, given=sex=="Femal")', "Did you mean 'Female'"),
        ("rate(truth, given=grde>=2)", "Did you mean 'grade'"),
        ("brier(grade, truth)", "outside 0 to 1"),
        ("quantile(grade, 95)", "Write 0.95"),
    ],
)
def test_a_definition_that_does_not_fit_says_why(definition, message):
    rows = frame(truth=[True, False] * 3, grade=[1.0, 2, 3] * 2, sex=["Female", "Male"] * 3)
    with pytest.raises(TouchstoneError) as raised:
        touchstone.estimate(rows, figures={"it": definition})
    assert message in " ".join(f"{each.message} {each.remedy}" for each in raised.value.problems)


def test_the_columns_behind_a_figure_are_not_gated_without_a_direction():
    before, after = (frame(**scored(2000, seed, separation=each)) for seed, each in ((0, 1), (1, 2)))
    defined = {"f1": "f1(truth, predicted)", "auc": "auc(risk, truth)"}
    assert touchstone.compare(before, after, figures=defined, require="better").gate.result == "met"


def test_weights_are_those_of_scikit_learn_and_numpy():
    columns, weight = scored(300), np.random.default_rng(0).lognormal(size=300)
    truth, risk, predicted = columns.values()
    wanted = {
        "rate(truth, given=predicted)": metrics.precision_score(truth, predicted, sample_weight=weight),
        "mcc(truth, predicted)": metrics.matthews_corrcoef(truth, predicted, sample_weight=weight),
        "macro_f1(truth, predicted)": metrics.f1_score(
            truth, predicted, sample_weight=weight, average="macro"
        ),
        "auc(risk, truth)": metrics.roc_auc_score(truth, risk, sample_weight=weight),
        "quantile(risk, 0.8)": np.quantile(risk, 0.8, weights=weight, method="inverted_cdf"),
    }
    for definition, point in wanted.items():
        weighed, even = (figure(definition, **columns, weight=each) for each in (weight, np.full(300, 7.0)))
        assert weighed.point == approx(point)
        assert limits(even) == approx(limits(figure(definition, **columns)))
        assert weighed.high - weighed.low > even.high - even.low


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", ["items", "clusters", "repeats", "weights"])
def test_blank_thin_and_unstated_groups_give_figures_that_hold_their_points(layout):
    columns, at = scored(120), np.arange(120)
    columns["risk"][at % 7 == 0] = columns["predicted"][at % 9 == 0] = columns["truth"][at % 11 == 0] = np.nan
    columns["risk"][:6] = columns["predicted"][:6] = np.nan
    columns["truth"][6:12] = 0
    columns["group"] = ["blank"] * 6 + ["one class"] * 6 + ["lone"] * 2 + [None] * 4 + ["rest"] * 102
    columns |= {
        "items": {},
        "clusters": {"cluster": at // 3},
        "repeats": {"item_id": at // 2, "replicate": at % 2},
        "weights": {"weight": 1.0 + at % 5},
    }[layout]
    defined = [
        *OF_ANSWERS,
        *OF_RISKS,
        "quantile(risk, 0.5)",
        "quantile(risk, 0.99)",
        "calibration_error(risk, truth)",
    ]
    figures = {
        f"f{n}": each
        for n, each in enumerate(defined)
        if layout != "weights" or not each.startswith(("rmse", "cal"))
    }
    found = touchstone.estimate(frame(**columns), figures=figures, by="group")
    changes = touchstone.compare(
        frame(**columns), frame(**columns | scored(120, 1)), figures=figures, by="group"
    )
    for each in (*found.estimates, *found.extremes, *changes.differences):
        ends = each.limits()
        ordered = [end for end in (ends.low, ends.point_low, ends.point_high, ends.high) if end is not None]
        assert ordered == approx(sorted(ordered)), each
