"""A run that release 0.1.0 left unfinished. Its files are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from touchstone.api.evaluate import evaluate
from touchstone.api.run import run_lock


@pytest.fixture
def stored(tmp_path, work):
    (tmp_path / "mended").touch()
    return shutil.copytree(Path(__file__).with_name("stored") / "0.1.0", tmp_path / "project")


def test_it_is_resumed_from_its_plan_under_its_own_rule(stored):
    done = evaluate(stored / "plan.yaml", stored / "run", resume=True, uncontained=True)
    assert (done.verification.level, done.run.reused) == ("recomputed", 1)
    assert (done.estimates.estimates[0].point, done.estimates.costs[0].total) == (1, 10)
    assert any("The figures leave out 1 earlier attempt" in each.message for each in done.caveats)


def test_its_lock_is_run_again_under_the_new_rule(stored):
    run_lock(stored / "run", stored / "again", uncontained=True)
    first = (stored / "again/ledger/RUNLOG.jsonl").read_text().splitlines()[0]
    assert json.loads(first)["ledger_format"] == 2
