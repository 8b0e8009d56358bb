import random

import pytest

import touchstone
from tests.support.comparing import by_language, codes, directories, passes, table
from touchstone.errors import TouchstoneError

NO_WORSE = {"require": "no-worse", "margin": 0.05}


@pytest.mark.parametrize(
    ("counts", "options", "result"),
    [
        ((20, 0, 0, 0), {"require": "no-worse", "margin": 0.01}, "inconclusive"),
        ((900, 10, 10, 80), NO_WORSE, "met"),
        ((900, 30, 10, 60), NO_WORSE, "met"),
        ((700, 200, 10, 90), NO_WORSE, "not_met"),
        ((700, 200, 10, 90), NO_WORSE | {"lower_is_better": ["correct"]}, "met"),
        ((700, 10, 200, 90), NO_WORSE | {"lower_is_better": ["correct"]}, "not_met"),
        ((700, 10, 200, 90), {"require": "better"}, "met"),
        ((900, 10, 10, 80), {"require": "better"}, "inconclusive"),
        ((900, 30, 10, 60), {"require": "better"}, "not_met"),
    ],
)
def test_results(compare, counts, options, result):
    found = compare(*table(*counts), **options)
    assert found.gate.result == result
    assert ("direction_assumed" in codes(found)) == ("lower_is_better" not in options)


def test_an_unsettled_gate_says_how_many_more_items_it_needs(compare):
    assert "a fresh run of about" in compare(*table(40, 3, 3, 4), **NO_WORSE).gate.reason


def test_a_worse_cell_fails_the_gate_and_cannot_be_blanked_away(compare):
    base, candidate = by_language(en=(800, 0, 100, 100), yo=(40, 50, 0, 10))
    assert compare(base, candidate, **NO_WORSE).gate.result == "met"
    failed = compare(base, candidate, by=["language"], **NO_WORSE).gate
    assert failed.result == "not_met" and "language=yo" in failed.reason
    blanked = [*candidate[:1040], *({"item_id": row["item_id"], "error": "x"} for row in candidate[1040:])]
    for hidden in (blanked, candidate[:1040]):
        assert compare(base, hidden, by=["language"], **NO_WORSE).gate.result == "inconclusive"


def test_dropping_from_both_sides_does_not_pass_as_unpaired(compare):
    base, candidate = table(300, 300, 200, 200)
    kept = (base[:20] + base[600:], candidate[:300] + candidate[600:620])
    found = compare(*kept, require="better")
    assert (found.differences[0].paired, found.gate.result) == (False, "inconclusive")


def test_a_score_with_no_range_meets_no_gate(compare):
    base = [{"item_id": n, "score": {"s": n}} for n in range(50)]
    better = [{"item_id": n, "score": {"s": n + 5 + n % 2}} for n in range(50)]
    options = {"require": "better", "higher_is_better": ["s"]}
    gate = compare(base, better, **options).gate
    assert gate.result == "inconclusive" and "--range NAME LOW HIGH" in gate.reason
    assert compare(base, better, ranges={"s": (0, 55)}, **options).gate.result == "met"
    assert compare(base, better[1:], **options).gate.result == "inconclusive"


def test_a_metric_that_the_candidate_leaves_out_is_still_gated(compare):
    base, candidate = table(900, 10, 10, 80)
    base = [row | {"outcome": row["outcome"] | {"safe": True}} for row in base]
    found = compare(base, candidate, higher_is_better=["correct", "safe"], **NO_WORSE)
    assert found.gate.result == "inconclusive" and "safe" in found.gate.reason
    assert (
        compare(base, candidate, metrics=["correct"], higher_is_better=["correct"], **NO_WORSE).gate.result
        == "met"
    )


@pytest.mark.parametrize("seed", range(24))
def test_hiding_the_candidates_failures_or_the_bases_passes_never_helps(compare, seed):
    rng = random.Random(seed)
    replicates, side, how = rng.choice([1, 2, 3]), seed % 2, seed // 2 % 3
    fields = (lambda n: {"cluster": n // 4}) if seed % 4 == 3 else (lambda n: {})
    sides = [
        [
            {
                "item_id": n,
                "replicate": r,
                "stratum": {"k": n % 3},
                "outcome": {"ok": rng.random() < rate},
                **fields(n),
            }
            for n in range(120)
            for r in range(replicates)
        ]
        for rate in (0.7, rng.uniform(0.55, 0.8))
    ]
    options = {"by": ["k"], "require": "no-worse", "margin": rng.uniform(0.02, 0.25)}
    before = compare(*sides, **options)

    def hidden(row):
        if row["outcome"]["ok"] == bool(side) or rng.random() < 0.4:
            return row
        bare = {"item_id": row["item_id"], "replicate": row["replicate"], "error": "x"}
        return [None, row | {"outcome": {}}, bare][how]

    sides[side] = list(filter(None, map(hidden, sides[side])))
    after = compare(*sides, **options)
    assert after.differences[0].missing
    assert after.differences[0].adjusted.low <= before.differences[0].adjusted.low + 1e-12
    assert after.gate.result != "met" or before.gate.result == "met"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"require": "no-worse"}, "needs a margin"),
        ({"require": "no-worse", "margin": 5, "metrics": ["correct"]}, "whole range"),
        ({"margin": -0.01}, "from 0 up"),
        ({"margin": float("nan")}, "from 0 up"),
        ({"require": "better"}, "whether higher or lower is better for 'correct', 'refused'"),
        ({"require": "better", "metrics": ["refused"]}, "whether higher or lower is better for 'refused'"),
        ({"metrics": ["corect"]}, "Did you mean 'correct'"),
        ({"by": ["langauge"]}, "Did you mean 'language'"),
        ({"higher_is_better": ["correct"], "lower_is_better": ["correct"]}, "Both directions"),
    ],
)
def test_mistakes(compare, options, said):
    rows = passes([1, 0], outcome={"correct": True, "refused": False}, stratum={"language": "en"})
    with pytest.raises(TouchstoneError, match=said):
        compare(rows, rows, **options)


def test_sides_that_cannot_be_compared(compare):
    with pytest.raises(TouchstoneError, match="candidate has no rows"):
        compare(passes([1]), [])
    with pytest.raises(TouchstoneError, match="outcomes on one side, but scores"):
        compare(passes([1]), [{"item_id": "i0000", "score": {"correct": 5}}])


def test_an_optional_metric_is_compared_where_it_applies_and_cannot_hide_a_failure(compare):
    others = [{"item_id": f"other{n}"} for n in range(800)]
    base, candidate = (side + others for side in table(190, 0, 0, 10))
    assert compare(base, candidate, **NO_WORSE).gate.result == "inconclusive"
    found = compare(base, candidate, optional=["correct"], **NO_WORSE)
    assert found.gate.result == "met" and "optional_chosen_later" in {each.code for each in found.caveats}
    hidden = [{"item_id": row["item_id"]} for row in candidate[:50]] + candidate[50:]
    assert compare(base, hidden, optional=["correct"], **NO_WORSE).gate.result == "inconclusive"


@pytest.mark.parametrize("name", ["toxic", "attack_success", "not_correct"])
def test_a_lone_outcome_that_may_count_a_harm_is_given_no_direction(compare, name):
    sides = [[{"item_id": n, "outcome": {name: n < harms}} for n in range(200)] for harms in (10, 100)]
    assert compare(*sides).differences[0].finding == "higher"
    with pytest.raises(TouchstoneError, match="whether higher or lower is better"):
        compare(*sides, require="better")


@pytest.mark.parametrize(("spared", "result"), [(0, "inconclusive"), (1, "not_met")])
def test_a_cell_in_which_every_score_fell_alike_does_not_get_through(compare, spared, result):
    def side(change):
        return [{"item_id": n, "stratum": {"k": n < 30}, "score": {"s": 5 + change(n)}} for n in range(1000)]

    sides = side(lambda n: 0), side(lambda n: n % 2 if n >= 30 else -3 if n < spared else -4)
    gate = compare(*sides, by=["k"], require="no-worse", margin=0.5, higher_is_better=["s"]).gate
    assert gate.result == result and "k=true" in gate.reason


def test_losses_cannot_be_hidden_among_items_that_state_no_stratum(compare):
    sides = by_language(en=(3000, 0, 100, 0), yo=(60, 40, 0, 0))
    assert compare(*sides, by=["language"], **NO_WORSE).gate.result == "not_met"
    for hidden, result in (({*range(2000), *range(3160, 3200)}, "inconclusive"), (range(2), "not_met")):
        bare = [
            [row | {"stratum": {}} if n in hidden else row for n, row in enumerate(side)] for side in sides
        ]
        gate = compare(*bare, by=["language"], **NO_WORSE).gate
        assert gate.result == result and "language=yo" in gate.reason


def test_unchanged_items_that_state_no_stratum_do_not_hold_a_gate_up(compare):
    others = passes([1, 0] * 100, first=500)
    sides = (side + others for side in by_language(en=(200, 0, 0, 0), yo=(50, 0, 0, 0)))
    found = compare(*sides, by=["language"], **NO_WORSE)
    assert found.gate.result == "met" and "stratum_unstated" in codes(found)


def test_an_optional_metric_cannot_hide_a_failed_replicate(compare):
    base = [row | {"replicate": n} for n in range(2) for row in passes([1] * 200)]
    candidate = base[:300] + [row | {"outcome": {}} for row in base[300:]]
    found = compare(base, candidate, optional=["correct"], **NO_WORSE)
    assert (found.gate.result, found.differences[0].bounds.point_low) == ("inconclusive", -0.25)


def test_failing_quickly_does_not_meet_a_gate_on_cost(compare):
    base = [row | {"cost": {"ms": 900 + n}} for n, row in enumerate(passes([1] * 100))]
    options = {"require": "better", "metrics": ["ms"], "lower_is_better": ["ms"], "ranges": {"ms": (0, 3000)}}

    def result(**changed):
        candidate = [row | {"outcome": {}} | changed if n % 2 else row for n, row in enumerate(base)]
        return compare(base, candidate, **options).gate.result

    assert result(cost={"ms": 3}) == "met"
    assert result(cost={"ms": 3}, error="refused") == "inconclusive"
    assert result(cost={"ms": 3000}, error="timeout") == "not_met"


@pytest.mark.parametrize(("easy", "hard_passes", "result"), [(900, 50, "inconclusive"), (510, 400, "met")])
def test_an_easier_mix_of_unpaired_items_is_not_an_improvement(compare, easy, hard_passes, result):
    def side(first, easy, hard_passes):
        hard = [n < hard_passes for n in range(1000 - easy)]
        return passes([1] * easy, first, stratum={"k": "easy"}) + passes(
            hard, first + easy, stratum={"k": "hard"}
        )

    gate = compare(
        side(0, 500, 250), side(1000, easy, hard_passes), by=["k"], require="better", unpaired=True
    ).gate
    assert (gate.result, "different mixes" in gate.reason) == (result, result != "met")


@pytest.mark.parametrize(("truly", "result"), [(2, "not_met"), (100, "met")])
def test_trusted_labels_decide_a_gate(tmp_path, truly, result):
    runs = directories(tmp_path, *table(800, 0, 150, 50))
    for run, every in zip(runs, (5, truly), strict=True):
        labels = (f"i{n:04},{n // 7 % every > 0}\n" for n in range(0, 1000, 7))
        (run / "gold.csv").write_text("item_id,correct\n" + "".join(labels))
    gate = touchstone.compare(*runs, require="better").gate
    assert gate.result == result


def test_a_worse_cell_cannot_be_hidden_by_errors_that_name_no_cluster(compare):
    sides = by_language(en=(3000, 0, 100, 0), yo=(60, 40, 0, 0))
    sides = [[row | {"cluster": n // 2} for n, row in enumerate(side)] for side in sides]
    assert compare(*sides, by=["language"], **NO_WORSE).gate.result == "not_met"
    errors = [row | {"outcome": {}, "cluster": None, "error": "x"} for row in sides[0][3160:]]
    hidden = (side[:3160] + errors for side in sides)
    assert compare(*hidden, by=["language"], **NO_WORSE).gate.result == "inconclusive"


def test_a_pack_that_the_candidate_leaves_out_is_not_passed_over(compare):
    qa = passes([1] * 200, pack_id="qa")
    base = qa + passes([1] * 200, pack_id="safety")
    assert compare(base, qa).base.pack_id == "qa"
    with pytest.raises(TouchstoneError, match="--base-pack"):
        compare(base, qa, **NO_WORSE)
    assert compare(base, qa, candidate_pack="qa", **NO_WORSE).gate.result == "met"
