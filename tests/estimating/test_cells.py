from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from tests.support.estimating import cell, codes, estimated, extreme_of, passes, planned, row
from touchstone.contracts.ledger import Harvest
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes
from touchstone.files.json_documents import canonical_json
from touchstone.text import cell_label


def test_a_rate_has_wilsons_interval():
    found = cell(estimated(passes(81, 263)))
    assert (found.k, found.n, found.items, found.missing, found.bounds) == (81, 263, 263, 0, None)
    assert (found.low, found.high) == pytest.approx((0.2553, 0.3662), abs=5e-5)


def test_items_weigh_alike_however_many_rows_they_have():
    rows = [*(row(0, True, replicate=each) for each in range(9)), row(1, False)]
    found = cell(estimated(rows))
    assert (found.point, found.n, found.k, found.items) == (0.5, 10, 9, 2)


def test_clusters_are_the_independent_units():
    rows = [row(at, at // 20 < 4, cluster=f"c{at // 20}") for at in range(100)]
    found = cell(estimated(rows))
    assert found.parameters["clusters"] == 5
    assert (found.low, found.high) == pytest.approx(proportion_confint(4, 5, method="wilson"))


def test_a_mean_is_near_scipys_bca_and_never_inside_the_t_interval():
    values = np.random.default_rng(1).lognormal(size=400)
    found = cell(estimated([row(at, quality=value) for at, value in enumerate(values)]), "quality")
    theirs = stats.bootstrap([values], np.mean, n_resamples=9999, random_state=0).confidence_interval
    t_low, _ = stats.t.interval(0.95, 399, values.mean(), stats.sem(values))
    assert found.point == pytest.approx(values.mean())
    assert (found.low, found.high) == pytest.approx((t_low, theirs.high), rel=0.01)


@pytest.mark.parametrize("scale", [1e-5, 1e200, 1e-200])
def test_the_size_of_scores_does_not_matter(scale):
    def at_scale(factor):
        rows = [row(at // 2, quality=(at**2 % 17) * factor, replicate=at % 2) for at in range(80)]
        estimates = estimated(rows)
        found = cell(estimates, "quality")
        return [found.point / factor, found.low / factor, found.high / factor], estimates.assumptions

    assert at_scale(scale)[0] == pytest.approx(at_scale(1)[0])
    assert at_scale(scale)[1] == at_scale(1)[1]


@pytest.mark.parametrize("values", [[0.95], [0.7] * 5])
def test_one_score_or_identical_scores_have_no_interval_without_a_range(values):
    rows = [row(at, quality=value) for at, value in enumerate(values)]
    bare = cell(estimated(rows), "quality")
    assert (bare.point, bare.low, bare.high) == (values[0], None, None) and bare.reason
    ranged = cell(estimated(rows, planned(metrics={"quality": MetricDeclaration(range=(0, 1))})), "quality")
    assert 0 < ranged.low < ranged.point < ranged.high < 1


def test_cells_are_the_whole_each_key_the_keys_crossed_and_further_sets():
    rows = [row(at, True, stratum={"a": "x", "b": str(at % 2), "c": "z"}) for at in range(4)]
    labels = [
        cell_label(each.stratum) for each in estimated(rows, by=["a", "b"], also_by=[["b", "c"]]).estimates
    ]
    assert labels == ["(all)", "a=x", "b=0", "b=1", "a=x, b=0", "a=x, b=1", "b=0, c=z", "b=1, c=z"]


def test_packs_are_never_pooled_and_keep_their_own_keys():
    rows = [*passes(9, 10, language="en"), *passes(1, 10, pack_id="other")]
    found = [(each.pack_id, each.stratum, each.k) for each in estimated(rows, by=["language"]).estimates]
    assert found == [("other", {}, 1), ("qa", {}, 9), ("qa", {"language": "en"}, 9)]


def test_a_value_spelled_like_unset_is_its_own_cell():
    estimates = estimated([row(0, True, language="(unset)"), row(1, False)], by=["language"])
    assert (cell(estimates, language="(unset)").k, cell(estimates, language=None).k) == (1, 0)


def test_values_that_differ_in_case_are_one_cell_unless_both_are_declared():
    rows = [row(0, True, language="en"), row(1, False, language="EN"), row(2, True, language="en")]
    declared = estimated(rows, planned(strata={"language": ("en", "EN")}), by=["language"])
    assert extreme_of(declared, "lowest", "language").cells == 2
    estimates = estimated(rows, by=["language"])
    assert (cell(estimates, language="en").k, cell(estimates, language="en").n) == (2, 3)
    assert "'EN', 'en'" in next(each.message for each in estimates.caveats if each.code == "case_variants")


def test_every_wrong_name_is_reported_at_once():
    with pytest.raises(TouchstoneError) as raised:
        estimated(passes(1, 2, language="en"), by=["langauge"], calibrate=["corect"], optional=["corrrect"])
    remedies = [problem.remedy for problem in raised.value.problems]
    assert remedies == ["Did you mean 'language'?", "Did you mean 'correct'?", "Did you mean 'correct'?"]


def test_a_declared_value_with_no_rows_is_an_empty_cell_in_the_bound():
    record = planned(by=["language", "topic"], strata={"language": ("en", "yo"), "topic": None})
    estimates = estimated(passes(100, 100, language="en", topic="fees"), record)
    for empty in (cell(estimates, language="yo"), cell(estimates, language="yo", topic="fees")):
        assert (empty.n, empty.point, empty.low, empty.high) == (0, None, None, None) and empty.reason
    lowest = extreme_of(estimates, "lowest", "language")
    assert (lowest.low, lowest.bounds.point_low, lowest.bounds.low) == (0, 0, 0)
    assert extreme_of(estimates, "gap", "language").bounds.high == 1
    assert "cells_empty" in codes(estimates)


def test_an_empty_cell_of_a_score_with_no_range_settles_nothing():
    rows = [row(at, quality=at, language="en") for at in range(30)]
    estimates = estimated(rows, planned(by=["language"], strata={"language": ("en", "yo")}))
    lowest = extreme_of(estimates, "lowest", "language", metric="quality")
    assert lowest.unreliable and lowest.low is None


def test_a_thin_cell_stays_in_the_bound():
    estimates = estimated(
        [*passes(1860, 2000, language="en"), *passes(28, 29, 2000, language="yo")], by=["language"]
    )
    lowest = extreme_of(estimates, "lowest", "language")
    assert (lowest.named, lowest.point) == (({"language": "en"},), 0.93)
    assert lowest.low == cell(estimates, language="yo").low < 0.9


def test_too_many_cells_are_refused_before_they_are_made():
    values = tuple(map(str, range(500)))
    with pytest.raises(TouchstoneError, match="125,000,000 cells"):
        estimated(passes(1, 1), planned(strata=dict.fromkeys("abc", values)), also_by=[list("abc")])


CARD = """
score_card_name: card
levels: [A, B]
indicators:
  - id: worst
    metric: {source: worst_stratum, name: correct, keys: [topic], higher_is_better: true}
    assessment: [{level: A, condition: greater_equal_ci_lower, threshold: 0.9}]
"""


def test_the_frozen_groupings_are_the_default_and_are_never_dropped():
    rows = [row(0, True, confidence=0.5, stratum={"language": "en", "topic": "fees", "age": "old"})]
    record = planned(by=["language"], card=CARD)
    default, chosen = estimated(rows, record), estimated(rows, record, by=["age"])
    assert [tuple(each.stratum) for each in default.estimates] == [(), ("language",), ("topic",)]
    assert [tuple(each.stratum) for each in chosen.estimates] == [(), ("age",), ("language",), ("topic",)]
    assert codes(chosen) - codes(default) == {"grouping_chosen_later"}
    later = estimated(rows, record, calibrate=["correct"], optional=["correct"], seed=1)
    assert codes(later) - codes(default) == {
        f"{each}_chosen_later" for each in ("calibration", "optional", "resampling")
    }


def test_summary_figures_come_from_the_record():
    summaries = {"qa-0": {"bleu": 0.25, "f1": 0.5}, "qa-1": {"bleu": 0.75}}
    estimates = estimated([], planned(2, emits_items=False, summaries=summaries))
    bleu, f1 = estimates.estimates
    assert (bleu.point, bleu.low, bleu.high, bleu.summary_only, bleu.missing) == (0.5, None, None, True, 0)
    assert (f1.point, f1.missing) == (0.5, 1)
    assert {"summary_only", "values_missing"} <= codes(estimates)


@pytest.mark.parametrize("now", [0.25, 0.95])
def test_a_summary_that_is_not_the_one_recorded_counts_as_altered(now):
    record = planned(emits_items=False, summaries={"qa-0": {"bleu": now}})
    harvest = Harvest(observations_sha256=sha256_bytes(canonical_json({"bleu": 0.25})))
    record = replace(record, ledger=(structs.replace(record.ledger[0], harvest=harvest),))
    assert ("rows_altered" in codes(estimated([], record))) == (now != 0.25)
