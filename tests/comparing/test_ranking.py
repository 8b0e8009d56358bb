"""Many systems at once."""

import json
import math

import numpy as np
import polars as pl
import pytest

import touchstone as api
from tests.support.bundles import edit_json, refusal, reseal
from tests.support.command import envelope, touchstone
from tests.support.comparing import codes, passes, table
from tests.support.rows import write_rows
from touchstone.api.import_results import import_results
from touchstone.compare import leads


def run_of(directory, **systems):
    rows = [row | {"pack_id": name} for name, own in systems.items() for row in own]
    return write_rows(directory / "items.jsonl", rows).parent


def drawn(*rates, items=400, seed=0):
    """Systems that find the same items hard."""
    rng = np.random.default_rng(seed)
    hard = rng.random(items)
    draws = (np.where(rng.random(items) < 0.7, hard, rng.random(items)) for _ in rates)
    return [(each < rate).astype(int).tolist() for each, rate in zip(draws, rates, strict=True)]


def ranks(ranking):
    return {each.name: (each.best_rank, each.worst_rank) for each in ranking.systems}


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    results = zip("abcd", drawn(0.5, 0.92, 0.72, 0.72), (1, 9, 2, 4), strict=True)
    systems = {name: passes(each, cost={"usd": usd}) for name, each, usd in results}
    return run_of(tmp_path_factory.mktemp("ranked") / "four", **systems)


def test_two_systems_give_the_paired_limits(tmp_path):
    old, new = table(60, 5, 15, 20)
    ranking = api.rank(run_of(tmp_path, old=old, new=new))
    (lead,) = ranking.differences
    assert (lead.system, lead.other, lead.winner) == ("new", "old", "new")
    assert (lead.low, lead.high) == pytest.approx((0.004160, 0.196723), abs=1e-6)
    assert ranks(ranking) == {"new": (1, 1), "old": (2, 2)}


def test_a_lead_that_holds_for_one_pair_does_not_hold_among_three(tmp_path):
    old, new = table(60, 5, 15, 20)
    ranking = api.rank(run_of(tmp_path, old=old, new=new, twin=old))
    assert set(ranks(ranking).values()) == {(1, 3)}


def test_ranks_costs_and_margin(four):
    ranking = api.rank(four, margin=0.05)
    assert ranks(ranking) == {"b": (1, 1), "c": (2, 3), "d": (2, 3), "a": (4, 4)}
    best, *rest = ranking.systems
    assert (best.could_be_best, best.within_margin, best.cost.point) == (True, True, 9)
    assert {(each.could_be_best, each.within_margin) for each in rest} == {(False, False)}
    own = {each.pack_id: (each.point, each.low, each.high) for each in api.estimate(four).estimates}
    assert {each.name: (each.point, each.low, each.high) for each in ranking.systems} == own
    assert "b is shown to be the best" in repr(ranking) and "<table>" in ranking._repr_html_()
    assert ranking.to_polars()["worst_rank"].to_list() == [1, 3, 3, 4]


def test_lower_is_better_turns_the_order_round(four):
    assert ranks(api.rank(four, lower_is_better=["correct"]))["a"] == (1, 1)


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("alike_at", [0, 7])
def test_summing_gives_what_comparing_each_pair_gives(tmp_path, monkeypatch, scored, alike_at):
    results = drawn(0.5, 0.9, 0.7, 0.72, 1.0, 0.0, 0.8)
    results[2][5] = None
    runs_of_alike_items = [each if at // 40 % 2 else 1 for at, each in enumerate(results[0])]
    results.insert(alike_at, runs_of_alike_items)
    systems, options = {f"s{at}": passes(each) for at, each in enumerate(results)}, {"margin": 0.1}
    if scored:
        options |= {"ranges": {"stars": (1, 5)}, "higher_is_better": ["stars"]}
        noise = np.random.default_rng(0)
        for row in (row for rows in systems.values() for row in rows):
            passed = row.pop("outcome")["correct"]
            row["score"] = {"stars": None if passed is None else 1 + 3 * passed + noise.random()}
    run = run_of(tmp_path, **systems)
    compared, each_pair = [], leads.Duels._compared
    monkeypatch.setattr(leads.Duels, "_compared", lambda *given: compared.append(1) or each_pair(*given))
    quick = api.rank(run, **options)
    assert len(compared) < math.comb(len(results), 2) - 5
    monkeypatch.setattr(leads, "_of_one_build", lambda *packs: False)
    slow = api.rank(run, **options)
    assert quick.systems == slow.systems
    for one, other in zip(quick.differences, slow.differences, strict=True):
        for name in ("system", "other", "winner", "method", "flags", "reason", "blockers"):
            assert getattr(one, name) == getattr(other, name)
        assert (one.point, one.low, one.high) == pytest.approx(
            (other.point, other.low, other.high), abs=1e-12
        )


@pytest.mark.parametrize("hide", ["dropped", "blank", "error"])
def test_hiding_its_failures_earns_a_system_nothing(tmp_path, hide):
    good, poor = (passes(each) for each in drawn(0.9, 0.6))
    hidden = {"dropped": None, "blank": {"outcome": {}}, "error": {"outcome": {}, "error": "timed out"}}[hide]
    sly = [
        row if row["outcome"]["correct"] else row | hidden
        for row in poor
        if hidden or row["outcome"]["correct"]
    ]
    ranking = api.rank(run_of(tmp_path, good=good, sly=sly), margin=0.05)
    first, last = ranking.systems
    assert (first.name, last.name, last.point) == ("good", "sly", 1.0)
    assert (last.worst_rank, last.beats, last.within_margin) == (2, (), None)
    assert "no evidence of quality" in repr(ranking)


def test_a_system_that_only_failed_is_ranked_as_unknown(tmp_path):
    good, poor = (passes(each) for each in drawn(0.9, 0.6))
    down = [{"item_id": row["item_id"], "error": "down"} for row in good]
    ranking = api.rank(run_of(tmp_path, down=down, good=good, poor=poor))
    assert ranks(ranking) == {"good": (1, 2), "poor": (2, 3), "down": (1, 3)}


def test_a_system_that_a_gate_would_hold_up_is_not_ranked(tmp_path):
    for name, results in zip(("good", "poor", "picked"), drawn(0.9, 0.5, 0.99), strict=True):
        (table := tmp_path / f"{name}.csv").write_text(
            "id,correct\n" + "".join(f"{at},{each}\n" for at, each in enumerate(results))
        )
        import_results(
            table, tmp_path / name, id="id", outcome="correct", where=["correct==1"] * (name == "picked")
        )
    ranking = api.rank([tmp_path / name for name in ("picked", "good", "poor")], margin=0.05)
    assert list(ranks(ranking).items()) == [("good", (1, 2)), ("poor", (2, 3)), ("picked", (1, 3))]
    assert (ranking.systems[-1].blockers, ranking.systems[-1].within_margin) == (("picked_by_result",), None)
    assert "Not ranked. Rows were filtered by their own result" in repr(ranking)


def test_systems_of_other_items_are_not_ranked_unless_that_is_asked_for(tmp_path):
    good, poor = drawn(0.9, 0.5)
    run = run_of(tmp_path, good=passes(good), poor=passes(poor, first=1000))
    ranking = api.rank(run)
    assert ranks(ranking)["good"] == (1, 2) and "unpaired_gate" in codes(ranking)
    assert ranks(api.rank(run, unpaired=True))["good"] == (1, 1)


def test_a_mean_needs_a_range_and_any_defined_figure_can_rank():
    rng = np.random.default_rng(1)
    frames = {
        name: pl.DataFrame(
            {"item_id": range(200), "score.errors": rng.binomial(10, p, 200), "score.words": 10}
        )
        for name, p in (("worse", 0.4), ("better", 0.2))
    }
    options = {"metric": "errors", "lower_is_better": ["errors"]}
    unbounded = api.rank(frames, **options)
    assert ranks(unbounded)["better"] == (1, 2) and "lead_unbounded" in codes(unbounded)
    assert ranks(api.rank(frames, ranges={"errors": (0, 10)}, **options))["better"] == (1, 1)
    by_ratio = api.rank(frames, metric="wer", figures=["wer=ratio(errors, words)"], lower_is_better=["wer"])
    assert ranks(by_ratio) == {"better": (1, 1), "worse": (2, 2)}


def test_packs_left_out_are_named(four):
    ranking = api.rank(four, packs=["a", "c"])
    assert [each.message for each in ranking.caveats if each.code == "systems_left_out"] == [
        "These packs were left out, and may be better: 'b', 'd'."
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"packs": ["a"]}, "needs two systems"),
        ({"packs": ["a", "e"]}, "No run has a pack 'e'"),
        ({"metric": "corect"}, "Did you mean 'correct'"),
        ({"metric": "usd"}, "higher or lower"),
        ({"cost": "eur"}, "cost 'eur'"),
        ({"margin": 2}, "whole range"),
    ],
)
def test_mistakes_are_named(four, options, said):
    with pytest.raises(api.TouchstoneError, match=said):
        api.rank(four, **options)


def test_a_run_given_twice_is_refused(four):
    assert "the same run" in str(refusal(api.rank, [four, four]))


def test_a_ranking_is_sealed_verified_and_reported(four, tmp_path):
    out = tmp_path / "ranking"
    result = envelope("rank", four, "-o", out)["result"]
    stored = json.loads((out / "ranking.json").read_text())
    assert stored["systems"] == result["systems"]
    assert stored["systems"][0].keys() >= {"name", "point", "low", "high", "best_rank", "worst_rank"}
    assert (api.verify(out).level, api.verify(out, inputs=[four]).level) == ("intact", "recomputed")
    page = api.report(out, tmp_path / "r.html", inputs=[four]).path.read_text()
    assert all(
        each in page for each in ("b is shown to be the best", "Who beats whom", "Cost against quality")
    )
    assert api.report(out, tmp_path / "r.pdf").path.stat().st_size
    assert "2 to 3" in api.report(out, tmp_path / "r.md").path.read_text()
    edit_json(out / "ranking.json", lambda each: each["systems"][1].update(best_rank=1))
    reseal(out)
    assert (
        "best_rank is 1, and recomputing gives 2"
        in touchstone("verify", out, "--input", four, expect=1).stderr
    )


@pytest.mark.parametrize("emptied", ["systems", "differences"])
def test_a_ranking_of_nothing_gets_no_report(four, tmp_path, emptied):
    api.rank(four, out=(out := tmp_path / "ranking"))
    edit_json(out / "ranking.json", lambda each: each[emptied].clear())
    assert emptied in touchstone("report", reseal(out), expect=1).stderr
