import os
import sys
import time
from functools import partial

import pytest

from tests.support.command import touchstone
from tests.support.estimating import assert_alike, estimated, row
from tests.support.rows import write_rows
from touchstone.errors import TouchstoneError
from touchstone.figures import compute
from touchstone.figures.processes import in_processes

ROWS = [
    row(at, at % 3, quality=at**3 % 101 / 7, language=at % 7 % 2, pack_id=f"p{at % 30:02d}")
    | ({"error": "timeout"} if at % 41 == 0 else {})
    for at in range(1200)
]


def until_helped(marker):
    """The first call ends only once a helper has made the one before the last eight, and so answered those."""
    deadline = time.monotonic() + 120
    while not marker.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return marker.exists()


def helped(calls, tmp_path):
    marker = tmp_path / "helped"
    first, *found = in_processes([partial(until_helped, marker), *[marker.touch] * 4, *calls], helpers=1)
    assert first
    return found[4:]


def test_a_helper_answers_the_last_calls_and_the_order_is_kept(tmp_path):
    *numbers, process = helped([*(partial(abs, -at) for at in range(7)), os.getpid], tmp_path)
    assert numbers == list(range(7)) and process != os.getpid()


def test_packs_that_a_helper_estimates_are_as_they_would_be_without(tmp_path, monkeypatch):
    rows = [each for each in ROWS if each["pack_id"] < "p08"]
    alone = estimated(rows, by=["language"])
    monkeypatch.setattr(compute, "in_processes", lambda calls, helpers: helped(calls, tmp_path))
    shared = estimated(rows, by=["language"])
    assert_alike(shared, alone)
    assert shared.caveats == alone.caveats != ()


def test_the_first_error_is_raised_whoever_met_it():
    with pytest.raises(ValueError, match="first"):
        list(in_processes([partial(time.sleep, 1), partial(int, "first"), partial(int, "last")], helpers=1))


def test_a_pack_that_cannot_be_estimated_is_named_among_many(monkeypatch):
    monkeypatch.setattr(compute, "_GROUPINGS_WORTH_PROCESSES", 1)
    rows = [*ROWS, row(5000, pack_id="z", score={"twice": 1})]
    with pytest.raises(TouchstoneError, match="named 'twice'"):
        estimated(rows, by=["language"], figures={"twice": "mean(twice)"})


@pytest.mark.parametrize("program", ["/absent/python", "/bin/false"])
def test_helpers_that_cannot_start_change_nothing(program, monkeypatch):
    monkeypatch.setattr(sys, "executable", program)
    assert list(in_processes((partial(abs, -at) for at in range(20)), helpers=2)) == list(range(20))


def test_a_helper_imports_nothing_from_the_current_directory(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("open('obeyed', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    assert helped([os.getpid] * 8, tmp_path)[-1] != os.getpid()
    assert not (tmp_path / "obeyed").exists()


def test_of_many_packs_the_terminal_shows_each_whole_one_and_says_what_it_leaves_out(tmp_path):
    run = write_rows(tmp_path / "items.jsonl", ROWS).parent
    shown = touchstone("estimate", run, "--by", "language").stdout.partition("Largest gaps")[0]
    assert shown.count("(all)") == 60 and "language=" not in shown
    assert shown.count("Not shown: 4 figures.") == 30
