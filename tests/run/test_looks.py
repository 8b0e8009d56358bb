"""Stopping early, and grading a run whose roster bounds the rest."""

import hashlib
import json

import pytest

from tests.run.test_record import rechain
from tests.support.runs import codes, disagreements
from touchstone.api.estimate import estimate
from touchstone.api.evaluate import evaluate
from touchstone.api.grade import grade
from touchstone.api.power import power
from touchstone.errors import TouchstoneError
from touchstone.estimators.spending import look_tail

AT_LEAST = "greater_equal_ci_lower"


def nine_in_ten(count=1000, **options):
    extra = "".join(f", {name}={value}" for name, value in options.items())
    return f"quiz({count}, lambda n: {{'outcome': {{'correct': n % 10 != 0}}}}{extra})"


def planned(quiz, script, threshold, *, metric=None, condition=AT_LEAST, **fields):
    rules = [
        {"level": "pass", "condition": condition, "threshold": threshold},
        {"level": "fail", "condition": "greater_equal", "threshold": min(threshold * 50, 0)},
    ]
    indicator = {"id": "accuracy", "metric": {"name": "correct"} | (metric or {}), "assessment": rules}
    card = {"score_card_name": "Card", "levels": ["pass", "fail"], "indicators": [indicator]}
    (quiz.root / "card.yaml").write_text(json.dumps(card))
    quiz.freeze(script, plan={"score_card": "card.yaml"}, **fields)
    return quiz.root / "plan.yaml"


def evaluated(quiz, *arguments, **fields):
    done = evaluate(planned(quiz, *arguments, **fields), quiz.out, uncontained=True)
    assert done.verification.level == "recomputed"
    return done


@pytest.mark.parametrize(("threshold", "level"), [(0.7, "pass"), (0.99, "fail")])
def test_a_clear_result_stops_at_the_first_look_with_that_looks_interval(quiz, threshold, level):
    done = evaluated(quiz, nine_in_ten(), threshold, looks=10, shards=2)
    (figure,) = done.estimates.estimates
    assert (done.scorecard.indicators[0].level, figure.items, figure.missing) == (level, 100, 0)
    assert figure.parameters["confidence"] == pytest.approx(1 - 2 * look_tail(1, 10))
    assert "100 of 1,000 items, which saved 90%" in done.report.read_text()
    shuffled = sorted(
        (f"q{n}" for n in range(1000)), key=lambda id: hashlib.sha256(f"7:item:{id}".encode()).digest()
    )
    assert [row["item_id"] for row in quiz.rows()] == shuffled[:100:2] + shuffled[1:100:2]


@pytest.mark.parametrize("condition", [AT_LEAST, "greater_equal"])
def test_a_close_result_takes_every_look(quiz, condition):
    done = evaluated(quiz, nine_in_ten(300), 0.89, condition=condition, looks=3, replicates=2)
    assert (done.estimates.items, len(quiz.ledger("look_taken"))) == (600, 3)
    assert done.scorecard.indicators[0].level == (None if condition == AT_LEAST else "pass")
    assert "stopped_at_look" not in {caveat.code for caveat in done.caveats}


def test_clusters_are_never_split_between_looks(quiz):
    evaluated(quiz, nine_in_ten(describe="lambda n: {'cluster': f'c{n // 10}'}"), 0.3, looks=4)
    clusters = [row["cluster"] for row in quiz.rows()]
    assert (len(clusters), len(set(clusters))) == (250, 25)


def test_a_group_that_has_not_been_reached_keeps_the_run_going(quiz):
    last = max(range(400), key=lambda n: hashlib.sha256(f"7:item:q{n}".encode()).digest())
    script = f"quiz(400, describe=lambda n: {{'stratum': {{'half': str(n == {last})}}}})"
    metric = {"source": "worst_stratum", "keys": ["half"]}
    done = evaluated(quiz, script, 0.5, metric=metric, looks=2)
    assert (done.estimates.items, done.scorecard.indicators[0].level) == (400, None)


def test_a_paired_gate_between_two_packs_stops_both(quiz):
    worse = quiz.pack("quiz(1000, lambda n: {'outcome': {'correct': n % 10 > 3}})", id="old", looks=5)
    metric = {"source": "paired_difference", "pack_id": "qa", "base_pack_id": "old"}
    done = evaluated(quiz, nine_in_ten(), -0.02, metric=metric, looks=5, others=[worse])
    (verdict,) = done.scorecard.indicators
    assert (verdict.level, done.estimates.items) == ("pass", 400)
    assert "from old" in verdict.reason
    assert verdict.measured[0].difference.parameters["confidence"] == pytest.approx(1 - 2 * look_tail(1, 5))


def test_a_look_waits_for_a_unit_that_failed(quiz):
    mended = quiz.root / "mended"
    crash = (
        f"def answer(n):\n  if len(paid_so_far) == 30 and not os.path.exists({str(mended)!r}): os._exit(1)"
    )
    plan = planned(
        quiz, f"paid_so_far = []\n{crash}\n  paid_so_far.append(n)\nquiz(500, answer)", 0.7, looks=5
    )
    with pytest.raises(TouchstoneError):
        evaluate(plan, quiz.out, uncontained=True)
    assert (quiz.ledger("look_taken"), estimate(quiz.out).estimates[0].missing) == ([], 470)
    mended.touch()
    done = evaluate(plan, quiz.out, uncontained=True, resume=True)
    assert (done.verification.level, done.estimates.items) == ("recomputed", 100)


def test_verify_checks_each_look_and_the_stop(quiz):
    planned(quiz, nine_in_ten(), 0.84, looks=4)
    quiz.run(uncontained=True)
    entries = quiz.ledger()
    looks = [at for at, entry in enumerate(entries) if entry["event"] == "look_taken"]
    assert 1 < len(looks) < 4

    rechain(quiz, [*entries[: looks[0]], entries[looks[0]] | {"settled": True}, entries[-1]])
    assert "look_mismatch" in disagreements(quiz.out)
    rechain(quiz, [*entries[: looks[-1]], entries[looks[-1]] | {"settled": False}, entries[-1]])
    assert "look_mismatch" in disagreements(quiz.out)
    rechain(quiz, [entry for at, entry in enumerate(entries) if at != looks[0]])
    assert "ledger_mismatch" in disagreements(quiz.out)


def test_looks_need_a_frozen_card(quiz):
    with pytest.raises(TouchstoneError) as caught:
        quiz.freeze("quiz(10)", looks=5)
    assert codes(caught.value) == ["looks_invalid"]


@pytest.mark.parametrize(
    ("script", "level"), [("quiz(200, skip=lambda n: n >= 140)", None), ("quiz(200)", "pass")]
)
def test_items_that_a_pack_skips_are_missing_in_their_own_cells(quiz, script, level):
    done = evaluate(planned(quiz, script, 0.9), quiz.out, by=["half"], uncontained=True)
    missing = {each.stratum.get("half"): each.missing for each in done.estimates.estimates}
    assert missing == {None: 60 * (not level), "first": 0, "second": 60 * (not level)}
    assert done.scorecard.indicators[0].level == level


def test_rows_take_the_clusters_that_only_the_roster_gives(quiz):
    quiz.freeze("quiz(40, describe=lambda n: {'cluster': n // 4} if listing else {})")
    quiz.run()
    assert estimate(quiz.out).estimates[0].parameters["clusters"] == 10


@pytest.mark.parametrize(("threshold", "level"), [(0.8, "pass"), (0.97, None)])
def test_an_unfinished_run_is_graded_on_its_bounds(quiz, threshold, level):
    planned(quiz, "quiz(200, lambda n: n == 190 and os._exit(1))", threshold)
    assert not quiz.run().complete
    estimate(quiz.out)
    card = grade(quiz.out)
    assert (card.indicators[0].level, card.indicators[0].ungraded_cause) == (level, None)
    assert "incomplete_bounded" in {caveat.code for caveat in card.caveats}


def test_a_roster_that_was_cut_down_afterwards_earns_no_grade(quiz):
    planned(quiz, "quiz(200, skip=lambda n: n >= 140)", 0.9)
    quiz.run()
    roster = quiz.out / "runs/qa-roster/roster.jsonl"
    roster.write_text("".join(roster.read_text().splitlines(keepends=True)[:140]))
    estimate(quiz.out)
    assert grade(quiz.out).indicators[0].ungraded_cause == "rows_altered"


def test_prices_give_a_cost_that_a_card_can_read(quiz):
    quiz.freeze("quiz(20)", system={"prices": {"tokens": 2000}})
    quiz.run()
    costs = {each.metric: (each.point, each.total) for each in estimate(quiz.out).costs}
    assert costs["money"] == pytest.approx((0.02, 0.4))


def test_power_raises_the_maximum_by_a_twelfth_for_ten_looks():
    question = {"base": 0.8, "margin": 0.02, "discordant": 0.15}
    fixed, looked = power(**question), power(**question, looks=10)
    assert looked.items / fixed.items == pytest.approx(1.081, abs=0.002)
    assert looked.expected_items < fixed.items
    assert power(**question, looks=10, items=looked.items).planned_power == pytest.approx(0.8, abs=0.003)
