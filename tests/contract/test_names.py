"""A stratum's value is printed as written, tells its cell from every other, and does nothing."""

import csv

import pytest

from tests.support.command import touchstone
from tests.support.grading import write_rows

WORDS = ["Türkçe", "Yorùbá", "中文"]


def printed(directory, strata):
    """The terminal's text and the spreadsheet's cells, for one item in each stratum."""
    items = [{"item_id": n, "stratum": each, "outcome": {"correct": True}} for n, each in enumerate(strata)]
    keys = [option for key in strata[0] for option in ("--by", key)]
    run = write_rows(directory, items)
    terminal = touchstone("estimate", run, "--csv", *keys, env={"PYTHONUTF8": "1"}).stdout
    with (directory / "estimates.csv").open(encoding="utf-8-sig", newline="") as stream:
        return terminal, [row["cell"] for row in csv.DictReader(stream) if row["figure"] == "rate"]


def test_any_script_is_shown_as_written_and_an_escape_is_shown_as_text(tmp_path):
    terminal, cells = printed(tmp_path, [{"a": value} for value in (*WORDS, "\x1b]0;title\x07")])
    for output in (terminal, " ".join(cells)):
        assert [word for word in (*WORDS, "]0;title") if word not in output] == []
        assert not {"\x1b", "\x07"} & set(output)


@pytest.mark.parametrize(
    ("strata", "count"),
    [([{"a": "x", "b": "y"}, {"a": "x, b=y", "b": "y"}], 6), ([{"a": "(unset)"}, {}], 3)],
    ids=["x, b=y", "(unset)"],
)
def test_a_value_that_reads_like_another_cell_is_told_from_it(tmp_path, strata, count):
    terminal, cells = printed(tmp_path, strata)
    assert len(set(cells)) == len(cells) == count
    assert [label for label in cells if label not in terminal] == []
