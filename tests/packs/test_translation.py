import json
import os
import subprocess

import pytest

from tests.docs.test_examples import run_page
from tests.support.command import BIN, ROOT, envelope
from tests.support.images import pack_image
from tests.support.outside_tools import installed
from tests.support.scientific_image import image_with

PACK = ROOT / "packs/translation"
TEXTS = {
    "en": (
        ["The ledger was checked twice.", "", "The auditor has found three\u2028mistakes in the accounts."],
        [
            "The ledger was checked twice.",
            "No one signed it.",
            "The auditor found three errors in the accounts.",
        ],
        [
            "They checked the ledger twice.",
            "Nobody signed.",
            "The auditor has found three slips in the books.",
        ],
    ),
    "zh": (
        ["审计员在账目中发现了三个错误。"],
        ["审计员在账目中发现三处错误。"],
        ["审计师发现账目有三个错误。"],
    ),
}
CARD = """\
score_card_name: c
levels: [A, B, C]
indicators:
  - {id: bleu, metric: {name: bleu}, assessment: [{level: A, condition: greater_equal, threshold: 1}]}
"""


@pytest.fixture
def tool():
    return installed((PACK / "requirements.txt").read_text().strip())


def with_tool(tool):
    """A directory pack runs under the first python3 on PATH."""
    return {"PATH": os.pathsep.join(map(str, (tool, BIN, os.environ["PATH"])))}


def write_plan(directory, texts, language="en", source=f"path: '{PACK}'"):
    names = ("translations", "references", "references2")[: len(texts)]
    for name, lines in zip(names, texts, strict=True):
        (directory / name).write_text("".join(f"{line}\n" for line in lines))
    (directory / "card.yaml").write_text(CARD)
    (directory / "plan.yaml").write_text(
        "plan_name: p\naccess_tier: t\nscore_card: card.yaml\nsystems: {s: {type: translator}}\npacks:\n"
        f"  - {{id: mt, {source}, systems: {{system_under_test: s}}, params: {{language: {language}}},\n"
        f"     inputs: {json.dumps(dict(zip(names, names, strict=True)))}}}\n"
    )
    return directory / "plan.yaml"


def own_figures(tool, directory, language):
    argv = [tool / "sacrebleu", "references", "references2", "-i", "translations", "-l", f"de-{language}"]
    argv += ["-m", "bleu", "chrf", "--score-only", "--width", "12"]
    printed = subprocess.run(argv, cwd=directory, capture_output=True, text=True, check=True).stdout
    return dict(zip(("bleu", "chrf"), json.loads(printed), strict=True))


def evaluated(plan, **options):
    envelope("evaluate", plan, "-o", plan.parent / "out", **options)
    return [json.loads((plan.parent / f"out/{name}.json").read_text()) for name in ("estimates", "scorecard")]


def points(estimates):
    return {each["metric"]: each["point"] for each in estimates["estimates"]}


@pytest.mark.outside_tools
@pytest.mark.parametrize(("language", "typed"), [("en", "en"), ("zh", "zh-CN")])
def test_the_figures_are_sacrebleu_s_own_and_have_intervals(tool, tmp_path, language, typed):
    estimates, scorecard = evaluated(write_plan(tmp_path, TEXTS[language], typed), env=with_tool(tool))
    expected = own_figures(tool, tmp_path, language)
    assert all(1 < value < 99 for value in expected.values())
    assert points(estimates) == pytest.approx(expected, abs=1e-9)
    assert all(0 <= each["low"] < each["point"] < each["high"] <= 100 for each in estimates["estimates"])
    assert scorecard["indicators"][0]["level"] == "A"
    envelope("verify", tmp_path / "out", "--require", "recomputed")


@pytest.mark.outside_tools
def test_a_perfect_translation_saved_on_windows_scores_100(tool, tmp_path):
    plan = write_plan(tmp_path, [TEXTS["en"][1]] * 2)
    (tmp_path / "translations").write_text("\r\n".join(TEXTS["en"][1]), encoding="utf-8-sig")
    assert points(evaluated(plan, env=with_tool(tool))[0]) == pytest.approx({"bleu": 100, "chrf": 100})


@pytest.mark.outside_tools
def test_segments_that_were_left_out_fail_the_unit(tool, tmp_path):
    plan = write_plan(tmp_path, [TEXTS["en"][0][:1], TEXTS["en"][1]])
    problems = envelope("evaluate", plan, "-o", tmp_path / "out", env=with_tool(tool), expect=1)["problems"]
    assert "1 lines of translations and 3 of references" in json.dumps(problems)


@pytest.mark.outside_tools
def test_the_readme(tool, tmp_path):
    run_page(PACK / "README.md", tmp_path, **with_tool(tool))


@pytest.mark.containers
def test_the_image_keeps_the_contract(tool, tmp_path):
    image = pack_image(PACK, base=image_with(PACK / "requirements.txt"))
    plan = write_plan(tmp_path, TEXTS["en"], source=f"image: '{image}'")
    points_checked = envelope("pack", "check", plan)["result"]["points"]
    assert "failed" not in points_checked.values()
    assert points(evaluated(plan)[0]) == pytest.approx(own_figures(tool, tmp_path, "en"), abs=1e-9)
