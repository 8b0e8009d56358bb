"""Methods, default figures and findings can change, and every stored bundle still verifies."""

from dataclasses import replace

import pytest

from tests.support.bundles import FIXTURES, edit_json, reseal, rows_directory, unsealed_copy
from touchstone import estimate, grade, seal, verify
from touchstone.contracts.caveats import Caveat
from touchstone.estimators import rates
from touchstone.figures import caveats, editions, findings

FORMAT_1, UNTIDY = FIXTURES / "format-1", FIXTURES / "format-1-untidy"
STORED = [
    (FORMAT_1 / "run", [], "recomputed"),
    (FORMAT_1 / "import", [], "recomputed"),
    (FORMAT_1 / "with-prior.zip", [FORMAT_1 / "run"], "recomputed"),
    (FORMAT_1 / "comparison", [FORMAT_1 / "run", FORMAT_1 / "with-prior.zip"], "recomputed"),
    *(
        (case / f"{name}.zip", [case / f"{each}.zip" for each in inputs], None)
        for case in sorted(UNTIDY.iterdir())
        for name, inputs in {"base": [], "candidate": ["base"], "comparison": ["base", "candidate"]}.items()
    ),
]


class WiderRate(rates.Rate):
    def intervals(self, clusters, sample):
        found = super().intervals(clusters, sample)
        return replace(found, low=found.low / 2, deciding=None)


@pytest.fixture
def next_edition(monkeypatch):
    monkeypatch.setattr(rates, "WiderRate", WiderRate, raising=False)
    later = editions.current().revised(
        {"rate/99": "rates:WiderRate"}, editions.Default("{}_as_mean", "mean", "outcomes")
    )
    monkeypatch.setattr(editions, "EDITIONS", [*editions.EDITIONS, later])
    finding = findings.Finding("always", {later.number: findings.BLOCKS}, "of a new rule", "Do nothing.")
    monkeypatch.setitem(findings.CATALOGUE, "always", finding)
    found = caveats.source_caveats
    monkeypatch.setattr(
        caveats, "source_caveats", lambda *given: [*found(*given), Caveat("always", "A new rule.")]
    )
    return later


def assert_verifies(bundle, inputs, level):
    verification = verify(bundle, inputs=inputs)
    assert (verification.ok, verification.checks[2].result) == (True, "passed"), verification.problems
    assert level in (None, verification.level)
    return verification


@pytest.mark.parametrize(("bundle", "inputs", "level"), STORED, ids=lambda each: getattr(each, "stem", ""))
def test_a_stored_bundle_verifies_after_the_methods_change(next_edition, bundle, inputs, level):
    assert_verifies(bundle, inputs, level)


def test_so_does_one_made_today_and_it_says_what_it_would_lose(tmp_path, request):
    run = unsealed_copy(FORMAT_1 / "run", tmp_path / "run")
    assert "B" in {each.level for each in grade(run, audit=run / "audit.yaml").indicators}
    seal(run)
    assert "grade_superseded" not in {each.code for each in assert_verifies(run, [], "recomputed").caveats}
    request.getfixturevalue("next_edition")
    verification = assert_verifies(run, [], "recomputed")
    assert "Today's rules would not award" in verification.conclusion
    assert any(
        each.code == "grade_superseded" and "of a new rule" in each.message for each in verification.caveats
    )


def test_new_files_take_the_new_edition(next_edition, tmp_path):
    run = rows_directory(tmp_path / "run")
    estimates = estimate(run)
    assert (estimates.edition, [each.metric for each in estimates.estimates]) == (
        next_edition.number,
        ["correct", "correct_as_mean"],
    )
    assert estimates.estimates[0].low < 0.4
    assert "always" in {each.code for each in estimates.caveats}
    seal(run)
    assert_verifies(run, [], None)


def test_nothing_new_is_written_under_an_old_edition(tmp_path):
    scorecard = grade(FORMAT_1 / "run", out=tmp_path / "again")
    assert (scorecard.edition, scorecard.scorecard_format) == (editions.current().number, 2)


def test_an_unknown_edition_asks_for_an_upgrade(tmp_path):
    run = unsealed_copy(FORMAT_1 / "import", tmp_path / "run")
    estimate(run)
    seal(run)
    edit_json(run / "estimates.json", lambda each: each.update(edition=99, a_later_field=1))
    verification = verify(reseal(run))
    assert (verification.level, verification.problems) == ("intact", ())
    assert "upgrade Touchstone" in verification.conclusion
    assert "Do not rely" not in verification.conclusion
