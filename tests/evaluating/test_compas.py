"""ProPublica's COMPAS table, as it is, to a graded PDF in two commands."""

import json
import subprocess

import polars as pl
import pytest
from pytest import approx

import touchstone as api
from tests.support.command import shared, touchstone
from tests.support.grading import AT_LEAST, AT_MOST, card, indicator, rules

COMPAS = "data/classifiers/compas.csv"
KEYS = (["sex"], ["race"])
CARD = card(
    *(
        indicator(
            {"source": "impact_ratio", "name": "low", "keys": keys},
            rules(AT_LEAST, 0.8),
            id=f"ratio_{keys[0]}",
        )
        for keys in KEYS
    ),
    *(
        indicator({"source": "equalised_odds", "keys": keys}, rules(AT_MOST, 0.1), id=f"odds_{keys[0]}")
        for keys in KEYS
    ),
    indicator("auc", rules(AT_LEAST, 0.65), id="auc"),
)


@pytest.mark.needs("pdftotext")
def test_two_commands_give_the_published_figures(tmp_path):
    (tmp_path / "card.yaml").write_text(CARD)
    roles = ["--truth", "two_year_recid", "--predicted", "decile_score>=5", "--risk", "decile_score"]
    groups = ["--outcome", 'low=score_text=="Low"', "--stratum", "sex", "--stratum", "race"]
    touchstone("import", shared(COMPAS), "-o", "run", *roles, *groups, cwd=tmp_path)
    done = touchstone("evaluate", "run", "-s", "card.yaml", "--report", "audit.pdf", cwd=tmp_path)
    assert "Level reached: recomputed" in done.stdout
    verdicts = json.loads((tmp_path / "run/scorecard.json").read_text())["indicators"]
    # From fairlearn, and the last from scikit-learn.
    assert [each["value"] for each in verdicts] == approx(
        [0.922252, 0.421700, 0.020698, 0.576692, 0.702166], abs=1e-6
    )
    assert [each["level"] for each in verdicts] == ["A", None, "A", None, "A"]
    text = subprocess.run(
        ["pdftotext", "audit.pdf", "-"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    error_rates = [f"{k / n:.1%}" for k, n in ((805, 1795), (349, 1488), (532, 1901), (461, 966))]
    assert [
        each for each in (*error_rates, "0.7022", "0.9223", "0.4217", "Native American") if each not in text
    ] == []


def test_weighted_disparities_match_fairlearn(tmp_path):
    table = pl.read_csv(shared(COMPAS)).with_columns(volume=pl.col("id") % 7 + 1)
    table.write_csv(tmp_path / "weighted.csv")
    (tmp_path / "card.yaml").write_text(CARD)
    roles = {"truth": "two_year_recid", "predicted": "decile_score>=5", "risk": "decile_score"}
    more = {"outcome": 'low=score_text=="Low"', "stratum": ["sex", "race"], "weight": "volume"}
    api.estimate(api.import_results(tmp_path / "weighted.csv", tmp_path / "run", **roles, **more).path)
    found = api.grade(tmp_path / "run", score_card=tmp_path / "card.yaml").indicators
    assert [each.value for each in found[:4]] == approx([0.938943, 0.478826, 0.005934, 0.600860], abs=1e-6)
