from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import touchstone
from tests.support.rows import observed, write_rows
from touchstone.errors import TouchstoneError
from touchstone.items.frames import items_from_frame
from touchstone.items.reader import read_items
from touchstone.items.writer import jsonl_bytes

ROWS = [
    {
        "item_id": 1,
        "cluster": 7,
        "stratum": {"language": "en "},
        "outcome": {"ok": True},
        "score": {"f1": 0.1},
    },
    {
        "item_id": 2,
        "cluster": None,
        "stratum": {"language": "yo"},
        "outcome": {"ok": False},
        "score": {"f1": None},
    },
    {
        "item_id": 3,
        "cluster": 7,
        "stratum": {"language": None},
        "outcome": {"ok": None},
        "score": {"f1": 1e200},
    },
]
PLAIN = {
    "item_id": [1, 2, 3],
    "cluster": [7, None, 7],
    "language": ["en ", "yo", None],
    "ok": [True, False, None],
    "f1": [0.1, float("nan"), 1e200],
}


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(ROWS),
        pl.DataFrame(PLAIN).lazy(),
        pl.DataFrame(PLAIN).cast({"language": pl.Categorical, "ok": pl.Int8}).rename({"ok": "outcome.ok"}),
        pd.DataFrame(ROWS),
        pd.json_normalize(ROWS),
        pd.DataFrame(PLAIN).set_index("item_id"),
        pd.DataFrame(PLAIN).astype({"language": "category", "ok": "boolean", "cluster": "Int64"}),
        pd.DataFrame(PLAIN | {"ok": [np.True_, np.False_, np.nan]}),
        pd.DataFrame(PLAIN | {"ok": [1, 0, None]}),
        pd.DataFrame(PLAIN | {"ok": [True, 0, None]}),
        pd.DataFrame(PLAIN).astype({"f1": "Float64", "language": "string", "ok": "Float32"}),
        pd.DataFrame(PLAIN).astype({"ok": "category", "cluster": "category", "item_id": "category"}),
        pd.DataFrame(PLAIN).rename(columns={"item_id": "Item ID", "cluster": "Cluster"}),
        pd.DataFrame(PLAIN).set_index(["language", "item_id"]),
        pd.DataFrame({name.partition(".")[::2]: each for name, each in pd.json_normalize(ROWS).items()}),
        pd.DataFrame(PLAIN | {"f1": [Decimal("0.1"), None, Decimal("1e200")]}),
        pd.DataFrame(PLAIN | {"at": np.datetime64("2020-01-01", "s"), "big": 10**60}),
        pl.DataFrame(PLAIN | {"ok": ["True", "FALSE", ""], "language": ["en ", "yo", ""]}),
    ],
)
def test_a_frame_reads_as_the_file(frame, tmp_path):
    expected = read_items(write_rows(tmp_path / "items.jsonl", ROWS))
    assert items_from_frame(frame).frame.equals(expected.frame)


def test_whole_numbers_are_not_guessed_at():
    items = items_from_frame(pl.DataFrame({"item_id": ["a"], "correct": [1], "score": [0.5]}))
    assert (items.outcomes, items.scores) == ([], ["score"])
    assert "outcome.correct" in str(items.warnings[0])


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (pl.DataFrame({"ok": [True]}), "no item_id"),
        (pl.DataFrame({"item_id": [1, 2], "confidence": [0.5, 1.7]}), "Row 2: confidence is 1.7"),
        (pl.DataFrame({"item_id": [1, 1]}), "has 2 rows"),
        (pl.DataFrame({"item_id": [1], "f1": [float("inf")]}), "score.f1 is inf"),
        (pl.DataFrame({"item_id": [1], "ok": [True], "outcome.ok": [False]}), "Two columns"),
        (pl.DataFrame({"item_id": [1], "score.s": [[1]]}), "score.s is of type List"),
        (pd.DataFrame({"item_id": [1, 2], "outcome.ok": [True, "maybe"]}), "Row 2: outcome.ok is 'maybe'"),
        (pd.DataFrame({"item_id": [1], "outcome": [[True]]}), "outcome is of type"),
        (pd.DataFrame({"item_id": [1], "score": [np.ones(2)]}), "score is of type"),
        (
            pd.DataFrame({"item_id": [1, 2, 3], "ok": [True, False, "timeout"]}),
            "Row 3: outcome.ok is 'timeout'",
        ),
        ([{"item_id": 1}], "from a list"),
    ],
)
def test_a_bad_frame_is_refused(frame, said):
    with pytest.raises(TouchstoneError, match=said):
        items_from_frame(frame)


def test_written_rows_read_back_the_same(tmp_path):
    extra = {"error": [None, None, "slow"], "cost.a.b": [1, 2, 3], "pack_id": ["p", "p", 'q"']}
    items = items_from_frame(pl.DataFrame(PLAIN | extra))
    (tmp_path / "items.jsonl").write_bytes(b"".join(jsonl_bytes(items)))
    assert observed(read_items(tmp_path / "items.jsonl")) == observed(items)


@pytest.mark.parametrize(
    "column",
    [{"f1": ["0.5", "N/A", "0.25"]}, {"cluster_id": list("aab")}, {"error_text": ["slow", None, None]}],
)
def test_text_that_is_probably_no_stratum_is_left_out_and_named(column):
    items = items_from_frame(pl.DataFrame({"item_id": [1, 2, 3]} | column))
    assert items.strata == [] and repr(*column) in items.warnings[0].message


@pytest.mark.parametrize(
    ("groups", "values"),
    [
        ([1, 1, 2, 2], ["1", "2"]),
        ([0, 1, 1, None], ["0", "1", None]),
        ([True, True, False, False], ["false", "true"]),
        ([date(2020, 1, 2)] * 4, ["2020-01-02"]),
        (pd.cut([20, 30, 50, 60], [0, 40, 80]), ["(0, 40]", "(40, 80]"]),
    ],
)
def test_a_column_that_is_grouped_by_is_a_stratum_whatever_its_type(groups, values):
    frame = pd.DataFrame({"item_id": range(4), "correct": True, "group": groups})
    estimates, comparison = (
        touchstone.estimate(frame, by="group"),
        touchstone.compare(frame, frame, by="group"),
    )
    for cells in (estimates.estimates, comparison.differences):
        assert [each.stratum["group"] for each in cells[1:]] == values


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pd.json_normalize])
def test_an_error_may_be_an_object(make):
    rows = [{"item_id": 1, "ok": True, "error": {"code": 500, "text": "down"}}, {"item_id": 2, "ok": True}]
    assert items_from_frame(make(rows)).frame["error"].to_list() == [True, False]


def test_a_name_is_never_taken_for_a_pattern():
    assert items_from_frame(pd.DataFrame({"item_id": [1], "^a.*$": 0.5, "*": 0.5})).scores == ["*", "^a.*$"]


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_single_precision_does_not_take_a_confident_mistake_out_of_the_count(dtype):
    frame = pd.DataFrame({"item_id": [1], "correct": False, "confidence": 0.9}).astype({"confidence": dtype})
    assert touchstone.estimate(frame, calibrate="correct").estimates[1].point == 1
