"""Bundles that draw on other runs: a comparison, and a grade with a prior."""

import shutil

import pytest

from tests.support.bundles import codes, edit_json, refusal, reseal, rows_directory
from tests.support.forging import rehash
from tests.support.runs_to_seal import PROJECT, ran
from touchstone.api.compare import compare
from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.seal import seal
from touchstone.api.verify import verify


@pytest.fixture(scope="module")
def later(tmp_path_factory, sealed_run):
    run = ran(tmp_path_factory.mktemp("later"), skill=0.6)
    estimate(run)
    grade(run, PROJECT / "movement.yaml", prior=sealed_run)
    seal(run, archive=True)
    return run


@pytest.fixture
def comparison(sealed_run, later, tmp_path):
    compare(sealed_run, later, out=tmp_path / "comparison", margin=0.1, require="no-worse")
    return tmp_path / "comparison"


def test_a_grade_with_a_prior_is_recomputed_only_given_that_run(sealed_run, later):
    alone = verify(later)
    assert alone.level == "consistent"
    assert f"the prior (bundle {verify(sealed_run).sha256[:12]})" in alone.checks[2].detail
    assert verify(later, inputs=[sealed_run]).level == "recomputed"
    assert codes(verify(later, inputs=[later])) == {"input_unmatched"}


def test_an_edited_prior_is_caught_given_that_run(sealed_run, later, tmp_path):
    bundle = shutil.copytree(later, tmp_path / "bundle")
    edit_json(bundle / "prior.json", lambda prior: prior["estimates"]["estimates"][0].update(k=1))
    assert verify(rehash(bundle)).level == "consistent"
    assert codes(verify(bundle, inputs=[sealed_run])) == {"prior_mismatch"}


def test_a_comparison_is_recomputed_only_given_both_runs(comparison, sealed_run, later):
    assert verify(comparison).level == "intact"
    half = verify(comparison, inputs=[sealed_run])
    assert (half.level, "the candidate" in half.checks[2].detail) == ("intact", True)
    whole = verify(comparison, inputs=[f"{later}.zip", sealed_run])
    assert (whole.level, whole.kind, whole.from_run) == ("recomputed", "comparison", True)


@pytest.mark.parametrize(
    "change",
    [
        lambda each: each["differences"][0].update(finding="better"),
        lambda each: each["differences"][0].update(low=0.5),
        lambda each: each["gate"].update(result="met"),
        lambda each: each["base"].update(verified="authentic"),
        lambda each: each.update(base=each["candidate"], candidate=each["base"]),
        lambda each: each["caveats"].pop(),
    ],
)
def test_an_edited_comparison_is_caught(comparison, sealed_run, later, change):
    edit_json(comparison / "comparison.json", change)
    assert codes(verify(reseal(comparison), inputs=[sealed_run, later])) == {"comparison_mismatch"}


def test_an_input_that_fails_is_refused(comparison, bundle, later):
    (bundle / "items.jsonl").write_text("")
    assert "file_hash_mismatch" in codes(refusal(verify, comparison, inputs=[bundle, later]))


def test_comparing_does_not_launder_bare_rows(tmp_path):
    runs = [rows_directory(tmp_path / str(passing), passing=passing) for passing in (20, 30)]
    compare(*runs, out=tmp_path / "comparison")
    seal(runs[0])
    verification = verify(tmp_path / "comparison", inputs=runs)
    assert not verification.reaches("recomputed")
    assert verification.reaches("recomputed", allow_imported=True)
    conclusion = verification.conclusion
    assert "Nothing ties the base's rows to a run. Nothing ties the candidate's rows to a run." in conclusion
