"""Ordinary inputs that could earn a false grade or gate, each beside a clean twin that earns a true one."""

import random
import shutil
import unicodedata
from pathlib import Path

import pytest

import touchstone
from tests.support import logs
from tests.support.comparing import compare_rows, passes, table
from tests.support.estimating import codes, estimated, planned
from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, lock, record, rules, verdict, write_rows
from tests.support.tables import csv, in_process
from touchstone.errors import TouchstoneError

NO_WORSE = {"require": "no-worse", "margin": 0.02, "higher_is_better": ["correct"]}
BETTER = {"require": "better", "higher_is_better": ["correct"]}
WORST = {"source": "worst_stratum", "name": "correct", "keys": ["language"]}
YORUBA = {"name": "correct", "stratum": {"language": "yo"}}


def mixed(right, total, seed=0):
    """In no order."""
    outcomes = [n < right for n in range(total)]
    random.Random(seed).shuffle(outcomes)
    return outcomes


def in_languages(outcomes):
    return [row | {"stratum": {"language": ("ha", "yo")[n % 2]}} for n, row in enumerate(passes(outcomes))]


def at_least(bar, rows, metric="correct", **options):
    return verdict(rows, metric, rules(AT_LEAST, bar), **options)


def imported(home, source, name="run", **options):
    touchstone.import_results(source, home / name, **options)
    touchstone.estimate(home / name)
    return home / name


def graded(run, bar, metric="correct", **options):
    (run.parent / "card.yaml").write_text(card(indicator(metric, rules(AT_LEAST, bar))))
    return touchstone.grade(run, run.parent / "card.yaml", **options).indicators[0]


def test_holes_in_replicates_all_count_unless_each_drew_as_many():
    def drawn(*sizes):
        chosen = [random.Random(n).sample(range(200), size) for n, size in enumerate(sizes)]
        return [
            row | {"replicate": n}
            for n, items in enumerate(chosen)
            for at in items
            for row in passes([1], at)
        ]

    holed = drawn(135, 140, 149)
    found = at_least(0.9, holed)
    assert (found.level, found.measured[0].missing) == (
        None,
        3 * len({row["item_id"] for row in holed}) - 424,
    )
    assert at_least(0.9, drawn(140, 140, 140)).level == at_least(0.9, drawn(200, 200, 200)).level == "A"


@pytest.mark.parametrize(("items", "said"), [(None, True), (100, False), (80, True)])
def test_the_verdict_says_when_nothing_shows_how_many_items_there_should_be(items, said):
    found = at_least(0.9, passes([1] * 100), run=record(lock({"items": items})))
    assert (found.level, "how many items there should be" in found.reason) == ("A", said)


@pytest.mark.parametrize("metric", [{"name": "correct"}, YORUBA, WORST])
def test_a_pack_cannot_excuse_its_own_blanks(metric):
    outcomes = mixed(250, 300)
    kept = [n for n, each in enumerate(outcomes) if not each][:3]
    rows = in_languages([each or (False if n in kept else None) for n, each in enumerate(outcomes)])
    run = record(lock({"items": 300, "metrics": {"correct": {"optional": True}}}))
    found, excused = (at_least(0.9, rows, each, run=run) for each in (metric, metric | {"optional": True}))
    assert (found.level, excused.level) == (None, "A")
    assert "optional: true" in found.reason
    assert "253 of 300 items" in excused.reason or metric is YORUBA


@pytest.mark.parametrize(
    "metric", [{"name": "correct"}, YORUBA, WORST, {"expression": "x", "values": {"x": YORUBA}}]
)
def test_trusted_labels_decide(metric):
    judged, draw = mixed(510, 600), random.Random(1)
    sample = draw.sample(range(600), 300)

    def level(wrongly_passed):
        labels = "".join(f"i{n:04},{judged[n] and draw.random() >= wrongly_passed}\n" for n in sample)
        return at_least(0.73, in_languages(judged), metric, gold="item_id,correct\n" + labels).level

    assert (level(0.25), level(0)) == (None, "A")


@pytest.mark.parametrize(("hidden", "level"), [(True, None), (False, "A")])
def test_labels_cannot_be_kept_out_of_a_cell_by_blanking_their_items_stratum(hidden, level):
    rows = [row | {"stratum": {"language": "yo"}} for row in passes([1] * 3000)]
    sample = random.Random(0).sample(range(3000), 100)
    labels = "".join(f"i{n:04},{at >= 5 or not hidden}\n" for at, n in enumerate(sample))
    for n in sample[:5] if hidden else ():
        del rows[n]["stratum"]
    assert (
        verdict(rows, YORUBA, rules("greater_equal", 0.97), gold="item_id,correct\n" + labels).level == level
    )


def test_the_best_cell_cannot_pass_for_the_worst_unless_the_card_asks_for_it():
    rows = in_languages([n % 2 == 0 or each for n, each in enumerate(mixed(100, 200))])

    def level(**reads):
        return at_least(0.9, rows, {"expression": "cell", "values": {"cell": WORST | reads}}).level

    with pytest.raises(TouchstoneError, match="best one"):
        level(higher_is_better=False)
    assert (level(higher_is_better=True), level(source="best_stratum", higher_is_better=True)) == (None, "A")


def test_the_report_defines_each_variable_with_its_count(tmp_path):
    run = write_rows(tmp_path / "run", in_languages([1] * 150))
    misnamed = {
        "expression": "yoruba",
        "values": {"yoruba": {"name": "correct", "stratum": {"language": "ha"}}},
    }
    (tmp_path / "card.yaml").write_text(card(indicator(misnamed)))
    text = touchstone.evaluate(
        run, score_card=tmp_path / "card.yaml", report=tmp_path / "r.md"
    ).report.read_text()
    line = next(line for line in text.splitlines() if "where yoruba is" in line)
    assert "the rate of correct for language=ha" in line
    assert "75 items" in line


def test_unchanged_items_meet_a_margin_only_when_there_are_enough(tmp_path):
    few, enough = (compare_rows(tmp_path, *table(n - 30, 0, 0, 30), **NO_WORSE).gate for n in (137, 183))
    assert (few.result, enough.result) == ("inconclusive", "met")
    assert "a fresh run of about 190 items" in few.reason


def test_exact_limits_decide_and_are_mentioned_only_where_that_matters():
    near, clear = (at_least(0.01, passes(mixed(right, 10))) for right in (1, 2))
    assert (near.level, round(near.low, 3), "the exact limits, 0.3% to 44.5%, decide" in near.reason) == (
        None,
        0.018,
        True,
    )
    assert (clear.level, "exact" in clear.reason) == ("A", False)


def test_a_mean_needs_a_bound_on_its_unfavourable_side_and_the_advice_gives_one(tmp_path):
    draw = random.Random(0)
    rows = [
        row | {"cost": {"usd": 1 + draw.random()}, "score": {"share": draw.random()}}
        for row in passes([1] * 100)
    ]
    cost = {"source": "cost", "name": "usd"}
    assert at_least(1, rows, cost).level == verdict(rows, "share", rules(AT_MOST, 0.7)).level == "A"
    found = verdict(rows, cost, rules(AT_MOST, 2))
    assert (found.level, "--range NAME LOW HIGH" in found.reason, "quantile" in found.reason) == (
        None,
        True,
        True,
    )
    write_rows(tmp_path / "run", rows)
    (tmp_path / "card.yaml").write_text(card(indicator(cost, rules(AT_MOST, 2))))
    assert in_process(tmp_path, "estimate", "run", "--range", "usd", "0", "5")["ok"]
    assert touchstone.grade(tmp_path / "run", tmp_path / "card.yaml").indicators[0].level == "A"


def test_alike_neighbours_widen_the_limits_and_a_sorted_table_does_not():
    sources = [each for each in mixed(34, 40) for _ in range(10)]
    found = at_least(0.8, passes(sources))
    assert (found.level, "Give related items a cluster" in found.reason) == (None, True)
    assert at_least(0.8, passes(sorted(sources))).level == at_least(0.8, passes(mixed(340, 400))).level == "A"


def test_clusters_that_mostly_pass_are_not_taken_for_alike_neighbours():
    rows = [
        row | {"cluster": f"c{n // 20}"} for n, row in enumerate(passes(n % 100 != 7 for n in range(600)))
    ]
    assert "independent_items_violated" not in codes(
        estimated([row | {"pack_id": "qa"} for row in rows], planned())
    )


SPELLINGS = [["{}", "{} ", "{}.0"], ["é{}", unicodedata.normalize("NFD", "é{}"), "É{}"]]


@pytest.mark.parametrize(
    ("spellings", "level"), [*((each, None) for each in SPELLINGS), (["a{}", "b{}", "c{}"], "A")]
)
def test_one_id_spelt_in_three_ways_is_one_item(spellings, level):
    rows = [
        row | {"item_id": each.format(n)} for each in spellings for n, row in enumerate(passes(mixed(57, 60)))
    ]
    assert at_least(0.9, rows).level == level


@pytest.mark.parametrize(("questions", "level"), [(15, None), (600, "A")])
def test_copied_questions_are_not_independent(tmp_path, questions, level):
    rows = [[n, f"What is {n % questions}?", n % 15 > 0] for n in range(600)]
    run = imported(tmp_path, csv(tmp_path, "id,question,correct", rows), id="id", outcome="correct")
    assert graded(run, 0.85).level == level


@pytest.mark.parametrize("condition", [AT_LEAST, "greater_equal"])
def test_copies_of_the_passes_do_not_raise_a_rate(condition):
    rows = [row | {"fingerprint": row["item_id"]} for row in passes(mixed(240, 300))]
    copies = [
        row | {"item_id": f"{row['item_id']}-{n}"}
        for row in rows
        for n in range(4)
        if row["outcome"]["correct"]
    ]
    found = verdict(rows + copies, "correct", rules(condition, 0.85, 0.74))
    assert (found.between, "more copies than others" in found.reason) == (("A", "B"), True)
    assert verdict(rows + copies[:3], "correct", rules(condition, 0.74)).level == "A"


def test_a_cluster_spelt_in_two_ways_is_one():
    def low(spell):
        outcomes = [each for each in mixed(16, 20) for _ in range(10)]
        return at_least(0.5, [row | {"cluster": spell(n)} for n, row in enumerate(passes(outcomes))]).low

    assert low(lambda n: f"{'cC'[n % 2]}{n // 10}") == low(lambda n: f"c{n // 10}")


def test_an_unpaired_gate_needs_the_users_word_and_respelt_ids_cannot_have_it(tmp_path):
    base = [row | {"item_id": str(n)} for n, row in enumerate(passes(mixed(240, 300)))]

    def gate(spelling, **options):
        kept = [
            row | {"item_id": spelling.format(row["item_id"])} for row in base if row["outcome"]["correct"]
        ]
        return compare_rows(tmp_path, base, kept, **BETTER, **options).gate

    assert gate("{}.0").blockers == gate("{}.0", unpaired=True).blockers == ("ids_respelt",)
    assert "--unpaired" in gate("other{}").reason
    assert [gate("other{}", unpaired=each).result for each in (False, True)] == ["inconclusive", "met"]


def test_passes_that_only_the_candidate_has_do_not_dilute_a_loss(tmp_path):
    base, candidate = (passes(each) for each in ([1] * 300, mixed(294, 300)))
    assert compare_rows(tmp_path, base, candidate + passes([1] * 3000, 300), **NO_WORSE).gate.result != "met"
    assert compare_rows(tmp_path, base, base + passes([1] * 3, 300), **NO_WORSE).gate.result == "met"


def test_a_candidate_that_got_worse_between_replicates_does_not_meet_a_gate(tmp_path):
    def side(*right):
        return [row for n, each in enumerate(right) for row in passes(mixed(each, 400, seed=n), replicate=n)]

    options = NO_WORSE | {"margin": 0.08}
    drifting, steady = (
        compare_rows(tmp_path, side(380, 380, 380), side(*each), **options)
        for each in ((400, 400, 340), (380,) * 3)
    )
    assert (drifting.gate.result, steady.gate.result) == ("inconclusive", "met")
    assert "steady_replicates_violated" in drifting.differences[0].flags


def test_a_card_and_a_gate_refuse_the_same_pairs_of_runs(tmp_path):
    def run(name, ids="{}", bar=3):
        rows = [[ids.format(n), 1 + n % 5, name] for n in range(300)]
        source = csv(tmp_path, "id,stars,note", rows, f"{name}.csv")
        return imported(tmp_path, source, name, id="id", outcome=f"correct=stars>={bar}", pack="qa")

    base, change = run("base"), {"source": "paired_difference", "name": "correct"}
    candidates = {
        (): run("same"),
        ("same_run",): Path(shutil.copytree(base, tmp_path / "copy")),
        ("ids_respelt",): run("respelt", "{}.0"),
        ("unpaired_gate",): run("other", "x{}"),
        ("bars_differ",): run("lenient", bar=2),
    }
    for blockers, candidate in candidates.items():
        gate = touchstone.compare(base, candidate, **NO_WORSE | {"margin": 0.2}).gate
        assert (gate.blockers, gate.result == "met") == (blockers, not blockers)
        assert (graded(candidate, -0.2, change, prior=base).level == "A") == (not blockers)


def test_two_tasks_with_the_same_ids_are_not_paired(tmp_path):
    def run(name, question, value):
        samples = [logs.sample(n, value, input=f"{question} {n}?") for n in range(1, 21)]
        return imported(tmp_path, logs.write(tmp_path / f"{name}.json", logs.inspect_log(samples)), name)

    base, options = run("base", "Why", "I"), {"require": "better", "higher_is_better": ["match"]}
    with pytest.raises(TouchstoneError, match="same ids for different questions"):
        touchstone.compare(base, run("other", "What", "C"), **options)
    assert touchstone.compare(base, run("same", "Why", "C"), **options).gate.result == "met"


@pytest.mark.parametrize(("total", "level"), [(0.6, None), (1.0, "A")])
def test_rows_must_give_their_logs_own_total(tmp_path, total, level):
    log = logs.inspect_log([logs.sample(n, input=f"Q{n}") for n in range(100)], accuracy=total)
    found = graded(imported(tmp_path, logs.write(tmp_path / "log.json", log)), 0.9, "match")
    assert (found.level, "Import the log as it was written" in found.reason) == (level, not level)


def test_the_advice_is_a_fresh_run():
    reason = at_least(0.9, passes(mixed(95, 100))).reason
    assert "a fresh run" in reason.lower()
    assert "more items" not in reason


def test_uneven_clusters_are_explained(tmp_path):
    projects = [
        f"p{n}" for n, size in enumerate([230, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 2]) for _ in range(size)
    ]
    base, candidate = (
        [row | {"cluster": each} for row, each in zip(passes(mixed(right, 500)), projects, strict=True)]
        for right in (300, 350)
    )
    said = {each.code: each.message for each in compare_rows(tmp_path, base, candidate).caveats}
    assert "12 clusters are worth about 4" in said["clusters_uneven"]
    assert "--stratum" in said["clusters_uneven"]
    assert "independent_items_violated" not in said
