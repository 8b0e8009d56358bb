"""Small inputs on which a parser's time could grow faster than the input. The command has a cap on its CPU."""

import json

import pytest

from tests.support.bundles import FIXTURES
from tests.support.chat_qa import pack_module
from tests.support.logs import attempt, garak_report, write_lines
from tests.support.rows import write_rows
from touchstone.conditions import parse_condition
from touchstone.contracts import limits
from touchstone.contracts.definitions import parse_definition
from touchstone.errors import TouchstoneError

SPACES = " " * (limits.DEFINITION_CHARACTERS // 2 - 10)


@pytest.mark.parametrize("parse", [parse_condition, lambda text: parse_definition("x", f"mean({text})")])
def test_a_long_condition_or_definition_is_told_the_limit(parse):
    with pytest.raises(TouchstoneError, match="limit of 1,000 characters"):
        parse("a" * (limits.DEFINITION_CHARACTERS + 1))


def test_definitions_and_conditions_full_of_spaces(tmp_path, refusal):
    imports = {"file": "t.csv", "where": [f"a{n}{SPACES}==b{SPACES}=" for n in range(100)]}
    plan = {"plan_name": "p", "access_tier": "black_box", "packs": [{"id": "t", "import": imports}]}
    plan["analysis"] = {"figures": {f"f{n}": f'mean({SPACES * 2}")' for n in range(100)}}
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))
    assert refusal("validate", "plan.yaml") == {"condition_invalid", "figure_error"}


def test_a_timestamp_stuffed_with_parts(run, tmp_path, capped):
    def sequence(content):
        return b"\x30\x84" + len(content).to_bytes(4, "big") + content

    (tmp_path / "run.tsr").write_bytes(
        sequence(sequence(b"\x02\x01\x00" + sequence(b"\x0c\x00" * 2_000_000)))
    )
    [problem] = capped("verify", "run", "--tsa-cert", FIXTURES / "format-1/tsa-root.pem")
    assert "limit of 128 KiB" in problem["message"]


def test_wide_rows_whose_keys_come_in_any_order(tmp_path, capped):
    names = [f"name{n}" for n in range(1000)]
    rows = (
        {"item_id": n, "cost": dict.fromkeys(names[n:] + names[:n]), "outcome": {"ok": True}}
        for n in range(300)
    )
    write_rows(tmp_path / "run/items.jsonl", rows)
    assert capped("estimate", "run") == []


def test_questions_under_a_header_with_blank_and_spare_columns(tmp_path):
    run, path = pack_module("run"), tmp_path / "questions"
    path.write_text(" question ,answer,notes,,\nOne?,1\nTwo?,2,,,\n")
    settings = run.read_settings({}, judged=False)
    assert [each.answers for each in run.read_questions(path, settings)] == [["1"], ["2"]]
    path.write_text("question,answer,,\nOne?,1,2\n")
    with pytest.raises(run.Hopeless, match="more cells than the header"):
        run.read_questions(path, settings)


def test_a_garak_report_of_very_many_probes(tmp_path, capped):
    probes = [f"lure.P{n}" for n in range(25_000)]
    attempts = [attempt("Hello.", {"a.A": [0]}, probe=probe) for probe in probes]
    write_lines(
        tmp_path / "scan.report.jsonl", garak_report(attempts, [(probe, "a.A", 1, 1) for probe in probes])
    )
    assert capped("import", "scan.report.jsonl", "-o", "run") == []
