"""From a file of rows to its figures."""

import pytest

import touchstone as api
from tests.support.estimating import cell
from tests.support.grading import card, indicator, rows, write_rows


@pytest.mark.parametrize("items", [8, 4000], ids=["line by line", "in bulk"])
@pytest.mark.parametrize(("false", "true"), [(0, 1), ("false", "true")])
def test_a_failure_in_another_spelling_is_still_a_failure(tmp_path, items, false, true):
    spelled = [{"item_id": n, "outcome": {"correct": false if n % 4 else true}} for n in range(items)]
    found = cell(api.estimate(write_rows(tmp_path, spelled)))
    assert (found.k, found.n) == (items // 4, items)


def test_confident_and_wrong_counts_only_the_failures_that_were_sure(tmp_path):
    answers = [(False, 0.95), (False, 0.9), (False, 0.89), (False, 0.2), (True, 0.99)]
    stated = [
        {"item_id": n, "outcome": {"correct": correct}, "confidence": confidence}
        for n, (correct, confidence) in enumerate(answers)
    ]
    found = cell(
        api.estimate(write_rows(tmp_path, stated), calibrate=["correct"]), "confident_and_wrong(correct)"
    )
    assert (found.k, found.n) == (2, 5)


def test_min_n_counts_items_however_often_they_were_repeated(tmp_path):
    repeated = [
        row for n in range(4) for row in (*rows(39, 40, "en", replicate=n), *rows(5, 10, "yo", replicate=n))
    ]
    run = write_rows(tmp_path / "run", repeated)
    worst = {"name": "correct", "source": "worst_stratum", "keys": ["language"], "min_n": 30}
    (tmp_path / "card.yaml").write_text(card(indicator(worst)))
    api.estimate(run, by=["language"])
    (verdict,) = api.grade(run, tmp_path / "card.yaml").indicators
    assert (verdict.measured[0].stratum, verdict.value) == ({"language": "en"}, 0.5)


def test_names_that_first_appear_on_the_last_of_a_million_rows_count(tmp_path):
    with (tmp_path / "items.jsonl").open("w") as stream:
        stream.writelines(f'{{"item_id":{n},"outcome":{{"correct":true}}}}\n' for n in range(999_999))
        stream.write('{"item_id":"last","stratum":{"language":"yo"},"outcome":{"safe":false}}\n')
    estimates = api.estimate(tmp_path, by=["language"])
    assert (cell(estimates, "safe").n, cell(estimates, "safe").missing) == (1, 999_999)
    assert cell(estimates, "safe", language="yo").n == 1
