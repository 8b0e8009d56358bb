"""`import --truth --predicted --risk`, as far as grades, comparisons and the report."""

import html
import json
import shlex

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

import touchstone
from tests.support.classifiers import scored
from tests.support.command import shared
from tests.support.estimating import cell
from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, rules
from tests.support.tables import csv, in_process
from touchstone.errors import TouchstoneError

ROLES = {"truth": 'label=="fraud"', "predicted": "score>=0.5", "risk": "score"}


def fraud(home, name="fraud", n=400, seed=0, separation=1.4, relabel=0, **options):
    made = scored(n, seed, separation=separation)
    made["truth"][:relabel] = 1 - made["truth"][:relabel]
    rows = [
        (at, "fraud" if y else "fine", r, "ab"[at % 2])
        for at, (y, r) in enumerate(zip(made["truth"], made["risk"], strict=True))
    ]
    table = csv(home, "id,label,score,shop", rows, f"{name}.csv")
    return touchstone.import_results(
        table, home / name, **ROLES | {"stratum": "shop", "pack": "fraud"} | options
    ).path


def graded(run, *indicators):
    (run.parent / "card.yaml").write_text(card(*indicators))
    return touchstone.evaluate(run, score_card=run.parent / "card.yaml")


def test_three_options_give_every_figure_with_its_direction(tmp_path):
    found = touchstone.estimate(fraud(tmp_path))
    assert {each.metric: each.higher_is_better for each in found.metrics} == {
        **dict.fromkeys(("accuracy", "precision", "recall", "f1", "balanced_accuracy", "mcc", "auc"), True),
        **dict.fromkeys(("fpr", "fnr", "brier", "calibration_error"), False),
        **dict.fromkeys(("selection_rate", "observed_to_expected"), None),
    }
    made = scored(400)
    tn, fp, fn, tp = metrics.confusion_matrix(made["truth"][::2], made["predicted"][::2]).ravel()
    counts = {
        name: (each.k, each.n)
        for name in ("fpr", "fnr", "precision")
        for each in [cell(found, name, shop="a")]
    }
    assert counts == {"fpr": (fp, fp + tn), "fnr": (fn, fn + tp), "precision": (tp, tp + fp)}


@pytest.mark.parametrize(
    ("left_out", "names"),
    [
        (("truth", "risk"), {"selection_rate"}),
        (("predicted",), {"auc", "brier", "calibration_error", "observed_to_expected"}),
    ],
)
def test_fewer_options_give_the_figures_that_they_can(tmp_path, left_out, names):
    assert {
        each.metric for each in touchstone.estimate(fraud(tmp_path, **dict.fromkeys(left_out))).metrics
    } == names


def test_it_is_graded_derived_again_and_drawn(tmp_path):
    worst = {"name": "fpr", "source": "worst_stratum", "keys": ["shop"]}
    done = graded(
        fraud(tmp_path),
        indicator("auc", rules(AT_LEAST, 0.9, 0.7)),
        indicator(worst, rules(AT_MOST, 0.4), id="fpr"),
    )
    assert [each.level for each in done.scorecard.indicators] == ["B", "A"]
    assert touchstone.verify(tmp_path / "fraud", inputs=[tmp_path / "fraud.csv"]).level == "recomputed"
    touchstone.report(tmp_path / "fraud", out=tmp_path / "examples.html", examples=True)
    page = html.unescape((tmp_path / "examples.html").read_text())
    for words in (
        "Confusion matrix by shop",
        "ROC curves by shop",
        "Predicted risk",
        "Yes where 'score' is at least 0.5",
        "A false negative",
    ):
        assert words in page


def test_a_thin_class_earns_no_grade_and_meets_no_gate(tmp_path):
    base, candidate = (
        fraud(tmp_path, name, n=15, separation=each) for name, each in (("old", -9), ("new", 9))
    )
    gate = touchstone.compare(base, candidate, require="better", metrics=["auc"]).gate
    assert (gate.result, gate.blockers) == ("inconclusive", ("few_in_class",))
    assert graded(candidate, indicator("auc", rules(AT_LEAST, 0.3))).scorecard.indicators[0].level is None


def test_a_gate_holds_the_figures_and_never_the_raw_columns(tmp_path):
    base, candidate = (
        fraud(tmp_path, name, 2000, separation=each) for name, each in (("old", 1), ("new", 2))
    )
    found = touchstone.compare(base, candidate, require="no-worse", margin=0.02)
    assert found.gate.result == "met"
    assert not {"truth", "predicted", "risk"} & {each.metric for each in found.differences}
    relabelled = fraud(tmp_path, "relabelled", 2000, separation=2, relabel=3)
    assert touchstone.compare(base, relabelled, require="no-worse", margin=0.02).gate.blockers == (
        "truth_differs",
    )


@pytest.mark.parametrize("names", [["cat", "Dog", 'eel "x"'], ["0", "1", "2"], ["yes", "no", "maybe"]])
def test_columns_of_class_names(tmp_path, names):
    rng = np.random.default_rng(0)
    truth = rng.choice(names, 300)
    said = np.where(rng.random(300) < 0.7, truth, rng.choice(names, 300))
    rows = [
        {"id": at, "label": a, "guess": b.lower()} for at, (a, b) in enumerate(zip(truth, said, strict=True))
    ]
    (tmp_path / "pets.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in [*rows, {"id": 300, "label": names[0]}])
    )
    run = touchstone.import_results(
        tmp_path / "pets.jsonl", tmp_path / "run", truth="label", predicted="guess"
    ).path
    done = touchstone.evaluate(run)
    recalls = metrics.recall_score(truth, said, labels=names, average=None)
    assert {each.metric.lower(): each.point for each in done.estimates.estimates} == approx(
        {"accuracy": (truth == said).mean(), "macro_f1": metrics.f1_score(truth, said, average="macro")}
        | {f"recall({name.lower()})": each for name, each in zip(names, recalls, strict=True)}
    )
    assert [each.missing for each in done.estimates.estimates].count(1) == 3
    assert "Leaves out 1 row with no truth or no prediction" in done.report.read_text()


def test_an_accent_written_in_two_ways_is_one_class(tmp_path):
    table = csv(
        tmp_path,
        "id,label,guess",
        [(1, "caf\u00e9", "cafe\u0301"), (2, "cafe\u0301", "caf\u00e9"), (3, "tea", "tea")],
    )
    run = touchstone.import_results(table, tmp_path / "run", truth="label", predicted="guess").path
    assert cell(touchstone.estimate(run), "recall(caf\u00e9)").k == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"truth": None}, "Add --truth"),
        ({"predicted": None, "risk": None}, "Add --predicted or --risk"),
        ({"risk": "score>1"}, "--risk takes a column"),
        ({"truth": "label", "predicted": "shop", "risk": None}, "share no class"),
        ({"lower_is_better": "risk"}, "--lower-is-better names 'risk'"),
    ],
)
def test_options_that_do_not_fit_say_why(tmp_path, options, words):
    with pytest.raises(TouchstoneError) as raised:
        fraud(tmp_path, **options)
    assert words in " ".join(f"{each.message} {each.remedy}" for each in raised.value.problems)


def test_the_advice_on_a_column_that_is_no_yes_or_no_works(tmp_path):
    fraud(tmp_path)
    given = [
        "import",
        "fraud.csv",
        "-o",
        "again",
        "--truth",
        "label",
        "--predicted",
        "score",
        "--risk",
        "score",
    ]
    remedies = {each["remedy"] for each in in_process(tmp_path, *given)["problems"]}
    advised = [
        word
        for each in sorted(remedies)
        for word in shlex.split(each.partition("as in ")[2].rpartition(", or")[0])
    ]
    assert advised == ["--predicted", "score>=0.5", "--truth", 'label=="fraud"']
    assert in_process(tmp_path, *given, *advised)["ok"]


def test_rows_picked_by_their_own_risk_earn_no_grade(tmp_path):
    done = graded(fraud(tmp_path, where="score<0.4"), indicator("accuracy", rules(AT_LEAST, 0.5)))
    assert done.scorecard.indicators[0].level is None


def test_a_quantile_of_a_cost_is_graded_on_its_interval(tmp_path):
    def levels(name, times, errors=0):
        rows = [(at, 1, each, "timeout" * (at < errors)) for at, each in enumerate(times)]
        run = touchstone.import_results(
            csv(tmp_path, "id,ok,ms,error", rows), tmp_path / name, outcome="ok", cost="ms"
        ).path
        p95 = {"name": "ms", "source": "cost", "statistic": "p95"}
        done = graded(
            run, indicator(p95, rules(AT_MOST, 1000)), indicator(p95, rules("less_equal", 1000), id="point")
        )
        return [each.level for each in done.scorecard.indicators]

    rng = np.random.default_rng(0)
    few, many = (rng.permutation(-308 * np.log(1 - (np.arange(n) + 0.5) / n)).round() for n in (200, 5000))
    assert levels("few", few) == [None, "A"]
    assert levels("many", many, errors=5) == ["A", "A"]
    assert levels("timeouts", many, errors=200) == [None, None]


def test_the_published_figures_of_compas(tmp_path):
    roles = {
        "truth": "two_year_recid",
        "predicted": "decile_score>=5",
        "risk": "decile_score",
        "stratum": "race",
    }
    found = touchstone.estimate(
        touchstone.import_results(shared("data/classifiers/compas.csv"), tmp_path / "run", **roles).path
    )
    cells = (
        cell(found, name, race=race) for name in ("fpr", "fnr") for race in ("African-American", "Caucasian")
    )
    assert [(each.k, each.n) for each in cells] == [(805, 1795), (349, 1488), (532, 1901), (461, 966)]
    assert cell(found, "auc").point == approx(0.702166, abs=1e-6)


def test_two_scorers_are_compared_on_the_same_patients(tmp_path):
    table = shared("data/classifiers/asah.csv")
    runs = [
        touchstone.import_results(table, tmp_path / each, truth='outcome=="Poor"', risk=each).path
        for each in ("s100b", "wfns")
    ]
    (found,) = touchstone.compare(*runs).differences
    assert (found.metric, found.paired) == ("auc", True)
    assert (found.base, found.candidate) == approx((0.731369, 0.823679), abs=1e-6)
    assert found.low < 0.0104 and found.high > 0.1742  # as wide as Z = 2.209 of pROC implies
