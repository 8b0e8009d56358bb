"""Rows that were read before sealing serve for verifying, but only if they are the sealed bytes."""

import shutil
from pathlib import Path

import pytest

from touchstone.errors import TouchstoneError
from touchstone.items.reader import read_items
from touchstone.workflows.verify import opened

RUN = Path(__file__).with_name("fixtures") / "format-1/run"


def shortened(tmp_path):
    rows = shutil.copytree(RUN, tmp_path / "run") / "items.jsonl"
    rows.write_bytes(rows.read_bytes().partition(b"\n")[2])
    return rows


def test_the_sealed_rows_are_not_parsed_again():
    rows = read_items(RUN / "items.jsonl", keep_written=True)
    with opened(RUN, rows=rows) as contents:
        assert contents.verification.level == "recomputed"
        assert contents.items.frame is rows.frame


def test_other_rows_are_ignored(tmp_path):
    other = read_items(shortened(tmp_path), keep_written=True)
    with opened(RUN, rows=other) as contents:
        assert len(contents.items) == len(other) + 1


def test_sound_rows_do_not_hide_a_file_that_changed_since(tmp_path):
    rows = read_items(RUN / "items.jsonl", keep_written=True)
    with pytest.raises(TouchstoneError, match="has changed"), opened(shortened(tmp_path).parent, rows=rows):
        pass
