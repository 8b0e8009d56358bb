import re
from statistics import fmean

import pytest

from studies.coverage_study import __main__ as report
from studies.coverage_study.catalogue import STUDIES
from studies.coverage_study.of_checks import CLEAN
from studies.coverage_study.price import of_gate, of_rate
from studies.coverage_study.trials import awards_by, generator, study
from tests.support.command import ROOT
from touchstone.estimators.rates import wilson

PAGE = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
RESULTS = (ROOT / "studies/coverage_study/results.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.name)
def test_a_sample_of_each_study_is_rarely_awarded_and_is_published(study):
    settings = generator(study.name).choice(study.settings, 3)
    shares = [study.simulate(generator(each), 50, **each) for each in settings]
    assert study.exception or fmean(share or 0 for each in shares for share in each) < 6
    assert f"| {study.name} | {len(study.settings)} | {study.runs or 'exact'} |" in RESULTS


def test_the_manual_gives_the_worst_share_of_every_exception():
    lines = {line.split(" | ")[0][2:]: line.split(" | ") for line in RESULTS.splitlines()}
    worst = [lines[study.name][4] for study in STUDIES if study.exception]
    stated = PAGE.partition("### Exceptions")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"(\d+\.\d)%", stated)) == sorted(worst)


def test_the_study_fails_on_limits_that_do_not_hold():
    def printed(rng, runs, items):
        return awards_by(wilson(rng.binomial(items, 0.01, runs) / items, items), 0.01)

    failures = []
    report.awards_row(study("Wilson", printed, 500, items=[10]), failures)
    assert len(failures) == 1


def test_the_price_is_against_what_the_first_release_needed():
    assert of_rate(0.9, 0.95)[1:3] == (254, 255)
    assert of_gate(0, 0, 0.02)[1:3] == (137, 183)


@pytest.mark.parametrize("study", CLEAN, ids=lambda study: study.name)
def test_clean_runs_are_rarely_held_back(study):
    assert study.simulate(generator(study.name), 50, **study.settings[0]) <= 2


def test_every_method_is_documented():
    sources = "".join(path.read_text() for path in (ROOT / "src/touchstone/estimators").glob("*.py"))
    ids = re.findall(r'Method\(\s*"([^"]+)"', sources)
    assert len(ids) > 10
    assert [each for each in ids if f"`{each}`" not in PAGE] == []
