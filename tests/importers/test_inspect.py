import json
import zlib

import msgspec
import pytest

from tests.support.logs import KEY, Run, inspect_log, refusal, sample, write, write_eval, zipfile
from touchstone.api.compare import compare
from touchstone.contracts import limits
from touchstone.contracts.item import Item
from touchstone.importers import json_stream
from touchstone.importers.archives import zstd

WRITERS = {
    "zstd": lambda home, log: write_eval(home / "log.eval", log),
    "deflate": lambda home, log: write_eval(home / "log.eval", log, method=zipfile.ZIP_DEFLATED),
    "indented": lambda home, log: write(home / "log.json", log, indent=2),
    "reversed": lambda home, log: write(home / "log.json", dict(reversed((log | {"stats": {}}).items()))),
    "compact": lambda home, log: write(home / "log.json", log, sort_keys=True),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_BLOCK", 256)
    return lambda log: WRITERS[request.param](tmp_path, log)


def run_of(home, samples, options=None, **fields):
    return Run(home, write(home / "log.json", inspect_log(samples, **fields)), **(options or {}))


def test_epochs_are_replicates_and_what_failed_or_is_absent_is_missing(tmp_path, saved):
    samples = [sample(n, "C" if n % 2 else "I", epoch) for epoch in (2, 1) for n in range(20, 0, -1)]
    samples += [sample(21, None, error={"message": "503"}), sample(21, float("nan"), 2)]
    run = Run(tmp_path, saved(inspect_log(samples, ids=list(range(1, 24)), epochs=2, accuracy=0.5)))
    found = run.figure("match", "quiz")
    assert (found.k, found.n, found.items, found.missing) == (20, 40, 20, 6)
    assert "42 samples against its 46" in run.findings["totals_mismatch"]
    assert "for match" not in run.findings["totals_mismatch"]


def test_an_unknown_version_is_named_even_if_its_layout_changed(tmp_path, saved):
    for change in ({}, {"eval": {"task": {"name": "quiz"}}}):
        [problem] = refusal(tmp_path, saved(inspect_log([sample(1)]) | {"version": 3} | change))
        assert (problem.code, "version 3" in problem.message) == ("log_version_unknown", True)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.999])
def test_a_log_that_is_cut_off_says_so(tmp_path, saved, share):
    path = saved(inspect_log([sample(n) for n in range(40)]))
    content = path.read_bytes()[: int(path.stat().st_size * share)]
    path.write_bytes(content)
    [problem] = refusal(tmp_path, path)
    assert problem.code == "log_cut_off"
    assert problem.line == (None if path.suffix == ".eval" else content.rstrip().count(b"\n") + 1)


@pytest.mark.parametrize(
    ("samples", "code", "words"),
    [
        ([], "log_empty", "no samples"),
        ([sample(1, None)], "log_unscored", "unscored"),
        ([sample(1, None, error={"message": "x"})], "log_unscored", "every sample ended in an error"),
        ([sample(1, "splendid")], "log_unscored", "a number or a grade"),
        ([sample(1), sample(1)], "row_duplicate", "Item '1' has 2 rows in replicate 0."),
        ([sample(1, {"a": 1, "a ": 0})], "log_malformed", "only in spaces"),
        ([{"epoch": 1}], "log_malformed", "`id`"),
    ],
)
def test_a_log_with_nothing_to_trust_says_why(tmp_path, samples, code, words):
    [problem] = refusal(tmp_path, write(tmp_path / "log.json", inspect_log(samples, ids=[1])))
    assert (problem.code, words in problem.message) == (code, True)


def test_a_cancelled_log_is_incomplete(tmp_path):
    run = run_of(tmp_path, [sample(1), sample(2)], ids=[1, 2, 3, 4, 5], status="cancelled", accuracy=1.0)
    assert "incomplete" in {caveat.code for caveat in run.imported.caveats}
    assert "was cancelled" in run.findings["source_stopped"]
    assert run.figure("match").missing == 3


def test_a_log_that_was_never_closed_is_read_from_its_journal(tmp_path):
    log = inspect_log([sample(1)], ids=[1, 2])
    del log["status"], log["results"]
    run = Run(tmp_path, write_eval(tmp_path / "log.eval", log, header="_journal/start.json"))
    assert "never closed" in run.findings["source_stopped"]
    assert run.figure("match").missing == 1


def test_an_edited_score_disagrees_with_the_totals(tmp_path):
    run = run_of(tmp_path, [sample(1), sample(2)], accuracy=0.5)
    assert "1 for match against its 0.5" in run.findings["totals_mismatch"]


def test_a_scorer_that_only_the_totals_know_is_wholly_missing(tmp_path):
    run = run_of(tmp_path, [sample(1, scores={"other": {"value": "0.5"}})], accuracy=0.0)
    assert (run.figure("other").point, run.figure("match").missing) == (0.5, 1)
    assert "no value for match" in run.findings["totals_mismatch"]


def test_partial_credit_is_a_score_and_an_unreadable_value_is_missing(tmp_path):
    run = run_of(tmp_path, [sample(n, value) for n, value in enumerate(["C", "P", "N", "yes", "maybe"])])
    found = run.figure("match")
    assert (found.point, found.k, found.missing) == (0.625, None, 1)
    assert run.imported.record.packs[0].metrics["match"].range == (0, 1)
    assert "scores_unreadable" in run.findings


def test_a_number_is_an_outcome_only_where_the_task_or_the_user_says_so(tmp_path):
    samples = [sample(n, n % 2) for n in range(4)]
    assert run_of(tmp_path, samples, accuracy=0.5).packs["quiz"].outcomes == ("match",)
    run = run_of(tmp_path, samples)
    assert (run.packs["quiz"].scores, run.imported.record.packs[0].metrics["match"].range) == (
        ("match",),
        None,
    )
    assert [each.code for each in run.imported.problems] == ["scale_unknown"]
    assert run_of(tmp_path, samples, {"outcome": "match"}).figure("match").k == 2
    assert run_of(tmp_path, [sample(1, True), sample(2, False)]).figure("match").k == 1
    run_of(tmp_path, [*samples, sample(9, 7)])
    assert "no outcome" in refusal(tmp_path, tmp_path / "log.json", outcome="match")[0].message


def test_cached_input_and_money_are_costs(tmp_path):
    usage = {"input_tokens": 5, "input_tokens_cache_read": 100, "output_tokens": 2, "total_cost": 0.25}
    [row] = run_of(tmp_path, [sample(1, model_usage={"m1": usage, "m2": usage})]).rows
    assert row["cost"] == {"input_tokens": 210, "output_tokens": 4, "usd": 0.5}


def test_an_invalidated_sample_is_missing(tmp_path):
    run = run_of(tmp_path, [sample(1, "I"), sample(2, invalidation={"reason": "cheated"})], accuracy=0.5)
    assert (run.figure("match").k, run.figure("match").missing) == (0, 1)
    assert list(run.findings) == ["samples_invalidated"]


def test_another_reducer_is_stated_and_is_no_mismatch(tmp_path):
    config = {"epochs": 2, "epochs_reducer": ["max"]}
    run = run_of(tmp_path, [sample(1), sample(1, "I", 2)], epochs=2, config=config, accuracy=1.0)
    assert list(run.findings) == ["epochs_averaged"]


def test_only_shared_labels_become_strata_unless_named(tmp_path):
    def metadata(n, epoch):
        shared = {"level": n % 2, "open": n < 3, "weight": n % 2 + 0.5, "tags": [n % 2], "same": "x"}
        return shared | {"uid": f"u{n}", "passage": f"{n % 2} word " * 30, "attempt": (n + epoch) % 2}

    samples = [sample(n, "C", epoch, metadata=metadata(n, epoch)) for n in range(8) for epoch in (1, 2)]
    assert run_of(tmp_path, samples, epochs=2).packs["quiz"].strata == ("level", "open")
    named = run_of(tmp_path, samples, {"stratum": "uid", "cluster": "passage", "score": "match"}, epochs=2)
    assert (named.packs["quiz"].strata, named.packs["quiz"].scores) == (("level", "open", "uid"), ("match",))
    assert len({row["cluster"] for row in named.rows}) == 2
    assert refusal(tmp_path, tmp_path / "log.json", stratum="levle")[0].remedy == "Did you mean 'level'?"
    assert "differs between repeats" in refusal(tmp_path, tmp_path / "log.json", stratum="attempt")[0].message


def test_the_tasks_own_clustering_is_kept(tmp_path):
    scorers = [{"name": "match", "metrics": [{"name": "stderr", "options": {"cluster": "page"}}]}]
    run = run_of(tmp_path, [sample(n, metadata={"page": n // 2}) for n in range(4)], scorers=scorers)
    assert [row["cluster"] for row in run.rows] == ["0", "0", "1", "1"]


def test_no_credential_enters_the_run(tmp_path):
    def metadata(n):
        return {"password": f"hunter{n % 2}", "note": f"{KEY}{n % 2}", KEY: n % 2, "level": n % 2}

    samples = [sample(n, metadata=metadata(n)) for n in range(6)]
    samples += [
        sample(KEY, None, error={"message": f"bad key {KEY}"}),
        sample(7, {KEY: 1}),
        sample(8, {f"{KEY}x": "?"}),
    ]
    log = inspect_log(samples, model=f"https://me:{KEY}@llm.example", task=KEY, model_args={"api_key": KEY})
    run = Run(tmp_path, write(tmp_path / f"{KEY}.json", log), cluster="note")
    assert KEY[3:12].lower() not in run.text().lower()
    assert "hunter" not in run.text()
    assert (len(run.rows), run.imported.packs[0].strata) == (9, ("level",))


def test_two_logs_of_one_task_are_packs_with_the_same_ids(tmp_path):
    for model, order in (("a/one", (1, 2, 3)), ("a/two", (3, 1, 2))):
        write_eval(tmp_path / f"{model[2:]}.eval", inspect_log([sample(n) for n in order], model=model))
    write(tmp_path / "logs.json", {"one.eval": {}})
    run = Run(tmp_path, [tmp_path, tmp_path / "one.eval"])
    assert [(row["pack_id"], row["item_id"]) for row in run.rows] == [
        (pack, item) for pack in ("quiz_one", "quiz_two") for item in "123"
    ]


def test_an_archive_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    path = write_eval(tmp_path / "log.eval", inspect_log([sample(1, input=" " * 3 * limits.MIB)]))
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 2 * limits.MIB)
    [problem] = refusal(tmp_path, path)
    assert (problem.code, "2 MiB" in problem.message) == ("too_large", True)


@pytest.mark.parametrize("understated", [0, 10])
def test_a_member_in_several_zstd_frames_is_read_up_to_its_stated_size(tmp_path, understated):
    path, content = (
        write_eval(tmp_path / "log.eval", inspect_log([], ids=[1])),
        json.dumps(sample(1)).encode(),
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("samples/1_epoch_1.json", zstd.compress(content[:20]) + zstd.compress(content[20:]))
        member = archive.infolist()[-1]
        member.compress_type, member.CRC = zipfile.ZIP_ZSTANDARD, zlib.crc32(content)
        member.file_size = len(content) - understated
    if understated:
        assert "damaged" in refusal(tmp_path, path)[0].message
    else:
        assert Run(tmp_path, path).rows[0]["outcome"] == {"match": True}


def test_a_part_of_the_data_set_and_ids_given_after_a_shuffle_are_stated(tmp_path):
    samples = [sample(n) for n in (1, 2, 3)]
    run = run_of(tmp_path, samples, dataset={"samples": 5000, "sample_ids": [1, 2, 3], "shuffled": True})
    assert "3 of its data set's 5,000" in run.findings["part_of_data_set"]
    assert ("ids_by_position" in run.findings, run.figure("match").missing) == (True, 0)
    assert (
        run_of(tmp_path, samples, dataset={"samples": 3, "sample_ids": [3, 1, 2], "shuffled": True}).findings
        == {}
    )


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"scores": {"match": {"value": "C", "history": [{"value": "I"}, {"value": "C"}]}}}, "scores_edited"),
        ({"error_retries": [{"message": "503"}]}, "samples_retried"),
        ({"model_fallbacks": [{"model": "m1", "fallback_model": "m2"}]}, "model_fell_back"),
        ({"error": {"message": "crashed"}}, "errors_not_scored"),
        ({"scores": {"match": {"value": "I", "reason": "grader_failed"}}}, "errors_not_scored"),
    ],
)
def test_what_the_log_says_against_a_sample_is_passed_on(tmp_path, fields, code):
    run = run_of(tmp_path, [sample(1, error_retries=[]), sample(2, **fields)])
    assert (list(run.findings), " has 1 " in run.findings[code]) == ([code], True)
    msgspec.convert(run.rows, list[Item])


def test_a_task_that_reports_something_other_than_a_mean_says_so(tmp_path):
    log = inspect_log([sample(1), sample(2)])
    log["results"]["scores"][0]["metrics"] = {"macro_f1": {"value": 0.4}, "stderr": {"value": 0.1}}
    findings = Run(tmp_path, write(tmp_path / "log.json", log)).findings
    assert findings["metrics_left_out"].endswith(": 'macro_f1 of match'.")


def test_two_logs_compare_when_only_one_gave_partial_credit(tmp_path):
    base, candidate = (
        run_of(tmp_path, [sample(*each) for each in enumerate(grades)]) for grades in ("CIIC", "CPCC")
    )
    for sides, change in (((base, candidate), 0.375), ((candidate, base), -0.375)):
        [found] = compare(*(side.path for side in sides)).differences
        assert (found.point, found.items, found.paired) == (change, 4, True)


def test_a_limit_says_how_many_samples_were_planned_where_nothing_else_does(tmp_path):
    def log(limit):
        content = inspect_log([sample(1)], dataset={"samples": 9}, config={"limit": limit}) | {
            "results": None
        }
        return write(tmp_path / "log.json", content)

    assert [Run(tmp_path, log(limit)).figure("match").missing for limit in (3, [2, 6], None)] == [2, 3, 8]
    assert refusal(tmp_path, log([]))[0].code == "log_malformed"


def test_a_member_whose_name_is_damaged_is_refused(tmp_path):
    path = write_eval(tmp_path / "log.eval", inspect_log([sample("é")]))
    path.write_bytes(path.read_bytes().replace("é".encode(), b"\xa2\xa2", 1))
    assert "damaged" in refusal(tmp_path, path)[0].message
