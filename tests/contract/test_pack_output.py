"""What counts as a pack's result, and what does not."""

import json
import subprocess
import sys

import pytest

import touchstone as api
from tests.support.command import ROOT
from tests.support.estimating import cell


def test_a_system_that_fails_every_item_gives_a_completed_run(project):
    project.freeze("rows(40, outcome={'correct': False})")
    assert project.run().complete
    found = cell(api.estimate(project.out))
    assert (found.k, found.n) == (0, 40)


@pytest.mark.parametrize(
    "script",
    [
        "print(json.dumps({'item_id': 'q', 'outcome': {'correct': True}}))",
        "Path('result.json').write_text(json.dumps({'correct': 0.99}))",
    ],
    ids=["rows on stdout", "an average in place of rows"],
)
def test_nothing_stands_in_for_the_file_of_rows(project, script):
    project.freeze(script)
    assert not project.run().complete
    assert "wrote no items.jsonl" in project.ledger("unit_failed")[0]["error"]


def test_an_average_beside_the_rows_changes_no_figure(project):
    project.freeze(
        "rows(outcome={'correct': False}); Path('result.json').write_text(json.dumps({'correct': 0.99}))"
    )
    project.run()
    assert [(each.point, each.summary_only) for each in api.estimate(project.out).estimates] == [(0, False)]


def test_the_example_pack_runs_by_hand_on_the_standard_library_alone(tmp_path):
    systems = json.dumps({"system_under_test": {"type": "llm_api"}})
    arguments = ["--systems-params", systems, "--test-params", '{"max_items": 7}', "--output-dir", tmp_path]
    subprocess.run([sys.executable, "-I", "-S", ROOT / "packs/example_pack/run.py", *arguments], check=True)
    assert cell(api.estimate(tmp_path)).n == 7
