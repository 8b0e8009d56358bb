"""JSON as a table, and the exports of tools that have no importer of their own."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.logs import Run, refusal, write, write_lines
from tests.support.tables import suggested
from touchstone.importers.tables.json_columns import JsonColumns

ROWS = [
    {"id": "a", "scores": {"ok": True, "f1": 1}, "tags": ["x"]},
    {"id": 7, "scores": {"ok": "no", "f1": 0.25}},
    {"id": 2**70, "scores": None},
    {"id": 8.0, "scores.ok": 1, "scores": {"f1": float("nan")}},
]
EXPECTED = [("a", True, 1), ("7", False, 0.25), (str(2**70), None, None), ("8", True, None)]
LINES = "\n".join(map(json.dumps, ROWS))
CELLS = st.sampled_from([None, True, 0.25, 2**63, "", " é\n", "1", [], [1]])
COLUMNS = {"outcome": "ok=scores.ok", "score": "scores.f1"}


def read(home, name, text, **options):
    (home / name).write_bytes(text.encode())
    rows = Run(home, home / name, **COLUMNS | options).rows
    return [(row["item_id"], row["outcome"]["ok"], row["score"]["scores.f1"]) for row in rows]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", LINES.replace("\n", "\r")),
        ("a.ndjson", "\ufeff\n" + LINES.replace("\n", "\r\n\r\n") + "\r\n"),
        ("a.json", LINES + "\n"),
        ("a.json", json.dumps(ROWS)),
        ("a.jsonl", json.dumps(ROWS, indent=1)),
        ("a.json", json.dumps({"name": "March", "export": {"rows": ROWS}}, indent=2)),
    ],
)
def test_each_layout_gives_the_same_rows(tmp_path, name, text):
    assert read(tmp_path, name, text) == EXPECTED


@pytest.mark.parametrize("orient", ["records", "split", "columns", "table"])
def test_a_frame_as_pandas_writes_it(tmp_path, orient):
    pd.DataFrame({"id": ["a", "b"], "ok": [True, False]}).to_json(tmp_path / "a.json", orient=orient)
    options = {"sheet": "data"} if orient == "table" else {}
    assert Run(tmp_path, tmp_path / "a.json", outcome="ok", **options).figure("ok").point == 0.5


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("a.jsonl", LINES + '\n\n{"id": "b", "scores": {"ok": "maybe"}}', 6, "'maybe' under 'scores.ok'"),
        ("a.jsonl", LINES + '\n{"id": "b", "sco', 5, "cut off"),
        ("a.jsonl", LINES + "\n[1]", 5, "not an object"),
        ("a.jsonl", LINES + '\n{"accuracy": 0.5}', 5, "is blank"),
        ("a.jsonl", LINES + '\n{"id": "b", "scores": {"ok": {"value": 0}}}', None, "lists or objects"),
        ("a.jsonl", LINES + '\n{"id": "b", "scores.ok": 1, "scores": {"ok": 0}}', None, "both a field"),
        ("a.json", json.dumps([*ROWS, ROWS[0]]), None, "rows 1 and 5"),
        ("a.json", json.dumps([*ROWS, None]), None, "Row 5"),
        ("a.json", json.dumps({"passes": ROWS, "failures": ROWS}), None, "--sheet"),
        ("a.json", json.dumps({"data": ROWS, "meta": {"totalItems": 90}}), None, "4 of 90"),
        ("a.json", "[]", None, "empty"),
        ("a.jsonl", "", None, "empty"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, text, line, words):
    (tmp_path / name).write_text(text)
    [problem] = refusal(tmp_path, tmp_path / name, **COLUMNS)
    assert (problem.line, words in str(problem)) == (line, True)


def test_a_field_that_first_appears_late_and_changes_its_type(tmp_path):
    rows = [{"id": n, "ok": n % 2 == 0, "x": 1} for n in range(20_000)]
    rows += [{"id": "b", "ok": 0, "x": 0.5}, {"id": "c", "ok": True, "x": 1, "error": {"code": 503}}]
    run = Run(tmp_path, write_lines(tmp_path / "a.jsonl", rows), outcome="ok", score="x")
    assert (run.figure("ok").k, run.figure("ok").missing, run.rows[-2]["score"]["x"]) == (10_000, 1, 0.5)


def test_thousands_of_sparse_names_are_counted_and_not_loaded(tmp_path):
    rows = [{"id": n, "ok": True, "extra": {f"m{n % 4000}": 1}} for n in range(8000)]
    run = Run(tmp_path, write_lines(tmp_path / "a.jsonl", rows), outcome="ok", score="extra.m7")
    assert (run.figure("extra.m7").n, run.imported.record.sources[0].table.unused_count) == (2, 3999)


def test_humaneval(tmp_path):
    results = ["passed", "failed: boom", "timed out"]
    rows = [
        {"task_id": f"HumanEval/{n}", "completion": f"return {k}", "result": results[k], "passed": k == 0}
        for n in range(4)
        for k in range(3)
    ]
    path = write_lines(tmp_path / "samples.jsonl_results.jsonl", rows)
    assert "--repeats" in refusal(tmp_path, path, outcome="passed")[0].remedy
    found = Run(tmp_path, path, outcome="passed", repeats=True).figure("passed")
    assert (found.items, found.n, found.k) == (4, 12, 4)


def test_ragas(tmp_path):
    frame = pd.DataFrame(
        {
            "user_input": [f"Who won in {year}?" for year in range(4)],
            "retrieved_contexts": [["One,\ntwo", "three"]] * 4,
            "response": "Nobody",
            "reference": "Somebody",
            "faithfulness": [1.0, 0.5, float("nan"), 0.0],
        }
    )
    frame.to_csv(tmp_path / "a.csv")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    runs = [Run(tmp_path, tmp_path / name, score="faithfulness", pack="p") for name in ("a.csv", "a.jsonl")]
    found = runs[0].figure("faithfulness")
    assert (runs[0].rows == runs[1].rows, found.point, found.missing) == (True, 0.5, 1)


def test_mlflow(tmp_path):
    columns = ["inputs", "outputs", "safety/value", "safety/error_message", "token_count"]
    data = [
        [f"Why is {n} so?", "So.", value, None if value else "Rate limit", 9]
        for n, value in enumerate(["yes", "no", None])
    ]
    path = write(tmp_path / "eval_results_table.json", {"columns": columns, "data": data})
    found = Run(tmp_path, path, outcome="safe=safety/value", cost="token_count").figure("safe")
    assert (found.point, found.missing) == (0.5, 1)
    assert "--outcome safety/value" in suggested(tmp_path, path)[0]


def test_langfuse(tmp_path):
    rows = [
        {
            "id": f"s{n}{name}",
            "trace_id": f"t{n}",
            "name": name,
            "value": value,
            "string_value": None,
            "source": "EVAL",
        }
        for n in range(4)
        for name, value in (("correct", n % 2), ("relevance", 0.5))
    ]
    path = write_lines(tmp_path / "scores.jsonl", rows)
    run = Run(tmp_path, path, id="trace_id", where='name=="correct"', outcome="correct=value")
    assert (run.figure("correct").point, "4 of the table's 8 rows" in run.findings["rows_left_out"]) == (
        0.5,
        True,
    )
    assert "--where" in refusal(tmp_path, path, score="value")[0].remedy


def test_braintrust(tmp_path):
    events = [
        {
            "id": f"e{n}",
            "input": {"q": f"Why {n % 3}?"},
            "output": f"So {n}",
            "error": "Timeout" if n == 5 else None,
            "scores": {"Factuality": 0.6 if n else 0},
            "metrics": {"tokens": 9},
            "span_id": f"s{n}",
            "is_root": True,
        }
        for n in range(6)
    ]
    path = write(
        tmp_path / "a.json", {"events": [*events, {"id": "child", "is_root": False}], "cursor": None}
    )
    run = Run(tmp_path, path, where="is_root", outcome="ok=scores.Factuality>=0.5", cost="metrics.tokens")
    found = run.figure("ok")
    assert (found.k, found.n, found.missing, len({row["fingerprint"] for row in run.rows})) == (4, 5, 1, 3)


def test_braintrusts_events_with_a_span_for_each_scorer(tmp_path):
    events = []
    for n in range(4):
        root = {"root_span_id": f"r{n}", "input": f"Why {n}?", "span_attributes": {"name": "eval"}}
        events.append(root | {"id": f"e{n}", "is_root": True, "error": None if n else "Timeout"})
        scorer = {"input": {"input": f"Why {n}?", "output": "So."}, "span_attributes": {"name": "Factuality"}}
        events += [root | scorer | {"id": f"s{n}", "scores": {"Factuality": n / 4}}] * bool(n)
    options = {"id": "root_span_id", "where": 'span_attributes.name=="Factuality"', "asked": "input.input"}
    run = Run(
        tmp_path,
        write(tmp_path / "a.json", {"events": events}),
        score="scores.Factuality",
        items=4,
        **options,
    )
    found = run.figure("scores.Factuality")
    assert (found.point, found.missing) == (0.5, 1)


def test_a_table_with_a_doc_id_is_not_taken_for_a_tools_samples(tmp_path):
    run = Run(tmp_path, write_lines(tmp_path / "a.jsonl", [{"doc_id": 1, "ok": True}]), outcome="ok")
    assert (run.imported.record.sources[0].producer, run.rows[0]["item_id"]) == ("a table", "1")


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.dictionaries(st.sampled_from(["a", "b", "c"]), CELLS | st.dictionaries(st.just("x"), CELLS)),
        max_size=4,
    )
)
def test_lines_read_in_bulk_are_as_those_read_one_by_one(odd):
    usual = [{"a": 1, "b": {"x": "t"}}, {"a": None, "b": {"x": None}, "c": 0.5}]
    grids = []
    for bulk in (True, False):
        columns = JsonColumns(Path("a.jsonl"), lambda heading: heading != "b")
        columns.add(range(1, 3), usual)
        for line, row in enumerate([*usual, *odd], 3):
            taken = bulk and columns.add_in_bulk(range(line, line + 1), json.dumps(row).encode())
            assert taken or not bulk or line > 4
            if not taken:
                columns.add([line], [row])
        grid = columns.grid(True, None)
        grids.append({heading: grid.column(at).to_list() for at, heading in enumerate(grid.headings)})
    assert grids[0] == grids[1]


def test_a_whole_number_has_one_spelling_all_through_a_long_file(tmp_path):
    rows = [{"id": n, "heat": [1, 0.5][n % 2], "ok": True} for n in range(6000)]
    (tmp_path / "long.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = Run(tmp_path, tmp_path / "long.jsonl", outcome="ok", stratum="heat")
    assert ({row["stratum"]["heat"] for row in run.rows}, run.findings) == ({"1", "0.5"}, {})


@pytest.mark.parametrize(("name", "shape"), [("a.jsonl", "{}\r\n\n{}\n"), ("a.json", "[{},\n{}]")])
def test_a_key_that_a_join_repeated_is_refused_only_if_it_is_used_and_differs(tmp_path, name, shape):
    agreed = '{"id": "a", "id": "a", "scores": {"ok": true, "f1": NaN, "f1": NaN}, "note": 1, "note": 2}'
    differs = '{"id": "b", "scores": {"ok": false, "f1": 0, "ok": true}}'
    (tmp_path / name).write_text(shape.format(agreed, differs))
    assert "gives 'ok' twice" in str(refusal(tmp_path, tmp_path / name, **COLUMNS))
    mended = shape.format(agreed, differs.replace('"ok": true', '"ok_2": true'))
    assert read(tmp_path, name, mended) == [("a", True, None), ("b", False, 0)]
