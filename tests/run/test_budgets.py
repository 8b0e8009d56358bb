"""Budgets and prices."""

import json

import pytest

from tests.support.runs import caveat_codes, codes
from touchstone.api.estimate import estimate
from touchstone.api.evaluate import evaluate
from touchstone.errors import TouchstoneError


def spent(result):
    return result.record.environment.cost.packs[0].totals


def test_a_run_stops_within_its_budget_and_goes_on_with_a_larger_one(quiz):
    script = f"quiz(100, tally={str(quiz.tally)!r})"
    quiz.freeze(script, budget={"money": 3}, system={"prices": {"tokens": 10_000}}, replicates=2)
    result = quiz.run(uncontained=True)
    assert (codes(result), spent(result)["tokens"]) == (["budget_reached"], 300)
    assert "all 200 calls would take about 20." in result.problems[0].message
    assert result.problems[0].remedy.endswith("--budget qa.money=24")
    assert "incomplete_bounded" in caveat_codes(result)
    assert quiz.ledger("unit_failed") == []
    assert estimate(quiz.out).estimates[0].missing == 170

    assert codes(quiz.run(resume=True, uncontained=True)) == ["budget_reached"]
    assert len(quiz.paid_for()) == 30
    result = quiz.run(resume=True, uncontained=True, budget={"qa.money": 24})
    assert (result.complete, quiz.paid_for()) == (True, sorted([*range(100)] * 2))
    assert spent(result) == {"money": 20, "tokens": 2000}
    assert "units_retried" not in caveat_codes(result)


def test_a_pack_whose_items_turn_out_dearer_is_stopped_where_it_is(quiz):
    dearer = "lambda n: time.sleep(0.05) or {'cost': {'tokens': 1 if n < 4 else 100}}"
    quiz.freeze(f"quiz(200, {dearer})", budget={"tokens": 300})
    result = quiz.run()
    assert codes(result) == ["budget_reached"]
    assert 300 < spent(result)["tokens"] < 3000


def test_a_budget_in_a_cost_that_no_row_gives_stops_the_run_at_once(quiz):
    quiz.freeze("quiz(100)", budget={"money": 5})
    result = quiz.run()
    assert (codes(result), len(quiz.rows())) == (["budget_unmeasured"], 4)
    assert "'tokens'" in result.problems[0].remedy
    assert "--budget qa.tokens=" in result.problems[0].remedy
    result = quiz.run(resume=True, budget={"qa.tokens": 200})
    assert (codes(result), len(quiz.rows())) == (["budget_reached"], 20)


def test_a_misspelt_budget_does_not_end_the_run_for_good(quiz):
    quiz.freeze("quiz(30)", budget={"tokens": 100})
    assert codes(quiz.run(budget={"tokns": 999})) == ["budget_unmeasured"]
    assert quiz.run(resume=True, budget={"tokens": 999}).complete


def test_the_advised_budget_is_above_what_has_been_spent(quiz):
    quiz.freeze("quiz(30)", budget={"tokens": 1})
    advised = quiz.run().problems[0].remedy.rpartition("=")[2]
    before = len(quiz.rows())
    quiz.run(resume=True, budget={"tokens": float(advised)})
    assert len(quiz.rows()) > before


def test_a_price_that_no_row_s_cost_matches_is_named(quiz):
    quiz.freeze("quiz(5)", system={"prices": {"tokens": 1, "ouput_tokens": 9}})
    assert ["ouput_tokens" in each.message for each in quiz.run().caveats if each.code == "price_unused"] == [
        True
    ]


def test_a_misspelt_price_does_not_let_a_run_spend_past_its_budget(quiz):
    costs = "lambda n: {'cost': {'input_tokens': 1, 'output_tokens': 100}}"
    prices = {"input_tokens": 1000, "completion_tokens": 1000}
    quiz.freeze(f"quiz(100, {costs})", budget={"money": 1}, system={"prices": prices})
    [problem] = quiz.run().problems
    assert (problem.code, len(quiz.rows())) == ("budget_unmeasured", 4)
    assert "'completion_tokens'" in problem.message and "'output_tokens'" in problem.remedy


def test_an_item_that_always_fails_is_asked_once_in_a_sitting(quiz):
    quiz.freeze(
        f"quiz(30, lambda n: {{'error': 'x' * (n == 0)}}, tally={str(quiz.tally)!r})", budget={"tokens": 999}
    )
    assert (quiz.run(uncontained=True).complete, quiz.paid_for()) == (True, list(range(30)))


def test_the_budget_can_be_raised_in_the_plan(quiz):
    quiz.freeze("quiz(20)", budget={"tokens": 40})
    plan = quiz.root / "plan.yaml"
    with pytest.raises(TouchstoneError, match="allows for any answer"):
        evaluate(plan, quiz.out, uncontained=True)
    plan.write_text(plan.read_text().replace(json.dumps({"tokens": 40}), json.dumps({"tokens": 400})))
    done = evaluate(plan, quiz.out, uncontained=True, resume=True)
    assert (done.verification.level, done.estimates.items) == ("recomputed", 20)


@pytest.mark.parametrize("fields", [{"budget": {"tokens": 1}}, {"looks": 5}])
def test_only_a_selectable_pack_can_be_stopped_by_item(project, fields):
    with pytest.raises(TouchstoneError) as caught:
        project.freeze(**fields)
    assert codes(caught.value) == ["pack_not_selectable"]
