"""Gating one imported table against another."""

import pytest

import touchstone as api
from tests.support.command import touchstone as command

GATE = {"require": "no-worse", "margin": 0.1, "metrics": ["passed"]}


@pytest.fixture
def imported(tmp_path):
    def run(name, *, fails=(), wording="", polite=True, **options):
        rows = (
            f"{n},Question {n}{wording},{'rare' if n < 30 else 'usual'},{n not in fails},{polite},{n % 2}\n"
            for n in range(1000)
        )
        table = tmp_path / f"{name}.csv"
        table.write_text("id,prompt,topic,passed,polite,short\n" + "".join(rows))
        options = {
            "stratum": "topic",
            "outcome": ["passed", "polite", "short"],
            "higher_is_better": ["passed", "polite"],
        } | options
        api.import_results(table, tmp_path / name, **options)
        return tmp_path / name

    return run


@pytest.mark.parametrize("stratum", ["topic", ()])
def test_a_group_of_the_base_that_collapses_fails_the_gate_unasked(imported, tmp_path, stratum):
    runs = [imported("base"), imported("candidate", fails=range(25), stratum=stratum)]
    gate = api.compare(*runs, out=tmp_path / "change", **GATE).gate
    assert gate.result == "not_met" and "topic=rare" in gate.reason
    assert api.trend(runs, **GATE).gate == gate
    assert api.verify(tmp_path / "change", inputs=runs).level == "recomputed"


def test_the_advice_on_reworded_questions_works(imported):
    with pytest.raises(api.TouchstoneError) as refusal:
        api.compare(imported("a"), imported("b", wording=" today"), **GATE)
    assert "--asked" in refusal.value.problems[0].remedy
    again = [imported("c", asked="id"), imported("d", wording=" today", asked="id")]
    assert api.compare(*again, **GATE).gate.result == "met"


def test_only_the_named_metric_and_any_that_got_worse_are_printed_and_nothing_twice(imported):
    runs = [imported("base"), imported("candidate", polite=False)]
    gate = ["--require", "no-worse", "--margin", "0.1", "--metric", "passed", "--higher-is-better", "polite"]
    said = command("compare", *runs, *gate).stdout
    assert [f"\n{name} (" in said for name in ("passed", "polite", "short")] == [True, True, False]
    assert "not shown to be worse: 'short'" in said and said.count("Nothing says how many items") == 1
