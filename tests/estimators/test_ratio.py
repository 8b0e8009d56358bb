import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import touchstone
from tests.support.command import envelope
from tests.support.estimating import cell, estimated, planned
from tests.support.grading import AT_MOST, card, indicator, rules, write_rows
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.errors import TouchstoneError

WER = "wer=ratio(errors, words)"


def utterances(errors, words, **fields):
    return [
        {"item_id": f"u{at}", "pack_id": "qa", "score": {"errors": a, "words": b}, **fields}
        for at, (a, b) in enumerate(zip(errors, words, strict=True))
    ]


def wer(errors, words, record=None):
    return cell(estimated(utterances(errors, words), record, figures=WER), "wer")


def test_the_point_is_that_of_the_corpus():
    assert wer([1, 2], [4, 2]).point == 0.5


def test_single_trials_get_the_exact_interval():
    found, exact = wer([1] * 81 + [0] * 182, [1] * 263), stats.binomtest(81, 263).proportion_ci()
    assert (found.low, found.high) == approx(tuple(exact), abs=1e-10)


def test_scores_out_of_one_get_the_worst_case_limits_of_a_mean():
    found = wer([0.9, 0.8, 1, 0.7, 0.95, 0.85, 0.6, 1, 0.9, 0.75], [1] * 10)
    assert (found.low, found.high) == approx((0.578187, 0.922961), abs=1e-6)


def test_words_are_not_trials():
    short, long = wer([1, 0] * 20, [2] * 40), wer([500, 0] * 20, [1000] * 40)
    assert (long.low, long.high) == approx((short.low, short.high))


def test_a_hallucination_raises_the_worst_case():
    assert wer([0] * 50 + [12], [10] * 50 + [2]).high > wer([0] * 50 + [12], [10] * 50 + [12]).high + 0.05


def test_one_more_error_never_lowers_the_upper_limit():
    rng = np.random.default_rng(0)
    for _ in range(25):
        words = np.ceil(rng.lognormal(2, 1, rng.integers(3, 30)))
        errors = rng.binomial(words.astype(int), 0.2)
        worse = errors + (np.arange(len(words)) == rng.integers(len(words)))
        assert wer(worse.tolist(), words.tolist()).high >= wer(errors.tolist(), words.tolist()).high


def test_missing_values_are_bounded_only_by_declared_ranges():
    errors, words = [1] * 39 + [None], [10] * 40
    assert wer(errors, words).bounds is None
    assert "missing_unbounded" in wer(errors, words).flags
    bounds = wer(errors, words, planned(metrics={"errors": MetricDeclaration(range=(0, 20))})).bounds
    assert (bounds.point_low, bounds.point_high) == approx((39 / 400, 59 / 400))


def test_pairing_narrows_the_difference():
    rng = np.random.default_rng(1)
    words = rng.integers(5, 30, 400)
    base = pl.DataFrame(
        {
            "item_id": range(400),
            "score.words": words,
            "score.errors": rng.binomial(words, rng.random(400) / 2),
        }
    )
    better = base.with_columns((pl.col("score.errors") - 1).clip(0))
    options = {"figures": WER, "metrics": "wer", "lower_is_better": "wer", "require": "better"}
    comparison = touchstone.compare(base, better, **options)
    (found,) = (each for each in comparison.differences if each.metric == "wer")
    assert (found.method, comparison.gate.result) == ("ratio/1", "met")
    assert found.point == approx((better["score.errors"].sum() - base["score.errors"].sum()) / words.sum())


@pytest.mark.parametrize(
    ("definition", "said"),
    [
        ("wer=ratoi(errors, words)", "Did you mean 'ratio'"),
        ("wer=ratio(erors, words)", "Did you mean 'errors'"),
        ("wer=ratio(errors)", r"Write ratio\(a, b\)"),
        ("wer=errors/words", "Write it like"),
        ("ratio(errors, words)", "Write it like"),
        ("errors=ratio(errors, words)", "Rename"),
        ("wer=ratio(words, errors)", "negative"),
    ],
)
def test_a_mistaken_definition_is_explained(definition, said):
    with pytest.raises(TouchstoneError, match=said):
        estimated(utterances([1, -1], [4, 2]), figures=definition)


def test_evaluate_grades_a_figure_that_a_plan_defines(tmp_path):
    rows = utterances([1, 0, 2, 1] * 50, [12, 9, 20, 15] * 50)
    write_rows(tmp_path / "pack", rows)
    (tmp_path / "pack/manifest.yaml").write_text(
        "name: asr\nversion: '1'\ncommand: [sh, -c, 'cp items.jsonl /output/']\n"
        "figures:\n  wer: ratio(errors, words)\nmetrics: {wer: {higher_is_better: false}}\n"
    )
    (tmp_path / "card.yaml").write_text(card(indicator("wer", rules(AT_MOST, 0.05, 0.12))))
    (tmp_path / "plan.yaml").write_text(
        "plan_name: asr\naccess_tier: black_box\nsystems: {}\nscore_card: card.yaml\n"
        "packs: [{id: asr, path: pack, items: 200}]\nanalysis: {figures: {length: mean(words)}}\n"
    )
    result = envelope("evaluate", "plan.yaml", "-o", "run", cwd=tmp_path)["result"]
    assert (result["level"], result["grades"][0]["level"], result["estimates"]) == ("recomputed", "B", 4)
    assert "figure_chosen_later" not in {each["code"] for each in result["caveats"]}
