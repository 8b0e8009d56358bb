"""Sealed runs: comparing two, and what a forger who repairs every hash still leaves behind."""

import pytest

import touchstone as api
from tests.support.bundles import edit_json
from tests.support.forging import edit_lines, rehash
from tests.support.runs import Project, codes


def sealed(project, script="rows(40)", **fields):
    project.freeze(script, **fields)
    project.run()
    return api.evaluate(project.out).path


def test_two_models_on_the_same_items_under_different_plans_are_paired(project, tmp_path):
    base = sealed(project, system={"params": {"model": "one"}})
    candidate = sealed(
        Project(tmp_path / "other"), id="quiz", system={"params": {"model": "two"}}, items=40, replicates=2
    )
    assert [(each.paired, each.items) for each in api.compare(base, candidate).differences] == [(True, 40)]


def test_a_base_whose_passes_were_dropped_and_sealed_again_is_refused(project, tmp_path):
    base, candidate = sealed(project), sealed(Project(tmp_path / "other"))

    def keep_failures(rows):
        rows[:] = [row for row in rows if not row["outcome"]["correct"]]

    edit_lines(base / "items.jsonl", keep_failures)
    with pytest.raises(api.TouchstoneError) as caught:
        api.compare(rehash(base), candidate, out=tmp_path / "comparison")
    assert "bundle_unverified" in codes(caught.value)
    assert not (tmp_path / "comparison").exists()


def test_a_changed_tier_is_named_even_where_no_grade_depends_on_it(project):
    bundle = sealed(project)
    edit_json(bundle / "plan.lock.json", lambda lock: lock.update(access_tier="white_box"))
    verification = api.verify(rehash(bundle))
    assert verification.level is None
    assert any("tier" in problem.message for problem in verification.problems)
