"""Random files, sound and damaged: the reader agrees with an obvious one, or both refuse."""

import json
import os
import random

import polars as pl
import pytest

from tests.support.rows import observed, slow_read, write_rows
from touchstone.errors import TouchstoneError
from touchstone.items import blocks, bulk_reader
from touchstone.items.layout import Fixed, for_ascii, shape_of
from touchstone.items.reader import read_items

FILES = int(os.environ.get("TOUCHSTONE_RANDOM_FILES", "60"))
NAN = float("nan")
LABELS = [
    ["en", "yo"],
    ["Yorùbá", "Yoru\u0300ba\u0301", "en "],
    [1, 2],
    [0.5, 1.0, 10**20],
    [True, "x", None],
]
LABELS += [['a"b', "c\\", ": NaN", "😀", "", "\u2028"]]
FLAGS = [[True, False], [0, 1], [0.0, 1.0, NAN], ["true", "False"], [True, 0, None, "1", 1.0]]
NUMBERS = [[1, 2, 3], [0.1, 1e-5, 1e200, 1 / 3, -2.5e-300], [1, 0.5, None, NAN], ["0.5", 2, True, 0.1 + 0.2]]
NUMBERS += [[2**53 + 1, 2**63 + 1025, 5e-324, 1.7976931348623157e308]]
EXTRAS = [
    ["plain"],
    ['say "outcome": {"a": true}', "\n"],
    [{"item_id": "x", "deep": [[{"a": NAN}], 1]}, None, 3],
]
DAMAGE = [
    *'"{}[]:,\\ \t\r\x00\x1f-+.0e',
    "NaN",
    "Infinity",
    "null",
    "1e999",
    "\\ud800",
    "\\u0061",
    "\ufeff",
    "",
]
DAMAGE += ['"a":true,', '"x":1,', '"item_id":"z",', '"outcome":{},', '"new":null,']


def random_lines(rng):
    pools = {
        "stratum": {key: rng.choice(LABELS) for key in ("lang", "é.(x)")},
        "outcome": {key: rng.choice(FLAGS) for key in ("a", "b")},
        "score": {key: rng.choice(NUMBERS) for key in ("x", "lang")},
        "cost": {"x": rng.choice(NUMBERS)},
    }
    if rng.random() < 0.5:
        pools = {
            "stratum": {"lang": LABELS[0]},
            "outcome": {"a": rng.choice(FLAGS[:3])},
            "score": {"x": NUMBERS[2]},
        }
    scalars = {"confidence": [0, 0.25, 1], "pack_id": ["p", "q"], "error": [None, None, "", "slow"]}
    scalars = {name: pool for name, pool in scalars.items() if rng.random() < 0.4}
    scalars |= {"extra": rng.choice(EXTRAS)} if rng.random() < 0.4 else {}
    absent, shuffled, name = rng.choice([0, 0, 0.2]), rng.random() < 0.4, rng.choice([int, "i{}".format])
    style = {
        "separators": rng.choice([(",", ":"), (", ", ": "), (" , ", " : ")]),
        "ensure_ascii": rng.random() < 0.5,
    }
    repeats, end = rng.choice([1, 1, 2]), rng.choice(["", "", "\r"])

    def drawn(pool):
        if isinstance(pool, list):
            return rng.choice(pool)
        keys = rng.sample(list(pool), len(pool)) if shuffled else pool
        return {key: drawn(pool[key]) for key in keys if rng.random() >= absent or key == "pack_id"}

    for at in range(40):
        row = [("item_id", name(at // repeats)), ("replicate", at % repeats), *drawn(pools | scalars).items()]
        yield json.dumps(dict(rng.sample(row, len(row)) if shuffled else row), **style) + end


def damaged(line, rng):
    marks = [at + 1 for at, character in enumerate(line) if character in '{}[],:"']
    at = rng.choice(marks) - rng.randrange(2) if rng.random() < 0.8 else rng.randrange(len(line))
    return line[:at] + rng.choice(DAMAGE) + line[at + rng.choice([0, 0, 1]) :]


def assert_same_reading(path):
    try:
        expected = slow_read(path)
    except ValueError:
        with pytest.raises(TouchstoneError):
            read_items(path)
    else:
        assert observed(read_items(path)) == expected


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("seed", range(FILES // 15))
def test_rows_that_differ_only_in_their_escaped_text(seed, place, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(bulk_reader, "WORTH_A_LAYOUT", 1)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", rng.choice([3000, 10**6]))

    def text(*more):
        return "x".join(rng.choices(["", "\\", "\\\\", "\n", "\0", "/", "é", "😀", "\\u0061", *more], k=3))

    def line(at):
        row = [("item_id", f"{at}{text()}"), ("stratum", {"é": text()}), ("score", {"x": at})]
        row.insert(place, ("reply", text('"', '\\"', '", "score": {"x": -1}') + rng.choice('"\\.')))
        return json.dumps(dict(row))

    lines = list(map(line, range(40)))
    assert isinstance(bulk_reader._learn(pl.Series(lines)), Fixed)
    path = write_rows(tmp_path / "items.jsonl", lines)
    assert observed(read_items(path)) == slow_read(path)
    for at in rng.sample(range(len(lines)), 4):
        assert_same_reading(write_rows(path, [*lines[:at], damaged(lines[at], rng), *lines[at + 1 :]]))


@pytest.mark.parametrize("seed", range(FILES))
def test_random_file(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(bulk_reader, "WORTH_A_LAYOUT", 1 if seed % 6 else 10**9)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", rng.choice([3000, 10**6]))
    lines = list(random_lines(rng))
    path = write_rows(tmp_path / "items.jsonl", lines)
    assert observed(read_items(path)) == slow_read(path)
    for _ in range(4):
        at = rng.randrange(len(lines))
        assert_same_reading(write_rows(path, [*lines[:at], damaged(lines[at], rng), *lines[at + 1 :]]))


def test_the_pattern_for_ascii_takes_the_same_ascii_lines():
    sample = '{"item_id": "a", "reply": "b"}'
    layout = Fixed.of(sample, shape_of(sample))
    lines = pl.Series([sample.replace(f'"{text}"', f'"{chr(code)}"') for text in "ab" for code in range(128)])
    taken = for_ascii(layout).matches(lines)
    assert for_ascii(layout) != layout
    assert taken.equals(layout.matches(lines)) and taken.sum() == 2 * (128 - 32 - len('"\\'))
