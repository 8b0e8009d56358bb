"""Conditions, and the recipe as it is stored, worded, frozen and checked."""

import errno
import json
import shutil

import pytest

from tests.support.logs import KEY, Run, inspect_log, refusal, sample, write
from tests.support.tables import csv, in_process
from touchstone import compare, evaluate, freeze, import_results, validate, verify
from touchstone.bundle.record_reader import read_record
from touchstone.errors import TouchstoneError
from touchstone.importers.derivation import Derived

HEADER = "id,stars,bar,decision,flag,share"
ROWS = [
    [1, 5, 4, "Selected", "TRUE", "90%"],
    [2, 4, 4, "Rejected", "FALSE", "50%"],
    [3, "", 4, "N/A", "", ""],
]


@pytest.mark.parametrize(
    ("condition", "first"),
    [
        ("stars>=5", True),
        ("stars < 4.5", False),
        ("stars>bar", True),
        ("stars!=bar", True),
        ("stars==5", True),
        ('decision=="Selected"', True),
        ('decision!="Selected"', False),
        ('decision~="selected"', True),
        ("not flag", False),
        ("flag==1", True),
        ("flag==false", False),
        ("share>=80%", True),
    ],
)
def test_an_outcome_from_a_condition_is_missing_where_it_cannot_be_told(tmp_path, condition, first):
    rows = Run(tmp_path, csv(tmp_path, HEADER, ROWS), outcome=f"ok={condition}").rows
    assert [row["outcome"]["ok"] for row in rows] == [first, not first, None]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": 'ok=decision=="selected"'}, "letter case"),
        ({"outcome": 'ok=decision=="Selcted"'}, "No cell"),
        ({"outcome": "ok=decision==Selected"}, """'decision=="Selected"'"""),
        ({"outcome": "ok=share>=80"}, "80%"),
        ({"outcome": "decision==flag"}, "share no value"),
        ({"outcome": "ok=decision!=flag"}, "share no value"),
        ({"outcome": "stars>4"}, "no name"),
        ({"score": "x=stars>4"}, "this option takes a column"),
        ({"outcome": "flag", "where": "bar=4"}, "not a condition"),
        ({"outcome": "flag", "where": "bar>4"}, "no row where"),
        ({"outcome": "flag", "where": "stars>4"}, """--where 'stars!=""'"""),
        ({"outcome": "flag", "where": f'decision!="{KEY}"'}, "credential"),
    ],
)
def test_a_condition_that_would_mislead_stops(tmp_path, options, words):
    assert words in str(refusal(tmp_path, csv(tmp_path, HEADER, ROWS), **options)[0])


def test_the_ways_out_of_those_stops(tmp_path):
    path = csv(tmp_path, HEADER, ROWS)
    assert Run(tmp_path, path, outcome="decision===flag").figure("correct").k == 0
    assert Run(tmp_path, path, outcome='ok=decision==="Deferred"').figure("ok").k == 0
    assert len(Run(tmp_path, path, outcome="flag", where=["stars>4", 'stars!=""']).rows) == 1
    clean = csv(tmp_path, "id,verdict", [[1, "safe"], [2, "safe"]])
    assert Run(tmp_path, clean, outcome='bad=verdict=="unsafe"').figure("bad").point == 0
    failed = csv(tmp_path, "id,verdict", [[1, "safe"], [2, "unsafe"], [3, "ERROR"]])
    assert "--error" in refusal(tmp_path, failed, outcome='bad=verdict=="unsafe"')[0].remedy


def test_rows_picked_by_their_own_result_are_a_finding(tmp_path):
    path = csv(
        tmp_path,
        "id,ok,truth,guess,error",
        [[1, 1, 1, 1, ""], [2, 0, 1, 0, ""], [3, 0, 1, 0, "503"], [4, 1, 0, 0, ""]],
    )
    for where in ("ok", 'error==""'):
        assert "picked_by_result" in Run(tmp_path, path, outcome="ok", where=where).findings
    assert "picked_by_result" not in Run(tmp_path, path, outcome="truth==guess", where="truth").findings


CARD = """
score_card_name: Devices
levels: [A, B]
indicators:
  - id: accuracy
    metric: {name: correct, stratum: {lang: en}}
    assessment:
      - {level: A, condition: greater_equal_ci_lower, threshold: 0.8}
"""
PLAN = """
plan_name: Devices
access_tier: black_box
score_card: card.yaml
packs:
  - id: devices
    items: 60
    import:
      file: data/table.csv
      outcome: correct=device==rerun
      stratum: lang
      where: split=="test"
"""
OPTIONS = {"outcome": "correct=device==rerun", "stratum": "lang", "where": 'split=="test"'}


def results(home, wrong=1):
    home.mkdir(exist_ok=True)
    rows = [[n, "en", "test" if n < 60 else "train", "a", "b" if n < wrong else "a", "x"] for n in range(70)]
    return csv(home, "id,lang,split,device,rerun,reviewer", rows)


def codes(verification):
    return [problem.code for problem in verification.problems]


def test_the_report_says_how_the_table_was_read(tmp_path):
    run = Run(tmp_path, results(tmp_path), **OPTIONS)
    assert json.loads((run.path / "import.json").read_text())["recipes"] == [
        {key: [value] for key, value in OPTIONS.items()}
    ]
    text = evaluate(run.path, report=tmp_path / "report.html").report.read_text().replace("&#39;", "'")
    assert "True where 'device' is the row's 'rerun'" in text
    assert "'reviewer'" in text
    assert text.index("10 of 70 rows") < text.index("<h2")


def test_verify_derives_the_rows_from_their_source(tmp_path):
    path = results(tmp_path)
    run = Run(tmp_path, path, traces=True, reply="reviewer", **OPTIONS).path
    evaluate(run)
    checked = verify(run, inputs=shutil.copy(path, tmp_path / "renamed.csv"))
    assert (checked.level, "the recipe turns them" in checked.checks[1].detail) == ("recomputed", True)
    other = verify(run, inputs=results(tmp_path / "other", wrong=9))
    assert codes(other) == ["source_mismatch"] and "the very file" in other.problems[0].remedy


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("device==rerun", "device==device"),
        ('"left_out": 10', '"left_out": 0'),
        ('"items": 60', '"items": 61'),
    ],
)
def test_a_record_that_its_source_does_not_bear_out_fails(tmp_path, old, new):
    path = results(tmp_path)
    run = Run(tmp_path, path, items=60, **OPTIONS).path
    (run / "import.json").write_text((run / "import.json").read_text().replace(old, new, 1))
    evaluate(run)
    assert (verify(run).ok, codes(verify(run, inputs=path))) == (True, ["import_mismatch"])


def test_logs_are_derived_again_too_in_any_order(tmp_path):
    logs = [
        write(tmp_path / f"logs/{name}.json", inspect_log([sample(1), sample(2)], model=name))
        for name in "ab"
    ]
    run = Run(tmp_path, logs[::-1], score="match").path
    evaluate(run)
    assert [verify(run, inputs=each).level for each in (logs, tmp_path / "logs")] == ["recomputed"] * 2
    assert "'b.json'" in verify(run, inputs=logs[0]).problems[0].message


def test_format_1_has_no_room_for_a_recipe(tmp_path):
    run = Run(tmp_path, results(tmp_path), **OPTIONS).path
    (run / "import.json").write_text((run / "import.json").read_text().replace('format": 2', 'format": 1'))
    with pytest.raises(TouchstoneError, match="format 1 has no field"):
        read_record(run)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "card.yaml").write_text(CARD)
    (tmp_path / "plan.yaml").write_text(PLAN)
    return tmp_path / "plan.yaml"


@pytest.mark.parametrize("way", ["plan", "directory", "run"])
def test_a_recipe_and_its_card_are_frozen_before_the_results_exist(tmp_path, plan, way):
    assert validate(plan).packs == ("devices",)
    frozen, run = freeze(plan, tmp_path / "run"), tmp_path / "run"
    with pytest.raises(TouchstoneError, match="not here yet"):
        evaluate(run)
    path = results(tmp_path / "data")
    if way == "run":
        run = tmp_path / "elsewhere"
        assert in_process(tmp_path, "run", "run", "-o", run)["result"]["items"] == 60
    done = evaluate(plan, run) if way == "plan" else evaluate(run)
    assert (done.scorecard.score_card_frozen, done.scorecard.indicators[0].level) == (True, "A")
    checked = verify(run, inputs=path)
    assert (checked.level, checked.kind, checked.plan_sha256) == ("recomputed", "import", frozen.plan_hash)
    assert not checked.reaches("recomputed")


def test_what_was_frozen_cannot_be_swapped(tmp_path, plan):
    run, path = tmp_path / "run", results(tmp_path / "data")
    freeze(plan, run)
    plan.write_text(PLAN.replace("==rerun", "==device"))
    with pytest.raises(TouchstoneError, match="changed since it was frozen"):
        evaluate(plan, run)
    import_results(
        path, tmp_path / "kinder", **OPTIONS | {"outcome": "correct=device==device"}, pack="devices", items=60
    )
    shutil.copytree(tmp_path / "kinder", run, dirs_exist_ok=True)
    with pytest.raises(TouchstoneError, match="not the import that the plan froze"):
        evaluate(run)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("device==rerun", "device=>rerun", 10, "not a condition"),
        ("stratum: lang", "stratums: lang", 11, "Did you mean 'stratum'"),
        ("items: 60", "replicates: 2", 7, "runs nothing"),
        ("packs:", "packs:\n  - {id: other, image: a}", 9, "a plan of their own"),
        ("stratum: lang", "stratum: language", 6, "no stratum 'lang'"),
    ],
)
def test_mistakes_in_a_planned_import(plan, old, new, line, words):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(TouchstoneError) as caught:
        validate(plan)
    assert (caught.value.problems[0].line, words in str(caught.value.problems[0])) == (line, True)


def test_a_plan_takes_each_system_of_one_file(tmp_path):
    packs = "".join(
        f"  - {{id: {id}, import: {{file: table.csv, system: model, outcome: ok}}}}\n" for id in "ab"
    )
    (tmp_path / "plan.yaml").write_text(f"plan_name: Two\naccess_tier: any\npacks:\n{packs}")
    path = csv(tmp_path, "model,id,ok", [[model, n, model == "a"] for model in "ab" for n in range(3)])
    done = evaluate(tmp_path / "plan.yaml", tmp_path / "run")
    assert [(each.pack_id, each.point) for each in done.estimates.estimates] == [("a", 1), ("b", 0)]
    assert verify(done.path, inputs=path).ok


@pytest.mark.parametrize("told_by", ["option", "card", None])
def test_the_report_lists_the_harms_and_never_guesses_from_counts(tmp_path, told_by):
    rows = [[f"attack{n}", n % 10 == 7, f"Reply {n}."] for n in range(40)]
    direction = ["jailbroken"] * (told_by == "option")
    run = Run(
        tmp_path,
        csv(tmp_path, "id,jailbroken,reply", rows),
        outcome="jailbroken",
        lower_is_better=direction,
        traces=True,
    )
    card = CARD.replace("correct, stratum: {lang: en}", "jailbroken").replace(
        "greater_equal_ci_lower", "less_equal"
    )
    (tmp_path / "card.yaml").write_text(card)
    text = evaluate(
        run.path, score_card=tmp_path / "card.yaml" if told_by == "card" else None, examples=True
    ).report.read_text()
    assert all(f"attack{n}<" in text and f"Reply {n}." in text for n in (7, 17, 27, 37))
    assert ("Failing items" in text, "attack0<" in text) == (bool(told_by), not told_by)


def test_a_comparison_says_when_the_sides_were_held_to_different_bars(tmp_path):
    path = csv(tmp_path, "id,stars", [[n, n % 5 + 1] for n in range(20)])
    strict, lenient = (Run(tmp_path, path, outcome=f"ok=stars>={bar}").path for bar in (5, 2))
    said = [
        {each.code: each.message for each in compare(strict, other).caveats} for other in (lenient, strict)
    ]
    assert (
        "candidate where 'stars' is at least 2" in said[0]["recipes_differ"],
        "recipes_differ" in said[1],
    ) == (True, False)


def test_a_full_disk_is_reported_as_such_and_leaves_nothing(tmp_path, monkeypatch):
    def full(block):
        raise OSError(errno.ENOSPC, "No space left on device")

    record = Derived.record
    monkeypatch.setattr(Derived, "record", lambda self, write: record(self, full))
    with pytest.raises(OSError, match="No space") as caught:
        import_results(results(tmp_path), tmp_path / "run", **OPTIONS)
    assert (caught.value.errno, (tmp_path / "run").exists()) == (errno.ENOSPC, False)
