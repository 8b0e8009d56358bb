import json
import random

import pytest

from tests.support.rows import unit, write_rows
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.items.merge import check_unit, merged_bytes

pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture
def merge(tmp_path):
    def merged(*units):
        files = [(each, write_rows(tmp_path / each.run_id, rows)) for each, rows in units]
        for each, path in files:
            check_unit(path, each)
        return b"".join(merged_bytes(files)).decode()

    return merged


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ('{"item_id": "é", "x": 1.50e0}', '{"pack_id":"qa","replicate":1,"item_id": "é", "x": 1.50e0}'),
        ('\ufeff { "item_id":1 } \r\n\n', '{"pack_id":"qa","replicate":1, "item_id":1 }'),
        (
            '{"item_id": 1, "replicate": 0, "pack_id": "other"}',
            '{"item_id": 1, "replicate": 1, "pack_id": "qa"}',
        ),
        (
            '{"replicate" : "7", "item_id": 1, "pack_id": null}',
            '{"replicate" : 1, "item_id": 1, "pack_id": "qa"}',
        ),
        ('{"pack_id": {"a": ["}"]}, "item_id": 1}', '{"replicate":1,"pack_id": "qa", "item_id": 1}'),
        ('{"item_id": 1, "pack\\u005fid": "other"}', '{"replicate":1,"item_id": 1, "pack\\u005fid": "qa"}'),
        ('{"item_id": "pack_id", "x": NaN}', '{"pack_id":"qa","replicate":1,"item_id": "pack_id", "x": NaN}'),
        (
            '{"m": {"replicate": 5, "pack_id": "x"}, "item_id": 1, "replicate": 5}',
            '{"pack_id":"qa","m": {"replicate": 5, "pack_id": "x"}, "item_id": 1, "replicate": 1}',
        ),
    ],
)
def test_the_stored_bytes(merge, written, stored):
    assert merge((unit(replicate=1), [written])) == stored + "\n"


def numbers(text):
    return [json.loads(line)["replicate"] for line in text.splitlines()]


def test_own_repeats_are_kept_apart_and_never_collide(merge):
    def repeats(*own):
        return [{"item_id": "a", "replicate": number} for number in own]

    text = merge(
        (unit(), repeats(3, 1, 2)), (unit(replicate=2), repeats(0, 9)), (unit("other", 1), repeats(4))
    )
    assert numbers(text) == [2, 0, 1, 6, 7, 1]


@pytest.mark.parametrize("ten", ["10", '"10"', "1e1", "10.0", '10, "x": NaN'])
def test_own_repeats_are_ranked_by_number_however_they_are_spelled(merge, ten):
    rows = [f'{{"item_id": 1, "replicate": {ten}}}', {"item_id": 1, "replicate": 9}, "", {"item_id": 1}]
    assert numbers(merge((unit(replicate=1), rows))) == [5, 4, 3]


def test_a_row_without_the_number_that_others_pass_on_is_no_further_repeat(merge):
    assert numbers(merge((unit(replicate=2), [{"item_id": 1, "replicate": 2}, {"item_id": 2}]))) == [2, 2]


def test_shards_share_their_replicate(merge):
    shards = [(unit(replicate=1, shard=n, shards=2), [{"item_id": n}]) for n in range(2)]
    assert numbers(merge(*shards)) == [1, 1]


@pytest.mark.parametrize("seed", range(10))
def test_merging_changes_two_fields_and_nothing_else(merge, seed):
    rng = random.Random(seed)
    decoys = ["replicate", '"pack_id": 1', {"replicate": 0, "pack_id": [{}]}, "}\n{", 0, "\ufeff"]
    rows = []
    for n in range(80):
        row = {
            "item_id": n // 2,
            "x": rng.choice(decoys),
            "replicate": n % 2 * 10,
            "pack_id": rng.choice(decoys),
        }
        rows.append(dict(rng.sample([*row.items()][: rng.choice([3, 4])], 3) + [*row.items()][:3]))
    lines = (json.dumps(row, ensure_ascii=seed % 2) + "\n" * rng.randrange(2) for row in rows)
    merged = [json.loads(line) for line in merge((unit(replicate=1), lines)).split("\n")[:-1]]
    assert merged == [row | {"pack_id": "qa", "replicate": 2 + n % 2} for n, row in enumerate(rows)]


def test_a_checked_unit(tmp_path):
    rows = [{"item_id": n, "trace_ref": f"t/{n % 2}", "stratum": {"language": "en "}} for n in range(3)]
    checked = check_unit(write_rows(tmp_path / "f", rows), unit(strata={"language": ("en",), "topic": None}))
    assert (checked.trace_refs.to_list(), checked.items.packs) == (["t/0", "t/1", "t/0"], ["qa"])


@pytest.mark.parametrize(
    ("rows", "code", "line"),
    [
        (["", " "], "no_rows", None),
        ([{"item_id": 1, "pack_id": "a"}, {"item_id": 1, "pack_id": "b"}], "row_duplicate", 2),
        ([{"item_id": 1, "score": {"s": 5}}, {"item_id": 2, "score": {"s": 5.5}}], "value_out_of_range", 2),
        ([{"item_id": 1, "stratum": {"language": "EN"}}], "stratum_out_of_scope", 1),
    ],
)
def test_a_unit_that_fails(tmp_path, rows, code, line):
    declared = unit(
        strata={"language": ("en",)}, narrowed=("language",), metrics={"s": MetricDeclaration(range=(1, 5))}
    )
    with pytest.raises(TouchstoneError) as caught:
        check_unit(write_rows(tmp_path / "f", rows), declared)
    assert [(each.code, each.line) for each in caught.value.problems] == [(code, line)]
