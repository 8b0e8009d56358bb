"""What the viewer's page holds. test_view_in_browser.py drives it."""

import json
import re

import pytest

import touchstone as api
from tests.support.bundles import refusal
from tests.support.comparing import directories, passes
from tests.support.logs import inspect_log, sample, write
from tests.support.rows import write_rows
from touchstone.api.import_results import import_results
from touchstone.contracts import limits
from touchstone.present.conversation import conversation


def held(viewed):
    """Each column's values by its side and name, and the traces."""
    rows, traces = map(json.loads, re.findall(r'-data">(.*?)</script>', viewed.path.read_text(), re.DOTALL))
    columns = {
        (each["side"], each["name"]): [each["levels"][code] for code in each["values"]]
        if "levels" in each
        else each["values"]
        for each in rows["columns"]
    }
    return columns, traces


def test_two_runs_flip_as_compare_counts_them(tmp_path):
    base, candidate = directories(
        tmp_path, passes([1, 1, 0, 0, None, 1]), passes([0, 1, 1, 1, 0], first=1)[::-1]
    )
    columns, _ = held(api.view(base, candidate))
    assert columns[None, "correct flip"] == ["unpaired", "fell", "rose", "rose", "unpaired", "fell"]
    assert columns[1, "status"] == ["no row", *["answered"] * 5]
    (flips,) = api.compare(base, candidate).flips
    by_item = dict(zip(columns[None, "item"], columns[None, "correct flip"], strict=True))
    assert tuple(item for item, flip in by_item.items() if flip == "fell") == flips.fell.ids


def test_one_run_shows_every_pack_its_unsteady_items_and_what_is_absent(tmp_path):
    rows = [*passes([1, 1, 0], pack_id="a"), *passes([1, 0], pack_id="a", replicate=1)]
    rows.append({"item_id": "x", "pack_id": "b", "error": "timed out", "stratum": {"a line": "y"}})
    run = write_rows(tmp_path / "run/items.jsonl", rows).parent
    viewed = api.view(run)
    columns, _ = held(viewed)
    assert columns[None, "correct flip"][:3] == ["steady", "varies", "steady"]
    assert (columns[None, "pack"][-1], columns[0, "error"][-1], columns[None, "a line"][-1]) == (
        "b",
        "timed out",
        "y",
    )
    assert viewed.left_out == ["Expected of a, but absent and so not listed: 1 row."]
    assert api.view(run, base_pack="a", candidate_pack="b").rows == 6
    assert "Choose from" in str(refusal(api.view, run, pack="zzz"))
    assert "inside" in str(refusal(api.view, run, out=run / "items.html"))


def test_a_classifier_s_mistakes_can_be_picked_out(tmp_path):
    (tmp_path / "t.csv").write_text("id,y,p\n1,1,1\n2,1,0\n3,0,0\n")
    import_results([tmp_path / "t.csv"], tmp_path / "run", truth="y", predicted="p")
    assert held(api.view(tmp_path / "run"))[0][0, "correct"] == ["true", "false", "true"]


def test_a_full_page_keeps_the_traces_of_failures_and_says_what_it_left_out(tmp_path, monkeypatch):
    log = write(tmp_path / "log.json", inspect_log([sample(n, "I" if n > 17 else "C") for n in range(1, 21)]))
    import_results([log], tmp_path / "run", traces=True)
    monkeypatch.setattr(limits, "VIEW_TRACES_BYTES", 170)
    viewed = api.view(tmp_path / "run")
    columns, (traces,) = held(viewed)
    assert [item for item, trace in zip(columns[None, "item"], traces, strict=True) if trace != 1] == [
        "18",
        "19",
        "20",
    ]
    assert "17 traces" in viewed.left_out[0] and viewed.left_out[0] in viewed.path.read_text()


def test_a_trace_outside_the_run_is_not_read(awkward_bundle, tmp_path):
    viewed = api.view(awkward_bundle, out=tmp_path / "items.html")
    assert (viewed.traces, viewed.left_out) == (0, ["Named by a row, but not in the run: 160 traces."])


COMPLETION = {"choices": [{"message": {"content": "Oslo"}}]}
TURNS = [
    {"role": "system", "content": "Be brief"},
    {"role": "user", "content": [{"type": "text", "text": "Where?"}]},
]


@pytest.mark.parametrize(
    ("trace", "shown"),
    [
        ({"prompt": "Where?", "response": ["Oslo"], "target": 0}, ["Where?", "Oslo", "0"]),
        ({"messages": TURNS, "explanations": {"match": "Near"}}, ["Be brief", "Where?", "Near"]),
        (TURNS, ["Be brief", "Where?"]),
        (
            {"judge": {"response": COMPLETION}},
            ["Oslo", json.dumps({"judge": {"response": COMPLETION}}, indent=1)],
        ),
        ({"steps": 3}, ['{\n "steps": 3\n}']),
    ],
)
def test_a_trace_becomes_a_conversation_and_loses_nothing(trace, shown):
    assert [turn.text for turn in conversation(json.dumps(trace).encode())] == shown


@pytest.mark.parametrize("content", [b"plain \xff text", b"[" * 100_000])
def test_any_other_trace_is_text(content):
    assert [turn.text for turn in conversation(content)] == [content.decode(errors="replace")]
