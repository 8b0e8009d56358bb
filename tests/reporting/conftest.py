import json
import random

import pytest

import touchstone as api
from touchstone.workflows.demo import demo

AWKWARD = [
    "<script>alert(1)</script>",
    '#read("x")',
    "=1+1",
    "\x1b[2Jwiped",
    "Türkçe",
    "Yorùbá",
    "中文",
    "a|b @all",
]


def write_rows(directory, rows):
    directory.mkdir()
    (directory / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return directory


@pytest.fixture(scope="session")
def demo_bundle(tmp_path_factory):
    return demo(tmp_path_factory.mktemp("report") / "demo").path


@pytest.fixture(scope="session")
def awkward_bundle(tmp_path_factory):
    """Text that would be active in some format, missing values, and figures of extreme sizes."""
    chance = random.Random(1)
    rows = [
        {
            "item_id": f"<b>{number}</b>",
            "stratum": {"kind": AWKWARD[number % len(AWKWARD)]},
            "outcome": {"correct": None if number % 17 == 0 else chance.random() < 0.8},
            "score": {"latency": 802, "tiny": chance.random() * 1e-5, "huge": chance.random() * 1e200},
            "trace_ref": "../../../../etc/passwd",
        }
        for number in range(160)
    ]
    root = tmp_path_factory.mktemp("report")
    card = {
        "score_card_name": AWKWARD[0],
        "levels": ["<i>", "]*B"],
        "indicators": [
            {
                "id": "accuracy",
                "name": AWKWARD[1],
                "metric": {"name": "correct"},
                "assessment": [{"level": "<i>", "condition": "greater_equal_ci_lower", "threshold": 0.8}],
            }
        ],
    }
    (root / "card.yaml").write_text(json.dumps(card))
    return api.evaluate(write_rows(root / "awkward", rows), by=["kind"], score_card=root / "card.yaml").path


@pytest.fixture(scope="session")
def wide_bundle(tmp_path_factory):
    """3,000 cells."""
    chance = random.Random(2)
    rows = (
        {
            "item_id": str(n),
            "stratum": {"branch": f"branch {n % 3000}"},
            "outcome": {"correct": chance.random() < 0.8},
        }
        for n in range(15_000)
    )
    return api.evaluate(write_rows(tmp_path_factory.mktemp("report") / "wide", rows), by=["branch"]).path
