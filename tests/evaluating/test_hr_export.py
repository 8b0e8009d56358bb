"""A bias audit from a table as an HR system saves it."""

import random
import re
import subprocess
from itertools import combinations

import pytest

import touchstone as api
from tests.support.command import touchstone

RACES = ["White", "Black or African American", "Hispanic or Latino"] * 9 + [""]


@pytest.fixture
def export(tmp_path):
    chance = random.Random(1)
    rows = [
        f"APP-{n},{chance.choice(['Female', 'Male'] * 20 + [''])},{chance.choice(RACES)},{chance.random() < 0.5}"
        for n in range(4000)
    ]
    rows += [f"APP-x{n},F,Native Hawaiian or Pacific Islander,{n > 3}" for n in range(7)]
    (tmp_path / "hr.csv").write_text("\n".join(["Applicant ID,Gender,Race,Selected", *rows]))
    return tmp_path / "hr.csv"


def test_import_finds_the_ids_and_shows_the_groups(export):
    command = ("import", export, "-o", export.parent / "run")
    assert "--id 'Applicant ID'" in touchstone(*command, expect=1).stderr
    done = touchstone(*command, "--outcome", "selected", "--stratum", "sex=Gender", "--pseudonyms")
    assert "Groups of 'sex': 'F', 'Female', 'Male'" in done.stdout
    assert "count against every group" in done.stderr and "Declined" in done.stderr


def test_a_card_given_as_a_plan_is_one_mistake(tmp_path):
    touchstone("init", tmp_path, "--card", "four-fifths")
    said = touchstone("validate", tmp_path / "four-fifths.yaml", expect=1).stderr
    assert said.count("error:") == 1 and "This is a score card" in said


@pytest.mark.needs("pdftotext")
def test_no_words_of_the_pdf_are_printed_over_each_other(export):
    run, pdf = export.parent / "run", export.with_suffix(".pdf")
    api.import_results(export, run, outcome="Selected", stratum=["Gender", "Race"])
    api.evaluate(run, by=["Gender", "Race"], disparities=["Selected"], suppress_below=20, report=pdf)
    boxes = subprocess.run(
        ["pdftotext", "-bbox", pdf, "-"], capture_output=True, text=True, check=True
    ).stdout
    assert "Hawaiian" in boxes
    for page in boxes.split("<page"):
        words = re.findall(r'xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.+?)<', page)
        for a, b in combinations([(*map(float, word[:4]), word[4]) for word in words], 2):
            across, down = (min(a[n + 2], b[n + 2]) - max(a[n], b[n]) for n in (0, 1))
            assert across < 1 or down < 4, (a, b)
