import json

import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from tests.support.command import shared
from tests.support.stats import rate_of
from touchstone.estimators.intervals import Reason
from touchstone.estimators.judge import judge_corrected

pytestmark = pytest.mark.filterwarnings("error")


def test_a_worked_example():
    table = np.array([[25, 10], [5, 60]])  # label by verdict
    y, f = np.repeat([0, 0, 1, 1], table.ravel()), np.repeat([0, 1, 0, 1], table.ravel())
    found = judge_corrected(np.append(f, np.arange(900) < 675), np.append(y, np.full(900, np.nan)))
    weight = (0.6 - 0.65 * 0.7) / ((1 + 100 / 900) * 0.745 * 0.255)
    rate = 0.65 + weight * (0.75 - 0.7)
    share, residual = (table.ravel() + 0.5) / 102, np.array([0, -weight, 1, 1 - weight])
    variance = (share @ residual**2 - (share @ residual) ** 2) / 100 + weight**2 * 0.75 * 0.25 / 900
    size = share[:2].sum() * share[2:].sum() / variance
    assert found.rate[:3] == approx((rate, *proportion_confint(rate * size, size, method="wilson")))
    assert (found.agreement, found.kappa) == approx((0.85, cohens_kappa(table).kappa))
    assert (found.judged_rate, found.items, found.gold_items) == (0.745, 1000, 100)


def test_a_constant_judge_or_a_full_set_of_labels_gives_wilson_on_the_labels():
    labels = 1.0 * (np.arange(50) < 40)
    expected = rate_of((40, 50))[0][:3]
    assert judge_corrected(np.ones(500), np.append(labels, np.full(450, np.nan))).rate[:3] == approx(expected)
    assert judge_corrected(np.arange(50) % 2, labels).rate[:3] == approx(expected)


def test_undefined_figures():
    assert judge_corrected([1, np.nan], [np.nan, 1]).rate.reason is Reason.NO_LABELS
    assert np.isnan(judge_corrected([1, 1, 1], [1, 1, np.nan]).kappa)


def test_clusters_of_alike_items_widen():
    truth = np.repeat(np.arange(20) < 14, 50) * 1.0
    labels = np.where(np.arange(1000) % 5 == 0, truth, np.nan)
    assert judge_corrected(truth, labels, cluster=np.arange(1000) // 50).effective < 20
    assert judge_corrected(truth, labels).effective > 500


def test_samples_of_real_labels_cover_the_rate_of_all_of_them():
    people, judge = (
        json.loads(shared(f"data/judge/pandalm/{name}.json").read_text()) for name in ("human", "pandalm-7b")
    )
    truth = np.array([sum(row[f"annotator{n}"] == 1 for n in (1, 2, 3)) >= 2 for row in people])
    verdict = np.array([row["pandalm_result"] == 1 for row in judge])
    assert truth.sum() == 422
    rng = np.random.default_rng(0)
    found = [
        judge_corrected(verdict, np.where(rng.permutation(999) < 150, truth, np.nan)) for _ in range(400)
    ]
    assert np.mean([each.rate.low <= 422 / 999 <= each.rate.high for each in found]) >= 0.94
    assert np.median([each.effective for each in found]) > 170
