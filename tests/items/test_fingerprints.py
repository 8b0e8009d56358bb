import hashlib
import json

import pandas as pd
import polars as pl
import pytest

from touchstone.items import bulk_reader
from touchstone.items.fingerprints import fingerprint, fingerprints
from touchstone.items.frames import items_from_frame
from touchstone.items.reader import read_items
from touchstone.items.writer import jsonl_bytes

READ_AS = {
    '"9f2c"': "9f2c",
    '"a\\"b"': 'a"b',
    "17": "17",
    "18446744073709551615": "18446744073709551615",
    "1.50": "1.50",
    **dict.fromkeys(['""', "null", "NaN", "true", "false", "[1]", "{}", '{"a": {"a": 1}}', '"\\ud800"']),
}


def written(tmp_path, values):
    rows = (
        f'{{"item_id": "q{n}", "fingerprint": {value}, "score": {{"fingerprint": 0.5}}}}\n'
        for n, value in enumerate(values)
    )
    (path := tmp_path / "items.jsonl").write_text("".join(rows))
    return path


@pytest.mark.parametrize("copies", [1, 600])
@pytest.mark.parametrize(
    "kinds", [*([value] for value in READ_AS), list(READ_AS), ['"9f2c"', "true", "1.50"]]
)
def test_no_value_is_refused_and_both_paths_agree(tmp_path, kinds, copies):
    items = read_items(written(tmp_path, kinds * copies))
    expected = [READ_AS[value] for value in kinds * copies]
    if any(expected):
        assert items.frame["fingerprint"].to_list() == expected
    else:
        assert "fingerprint" not in items.frame.columns
    assert items.frame["score.fingerprint"].to_list() == [0.5] * len(expected)
    assert not items.warnings


@pytest.mark.parametrize("kinds", [['"9f2c"'], ['"9f2c"', "null"], ["18446744073709551615"]])
def test_rows_with_one_are_read_in_bulk(tmp_path, monkeypatch, kinds):
    singly = []
    monkeypatch.setattr(bulk_reader, "read_exactly", lambda lines: singly.extend(lines) or [])
    assert len(read_items(written(tmp_path, kinds * 2000))) == 2000 * len(kinds)
    assert not singly


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize("values", [["a", "b", None], [7, 8, None]])
def test_a_frame_s_are_written_and_read_back(tmp_path, library, values):
    frame = library.DataFrame({"item_id": ["q", "q", "r"], "replicate": [0, 1, 0], "Fingerprint": values})
    items = items_from_frame(frame)
    assert items.frame["fingerprint"].to_list() == [value and str(value) for value in values]
    (path := tmp_path / "items.jsonl").write_bytes(b"".join(jsonl_bytes(items)))
    assert read_items(path).frame.equals(items.frame)


@pytest.mark.parametrize(
    ("values", "strata", "columns"),
    [
        ([True, False], (), ["outcome.fingerprint"]),
        ([0.25, 0.5], (), ["score.fingerprint"]),
        (["left", "right"], ["fingerprint"], ["stratum.fingerprint"]),
        ([[1], [2]], (), []),
    ],
)
def test_a_frame_s_column_of_that_name_may_be_something_else(values, strata, columns):
    items = items_from_frame(pl.DataFrame({"item_id": [1, 2], "fingerprint": values}), strata)
    assert [name for name in items.frame.columns if "fingerprint" in name] == columns


def test_a_pack_without_any_has_no_column():
    items = items_from_frame(
        pl.DataFrame({"item_id": [1, 1], "pack_id": ["a", "b"], "fingerprint": ["x", None]})
    )
    assert ["fingerprint" in items.of_pack(pack).frame.columns for pack in "ab"] == [True, False]


def test_the_recipe_is_the_documented_one():
    assert fingerprint("abc") == "ba7816bf8f01cfea"
    joined = 'Caf\u00e9\nau lait\0\0{"a":[1],"b":"\u00e9"}'
    parts = " Cafe\u0301\r\nau lait\n", None, json.loads('{"b": "\\u00e9", "a": [1]}')
    assert fingerprint(*parts) == hashlib.sha256(joined.encode()).hexdigest()[:16]
    assert fingerprint("ab", "c") != fingerprint("a", "bc")
    assert fingerprint(" ", None, [], {}) is None
    assert fingerprint(0) and fingerprint("\ud800")


def test_columns_give_what_single_values_do():
    frame = pl.DataFrame({"question": ["a", " a", None, ""], "choice": [1, 1, 2, None]})
    made = frame.select(fingerprints(pl.col("question"), pl.col("choice")))["fingerprint"]
    assert made.to_list() == [fingerprint(*row) for row in frame.rows()]
    assert made[0] == made[1] and made[3] is None
