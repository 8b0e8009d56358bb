"""A plan's `mix` and `composites`: fixed shares, which nothing that is missing can move."""

import json
import random
from html import unescape

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

import touchstone
from tests.support.estimating import cell, codes, estimated, passes, row
from tests.support.grading import AT_LEAST, card, indicator, lock, record, rules
from tests.support.grading import estimated as estimated_with_labels
from touchstone.errors import TouchstoneError
from touchstone.grade.compute import compute_scorecard

MIX = {"language": {"en": 0.3, "yo": 0.7}}
ROWS = passes(90, 100, language="en") + passes(12, 20, 100, language="yo")
PARTS = [{"pack": "qa", "metric": "correct", "weight": 3}, {"pack": "code", "metric": "correct", "weight": 7}]


def mixed(rows, mix=MIX, by=None, figures=(), **pack):
    run = record(lock({"strata": {"language": None, "topic": None}, **pack}, analysis={"mix": mix}))
    return estimated(rows, run, by=by, figures=figures)


def test_the_pinned_interval_and_cells_as_observed():
    found = mixed(ROWS, by="language")
    assert (cell(found).point, cell(found).low, cell(found).high) == approx(
        (0.69, 0.511007, 0.846969), abs=1e-6
    )
    assert "at the plan's mix of language" in cell(found).definition
    assert cell(found, language="yo") == cell(mixed(ROWS, {}, by="language"), language="yo")


def test_one_stratum_gives_the_exact_interval():
    found = cell(mixed(passes(81, 263, language="en"), {"language": {"en": 1.0}}))
    assert (found.low, found.high) == approx(tuple(binomtest(81, 263).proportion_ci()))


def test_weights_apply_within_each_stratum():
    rows = [each | {"weight": 1 + at % 7} for at, each in enumerate(ROWS)]
    means = [
        np.average([each["outcome"]["correct"] for each in part], weights=[each["weight"] for each in part])
        for part in (rows[:100], rows[100:])
    ]
    assert cell(mixed(rows)).point == approx(np.average(means, weights=[0.3, 0.7]))


@pytest.mark.parametrize("tested", [0, 3])
def test_an_empty_or_thin_stratum_keeps_its_share(tested):
    found = cell(mixed(ROWS[: 100 + tested]))
    low, high = binomtest(90, 100).proportion_ci()
    assert (found.limits().low, found.limits().high) == approx((0.3 * low, 0.3 * high + 0.7))
    assert "share_untested" in found.flags
    assert found.point == (approx(0.97) if tested else None)


@pytest.mark.parametrize(
    "lacking", [[], [row(200, True)], [row(200, True, language="fr")], [row(200, error="x")]]
)
def test_an_item_of_unknown_stratum_is_tried_in_each(lacking):
    found = cell(mixed(ROWS + lacking, items=121))
    assert (found.point, found.missing) == (approx(0.69), 1)
    assert (found.bounds.point_low, found.bounds.point_high) == approx(
        (0.27 + 0.7 * 12 / 21, 0.27 + 0.7 * 13 / 21)
    )


def test_a_share_of_0_leaves_a_stratum_out():
    found = mixed(ROWS + passes(0, 5, 200, language="fr"), {"language": MIX["language"] | {"fr": 0}})
    assert (cell(found).low, cell(found).missing) == (approx(0.511007, abs=1e-6), 0)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("clustered", [False, True])
def test_losing_failures_never_raises_the_lower_limit(seed, clustered):
    rng = random.Random(seed)
    rows = [
        row(
            at,
            rng.random() < 0.7,
            language=rng.choice(["en", "en", "yo"]),
            cluster=at // 3 if clustered else None,
        )
        for at in range(150)
    ]
    lost = rng.sample([each for each in rows if not each["outcome"]["correct"]], 1 + seed)
    before = cell(mixed(rows)).limits().low
    for kept in (None, ("item_id", "pack_id"), ("item_id", "pack_id", "stratum")):
        errors = [{key: each[key] for key in kept} | {"error": "x"} for each in lost] if kept else []
        after = cell(mixed([each for each in rows if each not in lost] + errors, items=150))
        assert after.limits().low <= before + 1e-3 * clustered + 1e-9


def test_a_figure_that_cannot_take_the_mix_is_not_awarded_overall():
    rows = [each | {"score": {"errors": 0, "words": 10}} for each in ROWS]
    found = mixed(rows, by="language", figures={"wer": "ratio(errors, words)"})
    assert "mix_not_applied" in cell(found, "wer").flags
    assert "mix_not_applied" not in cell(found, "wer", language="en").flags


@pytest.mark.parametrize("seed", range(12))
def test_an_error_of_unknown_stratum_does_no_better_than_a_failure_in_any(seed):
    draw, shares = random.Random(seed), {"en": 0.6, "ha": 0.1, "yo": 0.3}
    rows = [e for at, key in enumerate(shares) for e in passes(draw.randint(1, 6), 20, 20 * at, language=key)]
    draw.shuffle(ids := [each["item_id"] for each in rows])
    rows = [each | {"item_id": own} for each, own in zip(rows, ids, strict=True)]

    def low(last):
        return cell(mixed([*rows, last], {"language": shares}, strata={"language": [*shares]})).limits().low

    failing = min(low(row(99, False, language=key)) for key in shares)
    assert failing - 0.002 < low(row(99, error="timeout")) <= failing + 1e-9


def of_pack(rows, pack):
    return [each | {"pack_id": pack} for each in rows]


def composite(rows, parts=PARTS, failed=(), by=None, code=None, **more):
    analysis = {"composites": {"overall": {"parts": parts, **more}}}
    run = record(lock({}, {"id": "code", **(code or {})}, analysis=analysis), failed)
    return estimated(rows, run, by=by), run


def test_a_composite_is_its_parts_at_their_weights():
    found, _ = composite(passes(90, 100) + of_pack(passes(12, 20, 100), "code"))
    whole = cell(found, "overall")
    assert (whole.point, whole.low, whole.high) == approx((0.69, 0.511007, 0.846969), abs=1e-6)
    assert whole.definition == "0.3 x qa.correct + 0.7 x code.correct"
    assert cell(found, "overall", part="code.correct").point == 0.6


def test_shared_items_count_once_unless_the_plan_says_that_ids_only_coincide():
    rows = passes(81, 263) + of_pack(passes(81, 263), "code")
    shared, apart = (cell(composite(rows, shared_items=each)[0], "overall") for each in (True, False))
    assert (shared.low, shared.high) == approx(tuple(binomtest(81, 263).proportion_ci()))
    assert shared.low < apart.low < apart.high < shared.high


def test_scores_are_rescaled_and_reversed_and_cells_keep_the_weights():
    parts = [PARTS[0], {"pack": "code", "metric": "quality", "weight": 7, "reversed": True}]
    scored = [
        row(at, quality=2 + at % 2, language=["en", "yo"][at % 2], replicate=n)
        for at in range(40)
        for n in (0, 1)
    ]
    declared = {"metrics": {"quality": {"range": [1, 5]}}, "seeds": [1, 2]}
    found, _ = composite(ROWS + of_pack(scored, "code"), parts, by="language", code=declared)
    assert (cell(found, "overall").point, cell(found, "overall").missing) == (
        approx(0.3 * 0.85 + 0.7 * 0.625),
        0,
    )
    assert cell(found, "overall", language="yo").point == approx(0.3 * 0.6 + 0.7 * 0.5)
    assert "figure_not_computed" in codes(composite(ROWS + of_pack(scored, "code"), parts)[0])


@pytest.mark.parametrize("written", [0, 20])
def test_an_unfinished_pack_gives_nothing_to_the_lower_limit(written):
    rows = passes(90, 100) + of_pack(passes(written, written, 100), "code")
    found, run = composite(rows, failed=["code-0"])
    assert found.unfinished_packs == ("code",)
    limits = cell(found, "overall").limits()
    assert (limits.point_low, limits.point_high) == approx((0.27, 0.97))
    verdict = compute_scorecard(found, card(indicator("overall", rules(AT_LEAST, 0.5, 0.2))), run).indicators[
        0
    ]
    assert verdict.between == ("A", "B")


def test_a_composite_of_which_nothing_finished_could_be_anything():
    limits = cell(composite([], failed=["qa-0", "code-0"])[0], "overall").limits()
    assert (limits.point, limits.low, limits.high) == (None, 0, 1)


def test_a_parts_absent_items_count_against_that_part():
    found, _ = composite(passes(90, 100) + of_pack(passes(12, 20, 100), "code"), code={"items": 24})
    assert cell(found, "overall").bounds.point_low == approx(0.27 + 0.7 * 12 / 24)


def planned(directory, analysis, seed=0, rate=0.9):
    """Two imports of 400 items, of which a tenth are Yoruba and do worse."""
    directory.mkdir()
    rng, packs = random.Random(seed), []
    for pack in ("qa", "code"):
        lines = [
            f"{pack}{at},{'en' if at % 10 else 'yo'},{rng.random() < (0.95 if at % 10 else rate)}\n"
            for at in range(400)
        ]
        (directory / f"{pack}.csv").write_text("id,language,correct\n" + "".join(lines))
        recipe = {
            "file": f"{pack}.csv",
            "outcome": ["correct"],
            "stratum": ["language"],
            "higher_is_better": ["correct"],
        }
        packs.append({"id": pack, "import": recipe, "strata": {"language": ["en", "yo"]}})
    metric = "overall" if "composites" in analysis else {"name": "correct", "pack_id": "qa"}
    (directory / "card.yaml").write_text(card(indicator(metric, rules(AT_LEAST, 0.7))))
    plan = {
        "plan_name": "p",
        "access_tier": "black_box",
        "systems": {},
        "packs": packs,
        "score_card": "card.yaml",
    }
    (directory / "plan.yaml").write_text(json.dumps(plan | {"analysis": analysis}))
    return directory / "plan.yaml"


@pytest.mark.parametrize(
    ("analysis", "metric", "choice"),
    [
        ({"mix": MIX}, "correct", {"base_pack": "qa"}),
        ({"composites": {"overall": {"parts": PARTS}}}, "overall", {"metrics": ["overall"]}),
    ],
)
def test_it_is_frozen_graded_verified_reported_and_compared(tmp_path, analysis, metric, choice):
    base, candidate = (
        touchstone.evaluate(planned(tmp_path / name, analysis, at, rate), tmp_path / f"{name}-run")
        for at, (name, rate) in enumerate((("base", 0.95), ("candidate", 0.05)))
    )
    assert base.scorecard.indicators[0].level == "A"
    assert base.verification.level == "recomputed"
    assert base.scorecard.indicators[0].measured[0].definition in unescape(base.report.read_text())
    found = touchstone.compare(
        base.path, candidate.path, out=tmp_path / "c", require="no-worse", margin=0.01, **choice
    )
    whole = next(each for each in found.differences if each.metric == metric)
    values = [each.scorecard.indicators[0].value for each in (base, candidate)]
    assert (whole.base, whole.candidate, whole.point) == approx((*values, values[1] - values[0]))
    assert (whole.paired, found.gate.result) == (True, "not_met")
    runs, pack = [base.path, candidate.path], choice.get("base_pack")
    assert touchstone.verify(tmp_path / "c", inputs=runs).level == "recomputed"
    ranking = touchstone.rank(runs, metric=metric, packs=[pack] if pack else [])
    assert [(each.point, each.worst_rank) for each in ranking.systems] == [(values[0], 1), (values[1], 2)]
    assert [
        run.figures[0].point for run in touchstone.trend(runs, metrics=[metric], pack=pack).runs
    ] == values


@pytest.mark.parametrize(
    ("analysis", "cause"),
    [
        ({"mix": {"language": {"en": 30, "yo": 70}}}, "70% is 0.7"),
        ({"mix": {"language": {"en": 1}}}, "also tests 'yo'"),
        ({"mix": {"language": {"en": 0.5, "yo": 0.3, "ha": 0.2}}}, "could never be measured"),
        ({"mix": {"topic": {"law": 1}}}, "No pack declares"),
        ({"mix": MIX | {"topic": {"law": 1}}}, "only one key"),
        ({"composites": {"qa": {"parts": PARTS}}}, "also the name"),
        ({"composites": {"overall": {"parts": [PARTS[0], PARTS[0]]}}}, "listed twice"),
        ({"composites": {"overall": {"parts": [PARTS[0], PARTS[1] | {"pack": "cod"}]}}}, "no pack 'cod'"),
        (
            {"composites": {"overall": {"parts": [PARTS[0], PARTS[1] | {"reversed": True}]}}},
            "worse in others",
        ),
        ({"composites": {"overall": {"parts": PARTS}}, "mix": MIX}, "cannot be part of a composite"),
    ],
)
def test_mistakes_show_before_the_run(tmp_path, analysis, cause):
    with pytest.raises(TouchstoneError, match=cause):
        touchstone.freeze(planned(tmp_path / "plan", analysis), tmp_path / "run")


def test_a_gate_is_not_met_on_a_figure_that_cannot_take_the_mix(tmp_path):
    analysis = {"mix": MIX, "figures": {"share": "ratio(correct, correct)"}}
    base, candidate = (
        touchstone.evaluate(planned(tmp_path / name, analysis, at, rate), tmp_path / f"{name}-run")
        for at, (name, rate) in enumerate((("base", 0.6), ("candidate", 1)))
    )
    gate = {"base_pack": "qa", "require": "no-worse", "margin": 0.1}
    found = touchstone.compare(base.path, candidate.path, out=tmp_path / "all", **gate).gate
    assert (found.result, found.blockers) == ("inconclusive", ("mix_not_applied",))
    assert (
        touchstone.compare(
            base.path, candidate.path, out=tmp_path / "one", metrics=["correct"], **gate
        ).gate.result
        == "met"
    )


def test_trusted_labels_are_never_passed_over():
    rows = [row(at, at % 10 > 0, language=["en", "yo"][at % 2]) for at in range(200)]
    gold = "item_id,pack_id,correct\n" + "".join(f"i{at:05d},qa,{at % 10 > 0}\n" for at in range(0, 200, 3))
    run = record(lock({"strata": {"language": None}}, analysis={"mix": MIX}))
    found = estimated_with_labels(rows, run, gold, by="language")
    assert "mix_not_applied" in cell(found).flags
    assert "labels_decide" in cell(found, language="en").flags
    run = record(lock({}, {"id": "code"}, analysis={"composites": {"overall": {"parts": PARTS}}}))
    found = estimated_with_labels(rows + of_pack(rows, "code"), run, gold)
    verdict = compute_scorecard(found, card(indicator("overall", rules(AT_LEAST, 0.5))), run).indicators[0]
    assert "cannot apply the trusted labels" in verdict.reason and verdict.level is None
