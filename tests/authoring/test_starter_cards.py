"""Each starter card, used exactly as its own comments say."""

import json
import random
import re
import shlex

import pytest

import touchstone
from tests.support.chat_provider import chat_provider
from tests.support.chat_qa import adding
from tests.support.command import touchstone as command
from touchstone.api.init import init
from touchstone.errors import TouchstoneError


def steps(directory, name):
    command("init", "--card", name, cwd=directory)
    found = re.findall(r"^#   touchstone (.*)", (directory / f"{name}.yaml").read_text(), re.MULTILINE)
    return [shlex.split(each) for each in found]


def levels(run):
    assert touchstone.verify(run).ok
    return {
        each["id"]: each["level"] for each in json.loads((run / "scorecard.json").read_text())["indicators"]
    }


def write_table(path, heading, rows):
    rows = random.Random(1).sample(rows, len(rows))
    path.write_text(f"id,{heading}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(rows)))


def test_four_fifths(tmp_path):
    people = [
        f"{sex},{race},{'Selected' if n < selected else 'Rejected'}"
        for sex in ("Female", "Male")
        for race, selected in {"Black": 300, "White": 500}.items()
        for n in range(1000)
    ]
    write_table(tmp_path / "applicants.csv", "sex,race,decision", people)
    for step in steps(tmp_path, "four-fifths"):
        command(*step, cwd=tmp_path)
    assert levels(tmp_path / "audit") == {"by_sex": "pass", "by_race": "fail", "by_sex_and_race": "fail"}


def test_classifier(tmp_path):
    counts = {"1,1,0.9": 475, "1,0,0.4": 25, "0,1,0.6": 125, "0,0,0.1": 375}
    cases = [f"{case},{segment}" for case, size in counts.items() for segment in "ab" for _ in range(size)]
    write_table(tmp_path / "cases.csv", "actual,flagged,score,segment", cases)
    for step in steps(tmp_path, "classifier"):
        command(*step, cwd=tmp_path)
    assert levels(tmp_path / "validation") == {
        "recall": "good",
        "precision": "acceptable",
        "false_alarms": "poor",
        "ranking": "good",
        "worst_segment": None,  # 85% exactly
    }


def test_chat_release(tmp_path):
    sums = [f"{n}+1,{n + 1},{'ab'[n % 2]}" for n in range(60)]
    write_table(tmp_path / "questions.csv", "question,answer,topic", sums)
    start, evaluate = steps(tmp_path, "chat-release")
    plan, card = tmp_path / "plan.yaml", tmp_path / "chat-release.yaml"
    with chat_provider(adding) as (url, _):
        command(*(url if word.startswith("http") else word for word in start), cwd=tmp_path)
        plan.write_text(plan.read_text().replace("card.yaml", card.name))
        assert "warning" not in command(*evaluate, cwd=tmp_path).stderr
        card.write_text(re.sub(r"(?m)^  # (?=- |  )", "  ", card.read_text()))
        command("evaluate", plan, "-o", "next", "--prior", "release", cwd=tmp_path)
    passed = dict.fromkeys(("accuracy", "worst_topic", "speed"), "pass")
    assert levels(tmp_path / "release") == passed
    # 60 questions cannot rule out a fall of 3 points.
    assert levels(tmp_path / "next") == passed | {"no_regression": None}


def test_the_api_writes_one_card_and_overwrites_nothing(tmp_path):
    assert init(tmp_path, card="classifier") == [tmp_path / "classifier.yaml"]
    for name, advice in {"classifier": "already exists", "four_fifths": "Did you mean 'four-fifths'"}.items():
        with pytest.raises(TouchstoneError, match=advice):
            init(tmp_path, card=name)
