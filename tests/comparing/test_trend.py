"""A series of runs."""

from pathlib import Path

import numpy as np
import pytest

import touchstone as api
from tests.support.bundles import codes, edit_json, refusal, reseal
from tests.support.command import envelope
from tests.support.comparing import passes
from tests.support.rows import write_rows
from touchstone.cli.commands.trend import in_number_order

GATE = {"require": "no-worse", "margin": 0.02}


def run_of(directory, rows):
    return write_rows(directory / "items.jsonl", rows).parent


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """From 90% to 83%, a little each night."""
    root, hard = tmp_path_factory.mktemp("nights"), np.random.default_rng(0).permutation(1000)
    return [run_of(root / f"night-{at + 1}", passes((hard < 900 - 7 * at).tolist())) for at in range(11)]


def test_a_slide_that_passes_every_nightly_gate_fails_against_the_first(nights):
    assert api.compare(*nights[-2:], **GATE).gate.result == "met"
    trend = api.trend(nights, **GATE)
    assert trend.gate == api.compare(nights[0], nights[-1], **GATE).gate
    assert trend.gate.result == "not_met"
    assert [run.figures[0].point for run in trend.runs] == pytest.approx(np.linspace(0.9, 0.83, 11))
    assert trend.to_polars()["point"].to_list() == pytest.approx(np.linspace(-0.007, -0.07, 10))
    assert "Gate on night-11" in repr(trend) and "<table>" in trend._repr_html_()
    assert api.trend(nights[:2], **GATE).gate.result == "met"


def test_a_shell_pattern_gates_the_last_night_and_the_trend_verifies(nights, tmp_path):
    out = tmp_path / "trend"
    gate = ["--require", "no-worse", "--margin", "0.02"]
    result = envelope("trend", *sorted(nights), *gate, "-o", out, expect=3)["result"]
    assert [run["side"]["name"] for run in result["runs"]] == [each.name for each in nights]
    assert api.verify(out, inputs=nights[:-1]).level == "intact"
    assert api.verify(out, inputs=nights).level == "recomputed"
    page = api.report(out, tmp_path / "r.html").path.read_text()
    assert "correct, run by run" in page and "--input night-11" in page
    assert api.report(out, tmp_path / "r.pdf").path.stat().st_size
    edit_json(out / "trend.json", lambda each: each["gate"].update(result="met"))
    reseal(out)
    assert "comparison_mismatch" in codes(api.verify(out, inputs=nights))


@pytest.mark.parametrize("given", [["n9", "n2", "n10"], ["n10", "base", "n9"], ["n2", "n10"]])
def test_an_order_that_no_shell_made_is_kept(given):
    assert in_number_order(map(Path, given)) == list(map(Path, given))


def test_a_shell_pattern_after_a_baseline_is_sorted_too():
    assert list(map(str, in_number_order(map(Path, ["base.zip", "n1", "n10", "n9"])))) == [
        "base.zip",
        "n1",
        "n9",
        "n10",
    ]


def test_runs_of_one_name_are_told_apart_by_their_directories(tmp_path):
    paths = ["base", "monday/candidate", "tuesday/candidate"]
    runs = [run_of(tmp_path / path, passes([1] * (40 - at) + [0] * at)) for at, path in enumerate(paths)]
    trend = api.trend([*runs[:2], runs[2] / "items.jsonl"], out=tmp_path / "trend", **GATE)
    assert [run.side.name for run in trend.runs] == paths
    assert api.verify(tmp_path / "trend", inputs=runs).level == "recomputed"


def test_other_items_are_marked_and_dropped_failures_do_not_pass(tmp_path):
    rows = passes((np.random.default_rng(0).random(400) < 0.8).tolist())
    runs = [rows, passes([1, 0] * 200, first=1000), rows, [row for row in rows if row["outcome"]["correct"]]]
    trend = api.trend([run_of(tmp_path / str(at), each) for at, each in enumerate(runs)], require="better")
    assert [run.changed for run in trend.runs] == [(), ("items",), ("items",), ("items",)]
    assert not trend.runs[1].differences[0].paired
    assert trend.runs[-1].figures[0].missing == 400 - len(runs[-1])
    assert trend.gate.result == "inconclusive"


def test_a_changed_plan_and_pack_are_marked(tmp_path):
    from touchstone.api.init import init

    init(tmp_path)
    plan, runs = tmp_path / "plan.yaml", [tmp_path / name for name in "abc"]
    api.evaluate(plan, out=runs[0])
    api.evaluate(plan, out=runs[1])
    script = next(tmp_path.glob("packs/*/manifest.yaml")).with_name("run.py")
    script.write_text(script.read_text() + "\n# edited\n")
    api.evaluate(plan, out=runs[2])
    trend = api.trend(runs)
    assert [run.changed for run in trend.runs] == [(), (), ("plan", "pack")]
    assert "changed since the run before: plan, pack" in repr(trend)


def test_one_run_or_several_packs_are_refused(nights, tmp_path):
    assert "two runs" in str(refusal(api.trend, nights[0]))
    packs = run_of(tmp_path, [row | {"pack_id": pack} for pack in "ab" for row in passes([1, 0])])
    assert "--pack" in str(refusal(api.trend, [packs, nights[0]]))


def test_the_gate_prints_first_and_each_run_has_its_own_interval(nights):
    trend = api.trend([nights[0], nights[-1]], **GATE)
    shown, own = repr(trend).splitlines(), trend.runs[0].figures[0]
    assert shown[1].startswith("Gate on night-11")
    assert any(line.startswith("night-1 ") and f"{own.low:.1%} to {own.high:.1%}" in line for line in shown)
