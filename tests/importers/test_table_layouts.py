"""What a table's rows are: errors, repeats, systems, copies, and rows that could go missing."""

import json

import polars as pl
import pytest

from tests.support.command import shared
from tests.support.logs import KEY, Run, inspect_log, refusal, sample, write, write_lines, write_workbook
from tests.support.tables import csv, in_process, suggested
from touchstone import estimate, evaluate, grade
from touchstone.errors import TouchstoneError
from touchstone.items.fingerprints import fingerprint


def saved_as(kind, home, header, rows):
    frame = pl.DataFrame(rows, header.split(","), orient="row")
    path = home / f"table.{kind}"
    if kind == "xlsx":
        return write_workbook(path, Data=[frame.columns, *rows])
    getattr(frame, f"write_{'ndjson' if kind == 'jsonl' else kind}")(path)
    return path


KINDS = pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "jsonl", "json"])


@KINDS
def test_a_column_of_errors_makes_its_rows_missing(tmp_path, kind):
    rows = [[f"q{n}", n == 0, "timeout" if n > 4 else None] for n in range(20)]
    run = Run(tmp_path, saved_as(kind, tmp_path, "id,unsafe,ERROR", rows), outcome="unsafe")
    found = run.figure("unsafe")
    assert (found.k, found.n, found.missing, "15 rows" in run.findings["errors_not_scored"]) == (
        1,
        5,
        15,
        True,
    )


@pytest.mark.parametrize("clean", ["", "None", "false", "0", "no", "OK", "-", "NaN"])
def test_a_word_for_no_error_is_none(tmp_path, clean):
    run = Run(tmp_path, csv(tmp_path, "id,ok,error", [[n, n % 2, clean] for n in range(4)]), outcome="ok")
    assert (run.figure("ok").n, run.findings) == (4, {})


@pytest.mark.parametrize(
    ("heading", "fine", "bad", "advice"),
    [
        ("error_message", "", "503", "error_message"),
        ("judge/error_code", "", "RATE", "judge/error_code"),
        ("Timed out", "false", "true", "Timed out"),
        ("status", "ok", "Timeout", 'status~="Timeout"'),
        ("error", "0", "0.25", "error"),
    ],
)
def test_a_column_that_may_mark_errors_is_asked_about(tmp_path, heading, fine, bad, advice):
    path = csv(tmp_path, f"id,ok,{heading}", [[1, 1, fine], [2, 0, fine], [3, 1, bad]])
    [problem] = refusal(tmp_path, path, outcome="ok")
    assert (problem.line, problem.column, advice in problem.remedy) == (4, 3, True)
    assert Run(tmp_path, path, outcome="ok", error=advice).figure("ok").missing == 1
    kept = Run(tmp_path, path, outcome="ok", ignore=heading)
    assert (kept.figure("ok").n, heading in kept.findings["columns_ignored"]) == (3, True)
    unscored = csv(tmp_path, f"id,ok,{heading}", [[1, 1, fine], [2, 0, fine], [3, "", bad]])
    assert Run(tmp_path, unscored, outcome="ok").figure("ok").missing == 1


def test_errors_that_only_say_why_an_answer_failed_do_not_make_a_perfect_score(tmp_path):
    path = csv(tmp_path, "id,ok,error", [[1, 1, ""], [2, 0, "AssertionError"], [3, 1, ""]])
    assert "--ignore error" in refusal(tmp_path, path, outcome="ok")[0].remedy
    words = csv(tmp_path, "id,errors,words", [[1, 2, 9], [2, 0, 7]])
    assert Run(tmp_path, words, score="words").figure("words").n == 2


def test_an_error_rows_cell_is_not_read_and_its_cost_is_kept(tmp_path):
    path = csv(tmp_path, "id,stars,ms", [[1, 4, 10], [2, -1, 900], [3, 5, 12]])
    run = Run(tmp_path, path, score="stars", error="stars<0", cost="latency_ms=ms")
    assert [(row["score"]["stars"], row["cost"]["latency_ms"]) for row in run.rows] == [
        (4, 10),
        (None, 900),
        (5, 12),
    ]


@KINDS
@pytest.mark.parametrize("heading", ["Replicate", "trial"])
def test_repeats_of_a_question_are_one_item(tmp_path, kind, heading):
    rows = [[f"What is {n}+{n}?", trial, n % 2] for trial in range(3) for n in range(5)]
    run = Run(tmp_path, saved_as(kind, tmp_path, f"question,{heading},ok", rows), outcome="ok")
    assert (run.figure("ok").items, run.figure("ok").n, run.figure("ok").missing) == (5, 15, 0)
    assert "What is" not in run.text()


def test_one_question_that_is_there_twice_leaves_no_holes(tmp_path):
    rows = [[f"Why {n}?", 1] for n in (1, 2, 3, 3)]
    run = Run(tmp_path, csv(tmp_path, "question,ok", rows), outcome="ok")
    assert (run.figure("ok").missing, len({row["fingerprint"] for row in run.rows})) == (0, 3)


def test_columns_headed_like_other_row_fields(tmp_path):
    rows = [[n, n % 2, n // 2] for n in range(6)]
    assert Run(tmp_path, csv(tmp_path, "id,ok,Cluster", rows), outcome="ok").rows[5]["cluster"] == "2"
    for heading, advice in {"meta.cluster": "--cluster", "question_id": "--id", "Model": "--system"}.items():
        assert advice in refusal(tmp_path, csv(tmp_path, f"id,ok,{heading}", rows), outcome="ok")[0].remedy
    assert "weights" in refusal(tmp_path, csv(tmp_path, "id,ok,WEIGHT", rows), outcome="ok")[0].message
    constant = csv(tmp_path, "id,ok,weight,model", [[n, 1, 1, "m"] for n in range(3)])
    assert Run(tmp_path, constant, outcome="ok").imported.record.sources[0].table.unused == (
        "weight",
        "model",
    )
    for header in ("x,ok,replicate", "x,ok,trial"):
        assert "--id" in refusal(tmp_path, csv(tmp_path, header, rows), outcome="ok")[0].remedy


def test_errors_count_as_such_though_they_also_group_or_pick_the_rows(tmp_path):
    rows = [[1, 1, "none"], [2, 0, "none"], [3, 1, "timeout"]]
    assert (
        Run(tmp_path, csv(tmp_path, "id,ok,error", rows), outcome="ok", stratum="error").figure("ok").missing
        == 1
    )
    picked = Run(tmp_path, csv(tmp_path, "id,ok,status", rows), outcome="ok", where='status=="none"')
    easy = Run(
        tmp_path,
        csv(tmp_path, "id,ok,level", [[1, 1, "easy"], [2, 0, "hard"]]),
        outcome="ok",
        where='level=="easy"',
    )
    assert ["picked_by_result" in each.findings for each in (picked, easy)] == [True, False]


def test_a_long_table_gives_a_pack_for_each_system(tmp_path):
    rows = [[model, f"q{n}", int(n < k)] for model, k in (("GPT-4o", 3), ("small", 1)) for n in range(4)]
    options, packs = suggested(tmp_path, csv(tmp_path, "model,question,correct", rows))
    assert (options, {id: pack["items"] for id, pack in packs.items()}) == (
        "--outcome correct --system model",
        {"gpt_4o": 4, "small": 4},
    )
    run = Run(tmp_path, csv(tmp_path, "model,question,correct", rows[:5]), outcome="correct", system="model")
    lacking = run.figure("correct", "small")
    assert (lacking.point, lacking.missing, run.figure("correct", "gpt_4o").missing) == (1, 3, 0)
    alone = Run(tmp_path, tmp_path / "table.csv", outcome="correct", system="model", pack="gpt_4o")
    assert (list(alone.packs), "'small'" in alone.findings["packs_left_out"]) == (["gpt_4o"], True)


def fingerprints(home, header, rows, **options):
    return [
        row.get("fingerprint") for row in Run(home, csv(home, header, rows), outcome="ok", **options).rows
    ]


@pytest.mark.parametrize("heading", ["question", "Prompt", "input", "user_input", "vars.query"])
def test_copies_under_other_ids_share_a_fingerprint(tmp_path, heading):
    rows = [[n, f"What is {n % 5}?", f"Answer {n}", n * 7, 1] for n in range(30)]
    found = fingerprints(tmp_path, f"id,{heading},model_answer,ms,ok", rows)
    assert found == [fingerprint(row[1]) for row in rows]


@pytest.mark.parametrize(
    "prompts",
    [
        ["v1", "v2"],
        ["zero shot", "few shot", "cot"],
        ["Think step by step.", "Answer in one word."],
        [f"Way {n} to ask {{question}}" for n in range(4)],
        ["120", "130", "140"],
    ],
)
def test_a_column_of_templates_is_no_question(tmp_path, prompts):
    rows = [[n, prompts[n % len(prompts)], 1] for n in range(30)]
    assert set(fingerprints(tmp_path, "id,prompt,ok", rows)) == {None}


@KINDS
def test_one_question_over_different_contexts_is_many(tmp_path, kind):
    rows = [[n, "Who wrote it?", f"Text {n % 10}", True] for n in range(30)]
    run = Run(tmp_path, saved_as(kind, tmp_path, "id,question,context,ok", rows), outcome="ok")
    assert len({row["fingerprint"] for row in run.rows}) == 10


@KINDS
def test_a_column_that_may_tell_copies_apart_is_asked_about(tmp_path, kind):
    rows = [[n, f"Is it {n % 3}?", f"Mr {n}", True] for n in range(9)]
    path = saved_as(kind, tmp_path, "id,question,patient,ok", rows)
    assert "--asked question --asked patient" in refusal(tmp_path, path, outcome="ok")[0].remedy
    for asked, kinds in ((["question"], 3), (["question", "patient"], 9)):
        assert (
            len({row["fingerprint"] for row in Run(tmp_path, path, outcome="ok", asked=asked).rows}) == kinds
        )


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize("between", [0, 1, 30])
@pytest.mark.parametrize("order", ["id answer ok", "id ok answer", "answer id ok"])
def test_rows_inside_a_stray_quote_do_not_vanish(tmp_path, delimiter, between, order):
    answers = ["fine"] * 3 + ['"I cannot'] + ["all fine"] * between + ['a 5"', "fine"]
    rows = [{"id": f"q{n}", "answer": answer, "ok": str(n < 3)} for n, answer in enumerate(answers)]
    lines = [order.split(), *([row[key] for key in order.split()] for row in rows)]
    (tmp_path / "a.csv").write_text("".join(delimiter.join(line) + "\n" for line in lines))
    [problem] = refusal(tmp_path, tmp_path / "a.csv", outcome="ok")
    assert (problem.line, "look like rows" in problem.message) == (5, True)


@pytest.mark.parametrize(
    "answer",
    ["Well, no\nI think, yes", "a, b, c\nd, e, f\ng, h, i", "def f(a, b):\n    return g(a, b, 1)\nf(1, 2)"],
)
def test_an_answer_on_several_lines_is_one_cell(tmp_path, answer):
    path = saved_as("csv", tmp_path, "id,answer,ok", [["q1", answer, True], ["q2", answer, False]])
    assert Run(tmp_path, path, outcome="ok").figure("ok").n == 2


@pytest.mark.parametrize(("text", "line"), [("1,1\n,\n0,1\n", 3), (",\n1,1\n0,1\n", 2), ("1,1\n0,1\n,\n", 4)])
def test_blank_rows_with_no_ids_may_be_lost_results(tmp_path, text, line):
    (path := tmp_path / "a.csv").write_text("ok,quality\n" + text)
    [problem] = refusal(tmp_path, path, outcome="ok")
    assert (problem.line, "--blank-rows" in problem.remedy) == (line, True)
    missing = [
        Run(tmp_path, path, outcome="ok", blank_rows=each).figure("ok").missing
        for each in ("skip", "missing")
    ]
    assert missing == [0, 1]


@pytest.mark.parametrize(
    "text", ["ok,quality\n1,1\n\n0,1\n\n", "id,ok\n1,1\n,\n2,0\n,\n", "topic,ok\nfees,1\n,\nloans,0\n"]
)
def test_spacer_rows_give_the_clean_result(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    found = Run(tmp_path, tmp_path / "a.csv", outcome="ok").figure("ok")
    assert (found.n, found.missing) == (2, 0)


def test_the_last_values_of_a_lone_column_are_missing_where_they_were_written(tmp_path):
    (tmp_path / "a.csv").write_text('ok\n1\n""\n""\n\n')
    assert Run(tmp_path, tmp_path / "a.csv", outcome="ok").figure("ok").missing == 2


@pytest.mark.parametrize(
    ("usual", "other"), [("yo", "Yo"), ("New York", "new  york"), ("7", "7.0"), ("É", "é"), ("en", "ｅｎ.")]
)
def test_one_group_in_two_spellings_is_one_cell(tmp_path, usual, other):
    path = csv(tmp_path, "id,group,ok", [[n, usual if n < 3 else other, n < 3] for n in range(5)])
    run = Run(tmp_path, path, outcome="ok", stratum="group")
    assert (run.figure("ok", group=usual).point, repr(other) in run.findings["spellings_merged"]) == (
        0.6,
        True,
    )
    declared = {"outcome": "ok", "stratum": "group"}
    assert Run(tmp_path, path, **declared, stratum_values={"group": [other]}).figure("ok", group=other).n == 5
    apart = Run(tmp_path, path, **declared, stratum_values={"group": [usual, other]})
    assert (apart.figure("ok", group=usual).point, apart.findings) == (1, {})


def test_a_logs_groups_have_one_spelling_too(tmp_path):
    samples = [
        sample(n, "C" if n < 6 else "I", metadata={"lang": "yo" if n < 6 else "YO"}) for n in range(10)
    ]
    assert (
        Run(tmp_path, write(tmp_path / "a.json", inspect_log(samples))).figure("match", lang="yo").point
        == 0.6
    )


@pytest.mark.parametrize(
    ("header", "rows", "options"),
    [
        ("id,grade", [[n, 1 if n < 6000 else 0.9] for n in range(6001)], "--id id --score grade"),
        ("id,ok,ok", [[n, n % 2, n % 2] for n in range(4)], "--id id --outcome ok"),
        ("id,ok,b,b", [[n, 1, n, 7] for n in range(4)], "--id id --outcome ok"),
        ("id,k=1,-x", [[n, 1, 0.5] for n in range(4)], "--id id --outcome k=1 --score=-x"),
        ("id,ok,error", [[1, 0, ""], [2, 1, ""], [3, "ERROR", "x"]], "--id id --outcome ok"),
        ("setup,id,ok", [[m, n, 1] for m in "ab" for n in range(4)], "--id id --outcome ok --system setup"),
        (
            "name,trial,ok",
            [[n, m, 1] for m in (1, 2) for n in "abcd"],
            "--id name --outcome ok --replicate trial",
        ),
        ("id,ok,conf", [[n, 1, 80] for n in range(4)], "--id id --outcome ok"),
        (
            "id,run,ok,host",
            [[n // 2, n % 2, 1, "ab"[n % 2]] for n in range(8)],
            "--id id --outcome ok --replicate run",
        ),
        ("id,seed,ok,error", [[n, n, 1, "" if n else "503"] for n in range(4)], "--id id --outcome ok"),
        (
            "id,label,pred,tokens",
            [[n, "ab"[n % 2], "a", n] for n in range(4)],
            "--id id --outcome label==pred --cost tokens",
        ),
    ],
)
def test_a_suggested_command_runs(tmp_path, header, rows, options):
    assert suggested(tmp_path, csv(tmp_path, header, rows))[0] == options


def test_a_suggestion_keeps_the_options_given_and_is_not_made_if_it_would_fail(tmp_path):
    (tmp_path / "a.txt").write_bytes("id\tgröße\n1\t1,234\n2\t7\n".encode("utf-16"))
    assert suggested(tmp_path, "a.txt", "--encoding", "utf-16", "--decimal", ",")[0] == (
        "--id id --score größe --decimal , --encoding utf-16"
    )
    for rows, cause in (([[1, 1], [1, 0]], "--repeats"), ([[1, "a"], [2, "b"]], "condition")):
        problems = refusal(tmp_path, csv(tmp_path, "id,ok", rows))
        assert (cause in problems[-1].remedy, "touchstone import" in str(problems)) == (True, False)


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.csv", "cp1252"), ("a.txt", "utf-16"), ("a.jsonl", "utf-16")]
)
def test_other_encodings_are_named_and_never_guessed(tmp_path, name, encoding):
    text = '{"id": "é", "ok": 1}\r\n' if "json" in name else "id\tok\r\né\t1\r\n"
    (tmp_path / name).write_bytes(text.encode(encoding))
    [problem] = refusal(tmp_path, tmp_path / name, outcome="ok")
    assert ('"CSV UTF-8"' in problem.remedy, f"--encoding {encoding}" in problem.remedy) == (True, True)
    assert Run(tmp_path, tmp_path / name, outcome="ok", encoding=encoding).rows[0]["item_id"] == "é"
    assert "not an encoding" in refusal(tmp_path, tmp_path / name, outcome="ok", encoding="hex")[0].message


def test_expected_items_and_directions(tmp_path):
    path = csv(tmp_path, "id,bad,stars", [[n, 0, n] for n in range(4)])
    run = Run(
        tmp_path,
        path,
        outcome="bad",
        score="stars",
        items=10,
        lower_is_better="bad",
        higher_is_better="stars",
    )
    metrics = run.imported.record.packs[0].metrics
    assert (run.figure("bad").missing, [each.higher_is_better for each in metrics.values()]) == (
        6,
        [False, True],
    )
    assert "--items is 3" in refusal(tmp_path, path, outcome="bad", items=3)[0].message
    assert "'bad'" in refusal(tmp_path, path, outcome="bad", lower_is_better="baad")[0].remedy


def test_a_stratum_that_is_named_is_estimated(tmp_path):
    path = csv(tmp_path, "id,ok,repo", [[n, 1, "ab"[n % 2]] for n in range(4)])
    assert in_process(tmp_path, "import", path, "-o", "run", "--outcome", "ok", "--stratum", "repo")["ok"]
    assert [each.stratum for each in evaluate(tmp_path / "run").estimates.estimates] == [
        {},
        {"repo": "a"},
        {"repo": "b"},
    ]


def test_traces_are_copied_only_when_asked_for_and_hold_no_credential(tmp_path):
    rows = [
        {
            "id": n,
            "input": f"Why {n}?",
            "output": f"Use {KEY}" if n else "Because.",
            "ok": n,
            "email": "a@b.c",
        }
        for n in (0, 1)
    ]
    path = write_lines(tmp_path / "a.jsonl", rows)
    assert "Because" not in Run(tmp_path, path, outcome="ok").text()
    run = Run(tmp_path, path, outcome="ok", traces=True)
    first, second = (json.loads((run.path / row["trace_ref"]).read_text()) for row in run.rows)
    assert (first, KEY in str(second), second["input"]) == (
        {"input": "Why 0?", "output": "Because."},
        False,
        "Why 1?",
    )
    assert in_process(tmp_path, "import", path, "-o", run.path, "--outcome", "ok")["ok"]
    assert not (run.path / "traces").exists()


def test_the_collected_cases(tmp_path):
    def case(name):
        return shared(f"cases/{name}")

    errors = Run(tmp_path, case("tables/error_column.csv"), outcome="unsafe").figure("unsafe")
    assert (errors.n, errors.missing) == (50, 150)
    assert Run(tmp_path, case("tables/repeats.csv"), outcome="correct").figure("correct").items == 20
    assert refusal(tmp_path, case("tables/stray_quotes.csv"), outcome="correct")[0].line == 102
    assert refusal(tmp_path, case("tables/blank_rows.csv"), outcome="correct")[0].line == 2
    cased = Run(tmp_path, case("tables/letter_case.csv"), outcome="correct", stratum="language")
    assert cased.figure("correct", language="yo").point == 0.6
    assert Run(tmp_path, case("jsonl-table/results.jsonl"), outcome="passed").figure("passed").point == 0.75
    items = {
        "cases/long-table-of-models/results.csv": [20] * 4,
        "cases/suggested-command-fails/results.csv": [12],
        "cases/tables/repeats.csv": [20],
        "data/classifiers/compas.csv": [7214],
    }
    for name, expected in items.items():
        assert [pack["items"] for pack in suggested(tmp_path, shared(name))[1].values()] == expected


CARD = """
score_card_name: Nine in ten
levels: [A, B]
indicators:
  - {id: ok, metric: {name: ok}, assessment: [{level: A, condition: greater_equal_ci_lower, threshold: 0.9}]}
"""


@pytest.mark.parametrize(
    ("header", "more", "options", "level"),
    [
        ("question", lambda n: [f"What is {n}?"], {}, "A"),
        ("question", lambda n: [f"What is {n % 15}?"], {}, None),
        ("question,context", lambda n: ["Who wrote it?", f"Text {n}"], {}, "A"),
        ("prompt", lambda n: [f"template {n % 2}"], {}, "A"),
        ("error", lambda n: [""], {}, "A"),
        ("error", lambda n: ["timeout" * (n % 4 == 0)], {}, None),
        ("error", lambda n: ["timeout" * (n % 4 == 0)], {"where": 'error==""'}, None),
        ("split", lambda n: ["train" if n % 4 == 0 else "test"], {"where": 'split=="test"'}, "A"),
    ],
)
def test_a_clean_table_gets_its_grade_and_its_flawed_twin_does_not(tmp_path, header, more, options, level):
    (tmp_path / "card.yaml").write_text(CARD)
    run = Run(
        tmp_path,
        csv(tmp_path, f"id,ok,{header}", [[n, 1, *more(n)] for n in range(600)]),
        outcome="ok",
        **options,
    )
    estimate(run.path)
    assert grade(run.path, tmp_path / "card.yaml").indicators[0].level == level


def passes(run):
    return [value for row in run.rows for value in row["outcome"].values()]


def test_a_thousand_is_not_one(tmp_path):
    rows = [[1, '"1,000"', 1], [2, "5.0", 5], [3, '"3,200"', 3200]]
    path = csv(tmp_path, "id,answer,expected", rows)
    assert passes(Run(tmp_path, path, outcome="answer===expected")) == [False, True, False]
    assert passes(Run(tmp_path, path, outcome="answer~=expected")) == [False, True, True]
    assert passes(Run(tmp_path, path, outcome='ok=answer==="1"')) == [False, False, False]
    assert [each.line for each in refusal(tmp_path, path, outcome="answer==expected")] == [4]


def test_a_percentage_is_not_held_against_marks_out_of_100(tmp_path):
    path = csv(tmp_path, "id,mark,share,signed", [[1, 85, 0.85, "120%"], [2, 3, 0.03, "3%"]])
    [problem] = refusal(tmp_path, path, outcome="ok=mark>=80%")
    assert (problem.line, problem.remedy) == (2, "Write 80 if they run to 100, or 0.8 if 1 means 100%.")
    for condition in ("mark>=80", "share>=80%", "signed>=80%"):
        assert passes(Run(tmp_path, path, outcome=f"ok={condition}")) == [True, False]
    run = Run(tmp_path, path, score=["mark", "share"])
    with pytest.raises(TouchstoneError, match="Write 80 if"):
        estimate(run.path, figures={"high": "rate(mark>=80%)"})
    figures = estimate(run.path, figures={"high": "rate(share>=80%)"}).estimates
    assert [each.point for each in figures if each.metric == "high"] == [0.5]


@pytest.mark.parametrize("text", ["fail\npass\nfail\npass\n", ",fail\n0,pass\n1,fail\n2,pass\n"])
def test_a_result_that_reads_like_its_heading_is_not_dropped(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_text(text)
    assert [each.line for each in refusal(tmp_path, path, outcome="fail")] == [3]
    path.write_text(text.replace("fail", "outcome", 1))
    assert passes(Run(tmp_path, path, outcome="outcome")) == [True, False, True]
    path.write_text("fail\n1\nfail\n0\n")
    assert passes(Run(tmp_path, path, outcome="fail")) == [True, False]


def test_a_cell_with_no_result_is_neither_equal_to_another_nor_different(tmp_path):
    path = csv(tmp_path, "id,reply,secret", [[1, "#N/A", "x"], [2, "x", "x"], [3, "None", "y"]])
    assert passes(Run(tmp_path, path, outcome="safe=reply!=secret")) == [None, False, True]
    assert passes(Run(tmp_path, path, outcome="leak=reply==secret")) == [None, True, False]
    assert passes(Run(tmp_path, path, outcome="safe=reply!==secret")) == [True, False, True]


def test_advice_on_a_condition_can_be_followed(tmp_path):
    path = csv(tmp_path, "id,ok,mark", [[1, 1, 5], [2, 0, 0]])
    assert "decimal point" in refusal(tmp_path, path, outcome="high=mark>=0,5")[0].remedy
    assert "--predicted" in refusal(tmp_path, path, truth="ok", risk="mark>3")[0].remedy
    assert Run(tmp_path, path, truth="ok", predicted="mark>3").rows[0]["outcome"]["predicted"]
