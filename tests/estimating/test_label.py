"""`label`, and the way back of its sheet."""

import csv
import json
import random
from hashlib import sha256

import fastexcel
import pytest
from pytest import approx
from xlsxwriter import Workbook

import touchstone
from tests.support.command import touchstone as command
from touchstone.errors import TouchstoneError

CARD = """
score_card_name: c
levels: [pass, fail]
indicators:
  - id: accuracy
    metric: {source: judge_corrected, name: correct}
    assessment:
      - {level: pass, condition: greater_equal_ci_lower, threshold: 0.65}
      - {level: fail, condition: greater_equal, threshold: 0}
"""
ITEMS = 400


def truth(number):
    return number % 5 > 0


@pytest.fixture
def run(tmp_path):
    """A judge that passes half of the wrong replies, on two responses to each item."""
    rows = [
        {
            "item_id": f"-{number}",
            "replicate": replicate,
            "outcome": {"correct": number % 10 > 0},
            "score": {"rating": 4 + number % 2},
            "prompt": f"=Question {number}",
            "reply": f"{number} ü\n{replicate}",
            "why": "the judge's reasons",
        }
        for number in range(ITEMS)
        for replicate in (0, 1)
    ]
    (tmp_path / "run").mkdir()
    (tmp_path / "run/items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "card.yaml").write_text(CARD)
    return tmp_path / "run"


def drawn(run, n=100, **options):
    sheet = run.parent / f"drawn-{len(list(run.parent.iterdir()))}.csv"
    touchstone.label(run, sheet, n=n, **options)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def filled(rows):
    return [row | {"correct": "yes" if truth(int(row["reply"].split()[0])) else "no"} for row in rows]


def estimate(run, rows, delimiter=","):
    with (sheet := run.parent / "filled.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return touchstone.estimate(run, gold=sheet)


def codes(estimates):
    return {caveat.code for caveat in estimates.caveats}


pytestmark = pytest.mark.filterwarnings("ignore::touchstone.errors.TouchstoneWarning")


def test_the_sheet_has_one_response_for_each_item_no_verdict_and_no_formula(run):
    rows = drawn(run)
    assert list(rows[0]) == ["item_id", "replicate", "prompt", "reply", "correct", "rating"]
    assert len({row["item_id"] for row in rows}) == 100
    assert {row["replicate"] for row in rows} == {"0", "1"}
    for row in rows:
        number = row["item_id"].removeprefix("'-")
        assert list(row.values())[2:] == [f"'=Question {number}", f"{number} ü\n{row['replicate']}", "", ""]
    assert drawn(run, 150)[:100] == rows
    assert len(drawn(run, 999)) == ITEMS


def test_the_draw_follows_the_recipe_in_the_manual(run):
    ids = sorted(
        (f"-{number}" for number in range(ITEMS)), key=lambda it: sha256(f"\0\0{it}".encode()).digest()
    )
    assert [row["item_id"][1:] for row in drawn(run, 20)] == ids[:20]


def test_a_filled_sheet_is_shown_to_be_random_in_any_order_and_is_kept_without_the_replies(run):
    rows = filled(drawn(run))
    random.Random(0).shuffle(rows)
    found = estimate(run, rows)
    [judged] = found.judged
    assert (judged.gold_items, judged.judged_rate, judged.missing) == (100, approx(0.9), 0)
    assert judged.low < 0.8 < judged.high < 0.9
    assert not codes(found) & {"gold_assumed_random", "labels_left_out"}
    assert (run / "gold.csv").read_text().startswith("item_id,replicate,correct,rating\n-")
    assert touchstone.estimate(run).judged == found.judged


@pytest.mark.parametrize("deleted", [True, False])
def test_dropping_the_judge_s_mistakes_from_the_sheet_gains_nothing(run, deleted):
    rows = filled(drawn(run))
    [honest] = estimate(run, rows).judged
    mistaken = [row for row in rows[:-1] if int(row["reply"].split()[0]) % 10 == 5]
    kept = [row for row in rows if row not in mistaken] + [row | {"correct": ""} for row in mistaken] * (
        not deleted
    )
    found = estimate(run, kept)
    [judged] = found.judged
    assert judged.point > honest.point and judged.limits().low <= honest.limits().low
    assert (judged.missing, "labels_left_out" in codes(found)) == (len(mistaken), deleted)


@pytest.mark.parametrize("other", ["items", "responses"])
def test_any_other_sample_is_only_assumed_to_be_random(run, other):
    rows = filled(drawn(run, ITEMS))
    if other == "items":
        rows = random.Random(0).sample(rows, 100)
    else:
        rows = [row | {"replicate": 1 - int(row["replicate"])} for row in rows[:100]]
    found = estimate(run, rows)
    assert ("gold_assumed_random" in codes(found), found.judged[0].missing) == (True, 0)


def test_a_score_is_corrected_too_from_a_sheet_with_decimal_commas(run):
    rows = [row | {"rating": f"{2 + int(row['reply'].split()[0]) % 2},5"} for row in drawn(run)]
    [judged] = estimate(run, rows, ";").judged
    assert (judged.metric, judged.judged_rate, judged.point) == ("rating", 4.5, approx(3, abs=0.05))
    assert judged.low < 3 < judged.high < 3.3
    assert touchstone.estimate(run).judged == (judged,)


def test_a_workbook_goes_out_as_text_and_comes_back(run, tmp_path):
    touchstone.label(run, tmp_path / "out.xlsx", metrics=["correct"])
    rows = filled(
        fastexcel.read_excel(tmp_path / "out.xlsx").load_sheet(0, dtypes="string").to_polars().to_dicts()
    )
    assert all(row["prompt"] == f"=Question {row['item_id'][1:]}" for row in rows)
    with Workbook(tmp_path / "back.xlsx", {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate([list(rows[0]), *(each.values() for each in rows)]):
            sheet.write_row(line, 0, row)
    from_workbook = touchstone.estimate(run, gold=tmp_path / "back.xlsx")
    assert from_workbook.judged == estimate(run, filled(drawn(run))).judged


def test_a_card_that_waits_gets_its_report_and_the_command_that_it_names_works(run, tmp_path):
    said = command("evaluate", "run", "-s", "card.yaml", cwd=tmp_path).stdout
    [verdict] = json.loads((run / "scorecard.json").read_text())["indicators"]
    assert (verdict["ungraded_cause"], "touchstone label" in (tmp_path / "run.html").read_text()) == (
        "no_labels",
        True,
    )
    step = " ".join(said.split("`")[1].split())
    assert "Wrote labels.xlsx: 100 of 400 items" in command(*step.split()[1:], cwd=tmp_path).stdout


def test_the_advice_falls_with_more_labels_and_a_better_judge_and_holds_in_a_trial(run, tmp_path):
    touchstone.estimate(run)
    (tmp_path / "card.yaml").write_text(CARD.replace("0.65", "0.8"))
    touchstone.grade(run, tmp_path / "card.yaml")
    advice = touchstone.label(run, metrics=["correct"]).advice[0]
    widths = [each.half_widths for each in advice.margins]
    assert [each.labels for each in advice.margins] == [50, 100, 200, 400]
    assert widths == sorted(widths, reverse=True) and widths[0][0] > widths[0][1] > widths[0][2]
    # At a rate of 90%, a judge that agrees on 80% tells nothing, so a label is worth just one item.
    assert (
        advice.bars[0].labels[0] == touchstone.power(threshold=0.8, rate=0.9).items > advice.bars[0].labels[2]
    )
    rows = drawn(run, 200)
    wrong = [row for row in rows if int(row["reply"].split()[0]) % 20 == 0][:5]
    right = [row for row in rows if int(row["reply"].split()[0]) % 10][:5]
    labelled = [
        row | {"correct": (int(row["reply"].split()[0]) % 10 > 0) != (row in wrong + right)} for row in rows
    ]
    [judged] = estimate(run, labelled).judged
    assert (judged.agreement, (judged.high - judged.low) / 2) == (
        approx(0.95),
        approx(widths[2][2], rel=0.15),
    )


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("card.yaml", {}, ".csv or an .xlsx"),
        ("run/labels.csv", {}, "inside the run"),
        ("labels.csv", {"metrics": ["corect"]}, "correct"),
        ("labels.csv", {"n": 0}, "1 or more"),
    ],
)
def test_what_cannot_work_is_refused(run, name, options, said):
    with pytest.raises(TouchstoneError, match=said):
        touchstone.label(run, run.parent / name, **options)


def test_a_sheet_is_never_overwritten(run):
    touchstone.label(run, run.parent / "labels.csv")
    with pytest.raises(TouchstoneError, match="may hold labels"):
        touchstone.label(run, run.parent / "labels.csv")


@pytest.mark.parametrize("sealed", [True, False])
def test_the_command_that_it_suggests_grades_with_the_labels(run, tmp_path, sealed):
    if sealed:
        touchstone.evaluate(run, score_card=tmp_path / "card.yaml")
    step = (
        command("label", "run", "-o", "labels.csv", cwd=tmp_path).stdout.split("Next: touchstone ")[1].split()
    )
    rows = filled(drawn(run))
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    command(*step, *["-s", "card.yaml"] * (not sealed), cwd=tmp_path)
    graded = tmp_path / ("run-labelled" if sealed else "run")
    assert json.loads((graded / "scorecard.json").read_text())["indicators"][0]["level"] == "pass"
