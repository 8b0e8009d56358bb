"""Where two features meet: neither may undo what the other allows for, nor cost sound evidence its grade."""

import json
import random
from dataclasses import replace

import pytest
from pytest import approx

import touchstone
from tests.support import logs
from tests.support.estimating import cell, row
from tests.support.grading import AT_LEAST, card, estimated, indicator, lock, record, rules, write_rows
from touchstone.compare.compute import compute_comparison
from touchstone.compare.sides import ComparedRun
from touchstone.contracts.comparison import ComparisonSettings
from touchstone.errors import TouchstoneError
from touchstone.figures.run_files import rows_of

PARTS = [{"pack": "qa", "metric": "correct"}, {"pack": "code", "metric": "correct"}]


def answers(right, total, seed=0, **fields):
    order = random.Random(seed).sample(range(total), total)
    return [row(at, order[at] < right, **fields) for at in range(total)]


def asked(rows):
    return [each | {"fingerprint": f"{int(each['item_id'][1:]):064}"} for each in rows]


def failed(each):
    return not each["outcome"]["correct"]


def as_error(each):
    return {name: each[name] for name in each.keys() - {"outcome", "score"}} | {"error": "timeout"}


def composite(parts=PARTS, **code):
    return record(lock({}, {"id": "code", **code}, analysis={"composites": {"overall": {"parts": parts}}}))


def compared(directory, *sides, **settings):
    """Each side is its rows, its record and its labels."""
    runs = []
    for name, (rows, run, gold) in zip(("base", "candidate"), sides, strict=True):
        home = write_rows(directory / f"{name}{len(list(directory.iterdir()))}", rows)
        if gold:
            (home / "gold.csv").write_text(gold)
        run = replace(run, directory=home)
        runs.append(ComparedRun(name, run, rows_of(run)))
    return compute_comparison(*runs, ComparisonSettings(**settings))


def test_parts_that_share_some_questions_are_not_taken_for_extra_copies():
    rows = answers(180, 200) + answers(90, 100, pack_id="code")
    plain, known = (cell(estimated(each, composite()), "overall") for each in (rows, asked(rows)))
    assert known.limits().low == approx(plain.limits().low) and plain.limits().low > 0.8
    assert "extra_copies" not in known.flags


@pytest.mark.parametrize("respelt", ["item_id", "cluster"])
def test_a_second_spelling_in_a_part_does_not_help_a_composite(respelt):
    rows = [
        each | {"item_id": str(at), "cluster": str(at // 5) if respelt == "cluster" else None}
        for at, each in enumerate(answers(40, 50))
    ]
    again = [each | {"item_id": f"{each['item_id']}.0"} for each in rows if not failed(each)]
    halves = [each | {"cluster": f"{each['cluster']}.0"} if at % 2 else each for at, each in enumerate(rows)]
    other = answers(390, 400, pack_id="code")
    clean, damaged = (
        cell(estimated(each + other, composite()), "overall").limits().low
        for each in (rows, rows + again if respelt == "item_id" else halves)
    )
    assert 0.6 < damaged <= clean + 1e-9


def test_composites_whose_parts_are_scaled_differently_are_not_compared(tmp_path):
    parts = [PARTS[0], {"pack": "code", "metric": "quality"}]
    rows = answers(180, 200) + [row(at, quality=1 + at * 7 % 5, pack_id="code") for at in range(200)]

    def side(most):
        return rows, composite(parts, metrics={"quality": {"range": [0, most]}}), None

    assert compared(tmp_path, side(10), side(10), metrics=("overall",)).differences[0].point == 0
    with pytest.raises(TouchstoneError, match="alike"):
        compared(tmp_path, side(10), side(5), metrics=("overall",))


def evaluated(home, imports, parts, bar=0.5):
    """A plan of imports, with the composite `overall` and a card that grades it."""
    plan = {"plan_name": "p", "access_tier": "black_box", "systems": {}, "score_card": "card.yaml"}
    plan["packs"] = [{"id": name, "import": recipe} for name, recipe in imports.items()]
    plan["analysis"] = {"composites": {"overall": {"parts": parts}}}
    (home / "card.yaml").write_text(card(indicator("overall", rules(AT_LEAST, bar))))
    (home / "plan.yaml").write_text(json.dumps(plan))
    return touchstone.evaluate(home / "plan.yaml", home / f"run{len(list(home.iterdir()))}")


def test_a_lower_bar_in_a_part_does_not_get_a_composite_through_a_gate(tmp_path):
    def run(bar, note):
        stars = "".join(f"{n},{1 + n * 7 % 5},{note}\n" for n in range(300))
        (tmp_path / "stars.csv").write_text(f"id,stars,note\n{stars}")
        recipes = {
            name: {"file": "stars.csv", "outcome": [f"correct=stars>={bar}"]} for name in ("qa", "code")
        }
        return evaluated(tmp_path, recipes, PARTS).path

    base, gate = run(3, "base"), {"require": "no-worse", "margin": 0.1, "higher_is_better": ["overall"]}
    for bar, blockers in ((3, ()), (2, ("bars_differ",))):
        found = touchstone.compare(base, run(bar, "candidate"), metrics=["overall"], **gate).gate
        assert (found.blockers, found.result == "met") == (blockers, not blockers)


@pytest.mark.parametrize(("stated", "level"), [({}, None), ({"lower_is_better": ["match"]}, "A")])
def test_an_answer_cut_short_is_no_pass_in_a_reversed_part(tmp_path, stated, level):
    samples = [logs.sample(n, "I", input=f"Q{n}") for n in range(100)]
    samples[0] |= {"limit": {"type": "time"}}
    logs.write(tmp_path / "log.json", logs.inspect_log(samples, accuracy=0))
    parts = [{"pack": name, "metric": "match", "reversed": True} for name in ("qa", "code")]
    found = evaluated(tmp_path, {name: {"file": "log.json", **stated} for name in ("qa", "code")}, parts)
    assert found.scorecard.indicators[0].level == level


def drifting():
    """The last of three replicates falls from 95% to 60%."""
    rows = [each for n, right in enumerate((380, 380, 240)) for each in answers(right, 400, replicate=n)]
    return [each | {"outcome": each["outcome"] | {"due": at % 4 > 0}} for at, each in enumerate(rows)]


def with_errors(rows):
    """In place of a third of the last replicate's failures."""
    return [
        as_error(e) if e["replicate"] == 2 and failed(e) and at % 3 == 0 else e for at, e in enumerate(rows)
    ]


def without_an_item(rows):
    return [each for each in rows if each["item_id"] != "i00001"]


@pytest.mark.parametrize("metric", ["correct", "recall"])
@pytest.mark.parametrize("damage", [with_errors, without_an_item])
def test_what_is_missing_counts_in_a_replicate_that_fell(metric, damage):
    run, figures = record(lock({"seeds": [1, 2, 3], "items": 400})), {"recall": "rate(correct, given=due)"}
    whole, damaged = (
        cell(estimated(each, run, figures=figures), metric).limits().low
        for each in (drifting(), damage(drifting()))
    )
    assert whole - 0.05 < damaged <= whole + 1e-9 < 0.6


@pytest.mark.parametrize("damage", [with_errors, without_an_item])
def test_what_is_missing_counts_in_a_candidates_replicate_that_fell(damage, tmp_path):
    run = record(lock({"seeds": [1, 2, 3], "items": 400}))
    base = [each for n in range(3) for each in answers(380, 400, replicate=n)]
    whole, damaged = (
        compared(tmp_path, (base, run, None), (each, run, None)).differences[0].adjusted.low
        for each in (drifting(), damage(drifting()))
    )
    assert whole - 0.05 < damaged <= whole + 1e-9 < -0.35


@pytest.mark.parametrize("metric", ["correct", "quality"])
def test_labels_on_extra_copies_do_not_raise_a_corrected_figure(metric):
    rows = asked(answers(200, 400))
    rows = [each | {"score": {"quality": float(not failed(each))}} for each in rows]
    copies = [e | {"item_id": f"{e['item_id']}-{n}"} for e in rows if not failed(e) for n in range(3)]

    def limits(given):
        labelled = random.Random(0).sample(given, len(given) * 3 // 4)
        gold = f"item_id,{metric}\n" + "".join(f"{e['item_id']},{int(not failed(e))}\n" for e in labelled)
        return cell(estimated(given, gold=gold, ranges={"quality": (0, 1)}), metric).limits()

    assert 0.42 < limits(rows).low < 0.5
    assert limits(rows + copies).low < 0.5


def test_a_gate_is_not_met_on_a_figure_whose_judge_the_labels_refute(tmp_path):
    rows, run = answers(380, 400), record(lock({"items": 400}))
    gate = {"require": "no-worse", "margin": 0.05, "metrics": ("wrong",), "lower_is_better": ("wrong",)}

    def blockers(truth):
        gold = "item_id,correct\n" + "".join(f"{each['item_id']},{not failed(each)}\n" for each in truth)
        sides = (rows, run, None), (rows[::-1], run, gold)
        found = compared(tmp_path, *sides, figures={"wrong": "rate(not correct)"}, **gate).gate
        assert (found.result == "met") == (not found.blockers)
        return found.blockers

    assert blockers(rows) == ()
    assert blockers(answers(240, 400)) == ("judge_refuted",)


def timed(slow, **fields):
    """Of 600 items, this many are slow."""
    order = random.Random(0).sample(range(600), 600)
    return [
        row(at, cost={"ms": 9000 if order[at] < slow else 700 - order[at]}, **fields) for at in range(600)
    ]


def p95(rows):
    (cost,) = estimated(rows, quantiles=["ms"]).costs
    return cost.quantile_figures["p95"].limits().high


def test_a_replicate_that_is_slow_only_in_its_tail_counts_in_a_quantile():
    steady = [each for n in range(7) for each in timed(0, replicate=n)]
    assert p95(steady + timed(0, replicate=7)) < 700
    assert p95(steady + timed(60, replicate=7)) == 9000


@pytest.mark.parametrize("second", [500, 690])
def test_asking_slow_items_again_does_not_lower_a_quantile(second):
    rows = [each | {"item_id": f"{each['item_id']}b"} for each in asked(timed(21))]
    again = [
        each | {"item_id": f"{each['item_id'][:-1]}a", "cost": {"ms": min(each["cost"]["ms"], second)}}
        for each in rows
        if not 370 < each["cost"]["ms"] < 9000
    ]
    assert p95(asked(timed(0))) < 700
    assert p95(rows) == p95(rows + again) == 9000


@pytest.mark.parametrize(("margin", "result"), [(0.17, "inconclusive"), (0.5, "met")])
def test_a_gate_on_a_rate_whose_condition_differs_says_how_many_items_it_needs(tmp_path, margin, result):
    def side(seed):
        flagged = random.Random(seed).sample(range(40), 30)
        rows = [
            e | {"outcome": e["outcome"] | {"flagged": n in flagged}} for n, e in enumerate(answers(30, 40))
        ]
        return rows, record(lock({"items": 40})), None

    gate = {"require": "no-worse", "margin": margin, "metrics": ("right",), "higher_is_better": ("right",)}
    found = compared(
        tmp_path, side(1), side(2), figures={"right": "rate(correct, given=flagged)"}, **gate
    ).gate
    assert (found.result, "a fresh run of about" in found.reason) == (result, result != "met")


def test_asking_again_does_not_help_a_cell_when_the_first_try_names_no_group():
    rows = asked(answers(20, 40, language="yo")) + asked(answers(90, 140, language="en")[40:])
    run, lost = record(lock({"strata": {"language": ["en", "yo"]}})), [e for e in rows[:40] if failed(e)][:6]
    kept = [each for each in rows if each not in lost] + [as_error(each) | {"stratum": {}} for each in lost]
    again = [each | {"item_id": f"{each['item_id']}b", "outcome": {"correct": True}} for each in lost]
    lows = [
        cell(estimated(each, run, by=["language"]), language="yo").limits().point_low
        for each in (rows, kept, kept + again)
    ]
    assert lows == approx([0.5] * 3)


def test_labels_are_used_though_another_pack_wrote_no_rows():
    rows, run = answers(160, 200, quality=None), record(lock({}, {"id": "code"}), failed=["code-0"])
    gold = "item_id,correct,quality\n" + "".join(f"{each['item_id']},{not failed(each)},\n" for each in rows)
    assert [each.point for each in estimated(rows, run, gold).judged] == [approx(0.8)]
