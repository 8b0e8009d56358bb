"""Real files from other tools, against their producers' own figures."""

import statistics
from collections import defaultdict

import pytest

from tests.support.command import shared
from tests.support.logs import Run, refusal
from touchstone.api.estimate import estimate

PART = "part_of_data_set"


@pytest.mark.parametrize(
    ("path", "metric", "pack", "k", "n", "missing", "findings"),
    [
        ("inspect/scout_popularity.eval", "match", None, 63, 100, 0, set()),
        ("inspect/log_streaming_2epochs.eval", "match", None, 3, 4, 0, {PART}),
        ("inspect/popularity_cancelled.json", "match", None, 2, 3, 0, {"source_stopped", PART}),
        ("inspect/arc_qwen.json", "choice", None, 1, 3, 0, {PART}),
        ("lm-eval/olot_gsm8k", "exact_match,strict-match", None, 0, 3, 1316, {"totals_mismatch"}),
        (
            "lm-eval/pyfade_gsm8k",
            "exact_match,strict-match",
            "gsm8k_gemma3_12b_u1",
            1,
            3,
            97,
            {"totals_mismatch", PART},
        ),
        (
            "lm-eval/pyfade_mmlu_pro_plus",
            "exact_match,custom-extract",
            None,
            3,
            9,
            1391,
            {"totals_mismatch", "samples_absent", PART},
        ),
        ("promptfoo/two_providers_3_repeats.json", "pass", "steady", 27, 36, 0, {"errors_not_scored"}),
        ("promptfoo/two_providers_3_repeats.json", "pass", "flaky", 22, 27, 9, {"errors_not_scored"}),
        ("helm/eee_hellaswag", "exact_match", None, 3, 10, 0, set()),
    ],
)
def test_rates(tmp_path, path, metric, pack, k, n, missing, findings):
    run = Run(tmp_path, shared(f"data/{path}"))
    found = run.figure(metric, pack)
    assert (found.k, found.n, found.missing, set(run.findings)) == (k, n, missing, findings)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("header_only.json", "log_empty"),
        ("popularity_unscored.eval", "log_unscored"),
        ("zstd_retry.eval", "log_unscored"),
    ],
)
def test_logs_without_scores(tmp_path, name, code):
    assert [problem.code for problem in refusal(tmp_path, shared(f"data/inspect/{name}"))] == [code]


def test_partial_credit_over_three_epochs(tmp_path):
    run = Run(tmp_path, shared("data/inspect/vitals_claude_3epochs.json"))
    [metric] = run.imported.packs[0].scores
    found, by_item = run.figure(metric), defaultdict(list)
    for row in run.rows:
        by_item[row["item_id"]].append(row["score"][metric])
    assert (round(found.point, 4), found.items, found.n, run.findings) == (0.6012, 28, 84, {})
    assert round(statistics.stdev(map(statistics.mean, by_item.values())) / 28**0.5, 4) == 0.0754
    # Three of its questions are there twice, under two ids, which widens the interval a little.
    assert len({row["fingerprint"] for row in run.rows}) == 25
    assert 0.0754 < (found.high - found.low) / 2 / 1.96 < 0.0754 * 1.15


def test_promptfoo_tests_that_apply_to_only_some_prompts(tmp_path):
    run = Run(tmp_path, shared("data/promptfoo/v3_nicheiq_all_fail.json"))
    assert [row["outcome"]["pass"] for row in run.rows] == [False] * 30
    assert (sum(pack.absent for pack in run.imported.packs), set(run.findings)) == (
        0,
        {"checks_failed", "answers_cached"},
    )


def test_helm_splits(tmp_path):
    run = Run(tmp_path, shared("data/helm/eee_narrative_qa"))
    assert (round(run.figure("f1_score", "narrative_qa_test").point, 6), run.findings) == (0.174242, {})


def test_calibration(tmp_path):
    run = Run(
        tmp_path,
        shared("data/calibration/snacks.csv"),
        outcome="true_label==pred_label",
        confidence="confidence",
    )
    assert (run.figure("correct").k, run.figure("correct").n) == (822, 952)
    assert round(estimate(run.path).calibration[0].ece, 6) == 0.024427
