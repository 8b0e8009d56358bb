import re

import pytest

from studies.coverage_study.catalogue import STUDIES
from studies.coverage_study.trials import generator
from tests.support.command import ROOT

PAGE = (ROOT / "docs/methods.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.name)
def test_a_sample_of_each_study_covers_and_is_published(study):
    settings = generator(study.name).choice(study.settings, 4, replace=False)
    coverage = sum(study.simulate(generator(each), 100, **each).coverage for each in settings) / 4
    assert coverage > 91
    assert f"| {study.name} | {len(study.settings)} | {study.runs} |" in PAGE


def test_every_method_is_documented():
    sources = "".join(path.read_text() for path in (ROOT / "src/touchstone/estimators").glob("*.py"))
    ids = re.findall(r'Method\(\s*"([^"]+)"', sources)
    assert len(ids) > 10
    assert [each for each in ids if f"`{each}`" not in PAGE] == []
