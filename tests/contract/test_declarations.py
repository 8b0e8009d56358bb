"""What a manifest or a plan declares holds all the way to the figures and the grade."""

import json

import pytest

import touchstone as api
from tests.support.estimating import cell
from tests.support.grading import card, indicator
from tests.support.runs import codes

ENGLISH_PASSES = "rows(100, outcome={'correct': True}, stratum={'language': 'en'})"
WORST_LANGUAGE = {"name": "correct", "source": "worst_stratum", "keys": ["language"]}


def graded(project, metric="correct"):
    (project.root / "card.yaml").write_text(card(indicator(metric)))
    project.run()
    api.estimate(project.out, by=["language"])
    return api.grade(project.out, project.root / "card.yaml").indicators[0]


@pytest.mark.parametrize(("items", "missing", "level"), [(100, 0, "A"), (250, 150, None)])
def test_rows_short_of_the_plans_items_are_missing(project, items, missing, level):
    project.declare("strata: [{name: language}]")
    project.freeze(ENGLISH_PASSES, items=items)
    verdict = graded(project)
    assert (verdict.measured[0].missing, verdict.level) == (missing, level)


@pytest.mark.parametrize(("scope", "level"), [({}, None), ({"language": ["en"]}, "A")])
def test_a_declared_language_without_rows_counts_unless_the_plan_leaves_it_out(project, scope, level):
    project.declare("strata: [{name: language, values: [en, yo]}]")
    project.freeze(ENGLISH_PASSES, strata=scope)
    verdict = graded(project, WORST_LANGUAGE)
    assert verdict.level == level
    stored = json.loads((project.out / "scorecard.json").read_text())
    assert ("scope_narrowed" in {caveat["code"] for caveat in stored["caveats"]}) == bool(scope)


def test_a_declared_metric_that_the_pack_never_writes_is_missing(project):
    project.declare("metrics: {safe: {range: [0, 1]}}")
    project.freeze()
    project.run()
    assert cell(api.estimate(project.out), "safe").missing == 10


def test_the_manifests_hosts_are_frozen_and_must_be_enforced(project, without_squid):
    manifest = project.root / "pack/manifest.yaml"
    manifest.write_text(manifest.read_text().replace("system_endpoints: true", "egress: [api.example.test]"))
    assert project.freeze().lock.packs[0].egress == ("api.example.test",)
    assert codes(project.refusal()) == ["egress_unenforceable"]
