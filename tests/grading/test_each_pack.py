"""One card for every system of a run."""

import json
import random

import pytest

import touchstone as api
from tests.support.grading import AT_LEAST, card, indicator, rows, rules
from tests.support.rows import write_rows


@pytest.fixture
def run(tmp_path):
    ids = random.Random(0).sample(range(300), 300)
    systems = {"good": 290, "fair": 245, "poor": 150}
    found = [
        row | {"pack_id": name, "item_id": item}
        for name, passes in systems.items()
        for row, item in zip(rows(passes, 300), ids, strict=True)
    ]
    return write_rows(tmp_path / "run/items.jsonl", found).parent


def graded(run, *indicators, **options):
    content = card(*indicators)
    (path := run.with_name("card.yaml")).write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    return api.evaluate(run, score_card=path, **options)


def levels(done):
    return {each.id: each.level for each in done.scorecard.indicators}


def test_every_pack_gets_a_verdict_and_the_gate_needs_them_all(run):
    done = graded(run, indicator(each_pack=True), require="B")
    assert levels(done) == {"it.fair": "B", "it.good": "A", "it.poor": None}
    assert done.scorecard.gate.result == "not_met"
    assert api.verify(done.path).ok


def test_each_pack_can_be_held_against_one_of_them(run):
    change = {"name": "correct", "source": "paired_difference", "base_pack_id": "fair"}
    ratio = {
        "expression": "own / best",
        "values": {"own": {"name": "correct"}, "best": {"name": "correct", "pack_id": "good"}},
    }
    done = graded(
        run,
        indicator(change, rules(AT_LEAST, 0.0), each_pack=True),
        indicator(ratio, rules("greater_equal", 0.8), id="share", each_pack=True),
    )
    assert levels(done) == {
        "it.good": "A",
        "it.poor": None,
        "share.fair": "A",
        "share.good": "A",
        "share.poor": None,
    }


def test_each_pack_with_one_named_pack_is_refused(run):
    with pytest.raises(api.TouchstoneError, match="each pack in turn"):
        graded(run, indicator({"name": "correct", "pack_id": "good"}, each_pack=True))
