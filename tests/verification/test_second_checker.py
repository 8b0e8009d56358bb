"""A checker that was written from the format page agrees with Touchstone, and says what it leaves out."""

import ast
import json
import random
import shutil
import sys
import zipfile

import pytest

from tests.second_checker.bundle import Check
from tests.support.bundles import FIXTURES, edit_json, reseal, unsealed_copy
from tests.support.command import ROOT
from touchstone import estimate, grade, seal

CARD = """\
score_card_name: Rates
levels: [A, B, C]
indicators:
  - id: overall
    metric: {name: ok}
    assessment: &rules
      - {level: A, condition: greater_equal_ci_lower, threshold: 0.8}
      - {level: B, condition: greater_equal_ci_lower, threshold: 0.5}
      - {level: C, condition: greater_equal, threshold: 0.2}
  - id: cell
    metric: {name: ok, stratum: {group: a}}
    assessment: *rules
  - id: worst
    metric: {source: worst_stratum, name: ok, keys: [group]}
    assessment: *rules
  - id: highest
    metric: {source: worst_stratum, name: ok, keys: [group]}
    assessment:
      - {level: A, condition: less_equal_ci_upper, threshold: 0.5}
      - {level: B, condition: less_than, threshold: 0.95}
"""

# What is recomputed of each stored bundle: rates, lowest and highest cells, verdicts.
STORED = {
    "format-1/run": (3, 2, 3),
    "format-1/import": (1, 0, 0),
    "format-1/with-prior.zip": (3, 2, 0),
    "format-1/comparison": (0, 0, 0),
    "touchstone-dqi-0.8.0": (0, 0, 0),
    "format-1-untidy/absent-rows-labels/base.zip": (26, 8, 4),
    "format-1-untidy/absent-rows-labels/candidate.zip": (16, 8, 4),
    "format-1-untidy/clusters-replicates-labels/base.zip": (30, 8, 4),
    "format-1-untidy/clusters-replicates-labels/candidate.zip": (36, 8, 4),
    "format-1-untidy/errors-bare-rows/base.zip": (36, 8, 4),
    "format-1-untidy/errors-bare-rows/candidate.zip": (30, 8, 4),
}


def opened(name, tmp_path):
    if not name.endswith(".zip"):
        return shutil.copytree(FIXTURES / name, tmp_path / "bundle")
    with zipfile.ZipFile(FIXTURES / name) as archive:
        archive.extractall(tmp_path)
    return tmp_path / "bundle"


def made(tmp_path, *, replicates=1, clusters=0, errors=0.0, bare=0.0, keyless=0, rate=0.8, card=CARD):
    """A bundle of today's edition. An error row states no group or cluster with the chance `bare`."""
    chance, run = random.Random(1), tmp_path / "run"
    run.mkdir()
    with (run / "items.jsonl").open("w") as rows:
        for number in range(90):
            about = {"stratum": {"group": chance.choice("abc")} if number >= keyless else {}}
            about |= {"cluster": f"c{int(chance.random() ** 2 * clusters)}"} if clusters else {}
            for replicate in range(replicates):
                row = about | {"outcome": {"ok": chance.random() < rate}}
                if chance.random() < errors:
                    row = ({} if chance.random() < bare else about) | {"error": "timed out"}
                print(json.dumps({"item_id": f"q{number}", "replicate": replicate} | row), file=rows)
    (tmp_path / "card.yaml").write_text(card)
    estimate(run, by=["group"])
    grade(run, score_card=tmp_path / "card.yaml", require="B")
    seal(run)
    return run


def counts(check, *kinds):
    assert check.wrong == []
    return tuple(check.agreed[kind] for kind in kinds)


def test_it_imports_only_the_standard_library():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "tests/second_checker").glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert "hashlib" in names
    assert {name for name in names if not name.startswith("tests.second_checker.")} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", STORED)
def test_it_recomputes_the_stored_bundles(name, tmp_path):
    assert counts(Check(opened(name, tmp_path)), "rates", "extremes", "verdicts") == STORED[name]


@pytest.mark.parametrize("name", [name for name in STORED if "untidy" in name])
def test_it_recomputes_their_rows_under_todays_edition(name, tmp_path):
    run = unsealed_copy(opened(name, tmp_path), tmp_path / "run")
    for analysis in ("gold.csv", "prior.json", "estimates.csv", "scorecard.json"):
        (run / analysis).unlink(missing_ok=True)
    card = json.loads((run / "score_card.yaml").read_text())
    (run / "score_card.yaml").unlink()
    card["indicators"] = [each for each in card["indicators"] if each["id"] in ("i0", "i1", "i4", "i5")]
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    estimate(run, by=["language", "topic"], optional=["safe"])
    grade(run, score_card=tmp_path / "card.yaml", require="B")
    seal(run)
    check, rates = Check(run), STORED[name][0]
    assert check.edition == 2
    assert counts(check, "rates", "deciding", "extremes", "verdicts", "gates") == (rates, rates, 8, 4, 1)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"rate": 1},
        {"rate": 0.1},
        {"errors": 0.1},
        {"replicates": 3, "errors": 0.1, "bare": 0.5},
        {"clusters": 8},
        {"clusters": 30, "replicates": 2, "errors": 0.1},
        {"clusters": 40, "errors": 0.15, "bare": 0.7},
    ],
    ids=str,
)
def test_it_recomputes_new_bundles(shape, tmp_path):
    check = Check(made(tmp_path, **shape))
    cells = 5 if shape.get("bare") and "replicates" not in shape else 4
    assert counts(check, "rates", "deciding", "extremes", "verdicts", "gates") == (cells, cells, 2, 4, 1)


def test_it_reads_the_plain_forms_of_a_card(tmp_path):
    bars = [
        "at_least: {A: 99%, B: 10%}",
        "at_most: 1%",
        "assessment: [{level: A, at_least: 0.999}]\n    otherwise: B",
    ]
    listed = (f"  - id: i{n}\n    metric: ok\n    {bar}\n" for n, bar in enumerate(bars))
    bundle = made(tmp_path, card="levels: [A, B, C]\nindicators:\n" + "".join(listed))
    assert counts(Check(bundle), "verdicts", "gates") == (3, 1)


@pytest.mark.parametrize("clusters", [0, 8])
def test_it_recomputes_cells_that_answered_items_may_belong_to(clusters, tmp_path):
    check = Check(made(tmp_path, keyless=6, errors=0.1, clusters=clusters))
    assert counts(check, "rates", "deciding", "extremes", "verdicts") == (5, 5, 0, 2)
    assert "verdict worst" in check.not_covered


def test_it_names_all_that_it_does_not_recompute(tmp_path):
    bundle = opened("format-1-untidy/clusters-replicates-labels/candidate.zip", tmp_path)
    check, stored = Check(bundle), json.loads((bundle / "estimates.json").read_text())
    indicators = json.loads((bundle / "scorecard.json").read_text())["indicators"]
    named = [what for what in check.not_covered if what.startswith(("qa: ", "verdict "))]
    assert len(named) + check.agreed.total() == len(stored["estimates"] + stored["extremes"] + indicators)
    assert {"calibration", "costs", "judged", "verdict i2", "qa: quality {}"} <= set(check.not_covered)


def test_it_does_not_pass_an_edition_that_it_does_not_know(tmp_path):
    bundle = made(tmp_path)
    edit_json(bundle / "estimates.json", lambda estimates: estimates.update(edition=3))
    check = Check(reseal(bundle))
    assert (check.agreed.total(), "estimates.json" in check.not_covered) == (0, True)


@pytest.fixture(params=[1, 2], ids="edition {}".format)
def bundle(request, tmp_path):
    return opened("format-1/run", tmp_path) if request.param == 1 else made(tmp_path, clusters=8, errors=0.1)


def test_it_catches_a_changed_or_an_added_file(bundle):
    (bundle / "extra").touch()
    assert Check(bundle).wrong == ["not intact"]
    (bundle / "extra").unlink()
    (bundle / "items.jsonl").write_bytes((bundle / "items.jsonl").read_bytes().replace(b"false", b"true ", 1))
    assert Check(bundle).wrong == ["not intact"]
    assert len(Check(reseal(bundle)).wrong) > 1


@pytest.mark.parametrize("field", ["point", "low", "high", "k", "missing"])
def test_it_catches_a_changed_figure(bundle, field):
    def change(stored):
        stored["estimates"][0][field] += 1e-6

    edit_json(bundle / "estimates.json", change)
    [wrong] = Check(reseal(bundle)).wrong
    assert wrong.endswith(" {}")


@pytest.mark.parametrize("part", ["bounds", "deciding"])
def test_it_catches_changed_limits(part, tmp_path):
    bundle = made(tmp_path, errors=0.1)
    edit_json(bundle / "estimates.json", lambda stored: stored["estimates"][0][part].update(low=0.8))
    assert len(Check(reseal(bundle)).wrong) == 1


def test_it_catches_a_changed_grade(bundle):
    better = {"verdict": "graded", "level": "A", "between": []}
    edit_json(bundle / "scorecard.json", lambda stored: stored["indicators"][0].update(better))
    assert Check(reseal(bundle)).wrong in (["verdict accuracy"], ["verdict overall"])


def test_it_catches_a_changed_gate(tmp_path):
    bundle = made(tmp_path, rate=0.1)
    edit_json(bundle / "scorecard.json", lambda stored: stored["gate"].update(result="met"))
    assert Check(reseal(bundle)).wrong == ["gate"]
