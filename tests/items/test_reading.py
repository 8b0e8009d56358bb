import hashlib
import json
from random import Random

import polars as pl
import pytest

from tests.support.rows import observed, write_rows
from touchstone.contracts import limits
from touchstone.errors import TouchstoneError
from touchstone.items import bulk_reader, codes
from touchstone.items.reader import fetch_rows, read_items

pytestmark = pytest.mark.usefixtures("either_path")
CLEAN = [{"item_id": str(n), "stratum": {"level": "3"}, "outcome": {"correct": n % 3 > 0}} for n in range(60)]


@pytest.fixture
def read(tmp_path):
    return lambda rows: read_items(write_rows(tmp_path / "items.jsonl", rows))


@pytest.fixture
def refusals(read):
    def refused(rows):
        with pytest.raises(TouchstoneError) as caught:
            read(rows)
        assert all(
            problem.path.endswith("items.jsonl") and problem.remedy for problem in caught.value.problems
        )
        return caught.value.problems

    return refused


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n \n\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace('{"item_id"', '{"note": "a\u2028b\x85c", "item_id"'),
        lambda text: text.replace('_id": "', '_id": ').replace('", "stratum', ', "stratum'),
        lambda text: text.replace('"3"', "3"),
        lambda text: text.replace("true", "1").replace("false", "0"),
        lambda text: text.replace("true", '"true"').replace("false", '"False"'),
        lambda text: text.replace("}}", '}, "score": null, "cost": {}, "error": null, "confidence": NaN}'),
    ],
)
def test_other_spellings_read_as_the_clean_file(read, respell):
    clean = read(CLEAN)
    clean.path.write_bytes(respell(clean.path.read_text()).encode())
    items = read_items(clean.path)
    assert items.frame.drop("line").equals(clean.frame.drop("line"))
    assert items.sha256 == hashlib.sha256(clean.path.read_bytes()).hexdigest()


def test_names_that_first_appear_on_the_last_row_count(read):
    items = read([*CLEAN, {"item_id": "z", "stratum": {"late": "x"}, "score": {"tiny": 1e-5, "huge": 1e200}}])
    assert (items.strata, items.scores) == (["late", "level"], ["huge", "tiny"])
    assert items.frame.select("stratum.late", "score.huge", "score.tiny").row(-1) == ("x", 1e200, 1e-5)


def test_null_nan_and_absent_are_missing(read):
    rows = [{"item_id": n, "score": {"s": float("nan"), "never": None}} for n in range(30)]
    items = read([*rows, {"item_id": "a"}, {"item_id": "b", "score": {"s": 2}}])
    assert items.frame["score.s"].to_list() == [None] * 31 + [2.0]
    assert items.frame["score.never"].count() == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"item_id": "x", "stratum": {"level": "3"}, "outcome": {"corr', "cut off"),
        (
            '{"item_id": "x", "stratum": {"level": "3"}, "outcome": {"correct": "maybe"}}',
            "outcome.correct is 'maybe'",
        ),
        ('{"item_id": "x", "outcome": {"correct": 0.5}}', "outcome.correct is '0.5'"),
        ('{"item_id": "x", "confidence": 1.7}', "confidence is '1.7'"),
        ('{"item_id": "x", "score": {"s": Infinity}}', "score.s is 'Infinity'"),
        ('{"item_id": "x", "score": {"s": 1e999}}', "score.s is '1e999'"),
        ('{"item_id": "x", "replicate": -1}', "replicate is '-1'"),
        ('{"item_id": "x", "replicate": 0.5}', "replicate is '0.5'"),
        ('{"item_id": "", "stratum": {"level": "3"}, "outcome": {"correct": true}}', "item_id is ''"),
        ('{"id": "x"}', "item_id is absent"),
        ('{"item_id": "x", "outcome": true}', "outcome is True"),
        ('{"item_id": "x", "stratum": {"level": ["3"]}}', "stratum.level is a list"),
        ('{"item_id": "x", "outcome": {"correct": true, "correct": false}}', "'outcome.correct' twice"),
        ('{"item_id": "x", "outcome": {"correct": true}, "outcome": null}', "'outcome' twice"),
        ('{"item_id": "x", "stratum": {"a": "1", "a ": "2"}}', "'stratum.a' twice"),
        ('{"item_id": "x\\ud800"}', "surrogate"),
        ('{"item_id": "x", "outcome": {"": true}}', "empty"),
        ('{"item_id": "x", "score": {"correct": 1}}', "an outcome on line 1 and a score on line 61"),
        ('[{"item_id": "x"}]', "JSON array"),
        ("7", "not a JSON object"),
        ('{"item_id": "x"}{"item_id": "y"}', "not JSON"),
        ('{"item_id": "x", "a": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_row_is_named_by_line_and_field(refusals, line, said):
    (problem,) = refusals([*CLEAN, line])
    assert problem.line == 61
    assert said in problem.message


def test_many_problems_come_at_once_and_are_capped(refusals):
    problems = refusals({"item_id": n, "confidence": 2} for n in range(500))
    assert [problem.line for problem in problems] == [*range(1, 21), None]


def test_copies_of_a_row_name_the_item_and_both_lines(refusals):
    (problem,) = refusals([*CLEAN, *[CLEAN[4]] * 49])
    assert problem.message == "Item '4' has 50 rows in replicate 0, first on lines 5 and 61."


def test_packs_share_neither_items_nor_clusters_nor_names(read):
    rows = [
        {"item_id": "a", "pack_id": "p", "cluster": "c", "outcome": {"m": True}},
        {"item_id": "a", "pack_id": "q", "cluster": "c", "score": {"m": 2}},
        {"item_id": "b", "pack_id": "q ", "cluster": "c "},
        {"item_id": "c", "pack_id": "q"},
        {"item_id": "a", "pack_id": "q", "replicate": 1},
    ]
    items = read(rows)
    assert items.frame.select("item", "cluster_code").rows() == [(0, 0), (1, 1), (2, 1), (3, 2), (1, 1)]
    second = items.of_pack("q")
    assert (second.outcomes, second.scores, second.frame["item"].to_list()) == ([], ["m"], [0, 1, 2, 0])


def test_a_row_cannot_slip_out_of_its_pack(refusals):
    (problem,) = refusals([*(row | {"pack_id": "p"} for row in CLEAN), {"item_id": "x", "error": "slow"}])
    assert (problem.line, problem.subject) == (61, "pack_id")


def test_spellings_of_a_stratum(read):
    values = ["Yorùbá", "Yoru\u0300ba\u0301", "en", "en ", "EN", "(unset)", None]
    items = read({"item_id": n, "stratum": {"language": value}} for n, value in enumerate(values))
    assert items.frame["stratum.language"].to_list() == ["Yorùbá"] * 2 + ["en"] * 2 + ["EN", "(unset)", None]
    assert "'EN', 'en'" in items.warnings[0].message
    with pytest.raises(TouchstoneError, match="Did you mean 'language'"):
        items.check_strata(["langauge"])


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_stratum_value_is_a_missing_one(read, blank):
    rows = [("a", 0, "yo"), ("a", 1, blank), ("b", 0, blank)]
    items = read({"item_id": item, "replicate": n, "stratum": {"language": value}} for item, n, value in rows)
    assert items.frame["stratum.language"].to_list() == ["yo", "yo", None]


def test_a_stratum_that_varies_within_an_item_cannot_group(read):
    items = read({"item_id": "a", "replicate": n, "stratum": {"order": n, "topic": "t"}} for n in range(2))
    assert items.strata == ["topic"]
    assert [each.code for each in items.warnings] == ["item_inconsistent"]
    with pytest.raises(TouchstoneError, match="'0' on line 1 and '1' on line 2"):
        items.check_strata(["order"], declared=["order"])


def test_a_cluster_that_varies_within_an_item_is_refused(refusals):
    (problem,) = refusals({"item_id": "a", "replicate": n, "cluster": n} for n in range(2))
    assert problem.code == "item_inconsistent"


def test_an_error_row_keeps_its_stratum_and_cost_but_observes_nothing(read):
    values = {"outcome": {"correct": True}, "score": {"s": 1}, "confidence": 1, "cost": {"tokens": 5}}
    items = read([CLEAN[0], {"item_id": "0", "replicate": 1, "error": {"status": 500}, **values}])
    kept = {"line": 2, "item_id": "0", "replicate": 1, "error": True, "stratum.level": "3", "cost.tokens": 5}
    assert observed(items)[1] == kept
    assert [(each.code, each.line) for each in items.warnings] == [("error_with_values", 2)]


def test_unknown_fields_warn_once_and_can_be_fetched(read):
    items = read(row | {"outcomes": {}, "prompt": f'say "{row["item_id"]}"'} for row in CLEAN)
    (warning,) = items.warnings
    assert "'outcomes', 'prompt'" in warning.message and "'outcome'" in warning.remedy
    fetched = fetch_rows(items.path, range(1, 62))
    assert [row["prompt"] for row in fetched.values()] == [f'say "{n}"' for n in range(60)]


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 1), ("cp1252", 61)])
def test_other_encodings_are_refused(read, encoding, line):
    path = read(CLEAN).path
    path.write_bytes((path.read_text() + '{"item_id": "é"}\n').encode(encoding))
    with pytest.raises(TouchstoneError) as caught:
        read_items(path)
    assert [(each.code, each.line) for each in caught.value.problems] == [("not_utf8", line)]


def test_limits(refusals):
    names = refusals([{"item_id": 1, "score": {f"s{n}": 1 for n in range(limits.ROW_NAMES + 1)}}])
    assert names[0].code == "too_large"
    (long,) = refusals([*CLEAN, {"item_id": "x", "text": "x" * limits.ROW_BYTES}])
    assert (long.code, long.line) == ("too_large", 61)


def test_too_many_values(refusals, monkeypatch):
    monkeypatch.setattr(limits, "ROW_VALUES", 100)
    assert [each.code for each in refusals(CLEAN)] == ["too_large"]


def test_a_long_cut_off_line_is_refused(refusals):
    (problem,) = refusals([json.dumps({"item_id": 1, "response": '{"a": 1}' * 100_000})[:-10]])
    assert "cut off" in problem.message


def test_names_are_never_taken_for_patterns(read):
    items = read({"item_id": n, "note": "\n", "score": {"*": 1, "^a.*$": 2, "ab": 3}} for n in range(9))
    assert items.frame.row(0, named=True).items() >= {("score.*", 1), ("score.^a.*$", 2), ("score.ab", 3)}


def test_rows_with_the_same_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda self: pl.zeros(len(self), pl.UInt64, eager=True))
    assert codes.dense_codes(pl.DataFrame({"id": list("abcbac")})).to_list() == [0, 1, 2, 1, 0, 2]


@pytest.mark.parametrize(
    "row",
    [
        lambda n: {"item_id": n, "outcome": {"correct": n % 2}},
        lambda n: {"item_id": n, "score": {name: 0.5 for name in "abcd" if hash((n, ord(name))) % 2}},
        lambda n: {"item_id": n, "score": {"s": [1, float("nan")][n % 2]}, "stratum": {"k": "ù"}},
        lambda n: {"item_id": n, "text": 'a "b"\n', "meta": {"a": [n, {"b": None}]}},
        lambda n: dict(Random(n).sample([("item_id", n), ("replicate", 0), ("é", 1), ("x", 2), ("y", 3)], 5)),
        lambda n: {"item_id": n, "outcome": {f"check_{at}": True for at in Random(n).sample(range(90), 3)}},
    ],
)
def test_common_shapes_stay_off_the_exact_path(read, monkeypatch, row):
    lines = []
    exact = bulk_reader.read_exactly
    monkeypatch.setattr(
        bulk_reader, "read_exactly", lambda given: lines.extend(given := list(given)) or exact(given)
    )
    assert len(read(json.dumps(row(n)) + "\r" for n in range(2000))) == 2000
    assert len(lines) < 100


@pytest.mark.parametrize(
    "twice", ['"é": true, "é": false', '"é": null, "\\u00e9": true', '"a": 1, "é": 1, "a": 1']
)
def test_a_key_given_twice_is_seen_where_keys_come_in_any_order(refusals, twice):
    rows = [{"item_id": n, "outcome": dict.fromkeys(Random(n).sample("aébc", 4), True)} for n in range(2000)]
    (problem,) = refusals([*map(json.dumps, rows), f'{{"item_id": 2000, "outcome": {{{twice}}}}}'])
    assert (problem.line, problem.message.endswith("twice.")) == (2001, True)


def test_many_rare_names_that_cannot_fit_in_memory_are_refused_before_they_are_read(tmp_path, monkeypatch):
    path = tmp_path / "items.jsonl"
    path.write_text("".join(f'{{"item_id": {n}, "score": {{"m{n % 200}": 1}}}}\n' for n in range(400)))
    assert len(read_items(path).scores) == 200
    monkeypatch.setattr("touchstone.items.memory._memory", lambda: 400 * 200 * 8)
    with pytest.raises(TouchstoneError, match="400 rows with 200 names"):
        read_items(path)
