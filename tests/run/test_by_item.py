"""A selectable pack: its roster, its shards, and resuming by item."""

import json
import os
import signal

import pytest

from tests.support.command import touchstone
from tests.support.rig import eventually
from tests.support.runs import CANARY, caveat_codes, codes
from touchstone.api.estimate import estimate
from touchstone.backends.local import egress as local_egress


def totals(result):
    return result.record.environment.cost.packs[0].totals


def test_the_roster_is_listed_once_with_no_secret_and_the_shards_split_it(quiz, monkeypatch):
    monkeypatch.setenv("API_KEY", CANARY)
    quiz.freeze(
        "assert ('API_KEY' in os.environ) != listing; assert 'shard' not in params; quiz(10)",
        system={"secrets": ["API_KEY"]},
        shards=3,
        replicates=2,
    )
    result = quiz.run()
    assert (result.complete, result.items, result.record.listed) == (True, 20, {"qa": 10})
    assert [row["item_id"] for row in quiz.rows()[:4]] == ["q0", "q3", "q6", "q9"]
    assert [entry["run_id"] for entry in quiz.ledger("unit_started")].count("qa-roster") == 1


def test_more_shards_than_items_start_no_pack_for_nothing(quiz):
    quiz.freeze("quiz(2)", shards=3)
    assert (quiz.run().complete, len(quiz.rows())) == (True, 2)
    assert [end["termination"] for end in quiz.ledger("unit_finished")].count("not_needed") == 1


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("rows()", "wrote no roster.jsonl"),
        ("Path('roster.jsonl').write_text('{\"item_id\": 1}\\n' * 2)", "2 rows"),
    ],
)
def test_nothing_is_asked_without_a_sound_roster(quiz, script, cause):
    quiz.freeze(script)
    result = quiz.run()
    assert cause in result.problems[0].message
    assert [entry["run_id"] for entry in quiz.ledger("unit_started")] == ["qa-roster"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_only_the_unanswered_are_paid_for_again(quiz, stop):
    go = quiz.root / "go"
    wait = f"def answer(n):\n  while n == 261 and not os.path.exists({str(go)!r}): time.sleep(0.02)"
    quiz.freeze(f"{wait}\nquiz(300, answer, tally={str(quiz.tally)!r})")
    harness = quiz.launch("--uncontained", "-j", "3")
    eventually(lambda: len(quiz.paid_for()) == 262)
    os.killpg(harness.pid, stop)
    _, said = harness.communicate(timeout=60)
    assert "Pack qa: 300 items, 300 calls planned." in said
    if stop == signal.SIGINT:
        assert f"touchstone run {quiz.lock} -o {quiz.out} --uncontained -j 3 --resume" in said
        assert len(quiz.rows()) == 261
    go.touch()
    result = quiz.run(resume=True, uncontained=True)
    assert (result.complete, quiz.paid_for()) == (True, sorted([*range(300), 261]))
    assert [row["item_id"] for row in quiz.rows()] == [f"q{n}" for n in range(300)]


@pytest.mark.needs("bwrap")
def test_rows_that_outlive_their_egress_log_say_so(quiz, work):
    stall = "lambda n: time.sleep(60 * (n == 3 and len(ids) == 5))"
    quiz.freeze(f"quiz(5, {stall})", system={"endpoints": ["http://127.0.0.1:9"]})  # never contacted
    harness = quiz.launch()
    written = "*/*/attempts/*/output/items.jsonl"
    eventually(lambda: any(rows.read_text().count("\n") == 3 for rows in work.glob(written)))
    os.killpg(harness.pid, signal.SIGKILL)
    harness.communicate(timeout=60)
    assert "egress_log_lost" in caveat_codes(quiz.run(resume=True))
    assert len(quiz.rows()) == 5
    quiz.freeze("quiz(5)", system={"endpoints": ["http://127.0.0.1:9"]})
    assert "egress_log_lost" not in caveat_codes(quiz.run(quiz.root / "undisturbed"))


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("complete", [False, True])
def test_a_timeout_does_not_hide_that_the_egress_log_was_cut(quiz, monkeypatch, complete):
    finish = local_egress.Egress.finish
    monkeypatch.setattr(local_egress.Egress, "finish", lambda self: finish(self)._replace(complete=complete))
    stall = "lambda n: time.sleep(60 * (n == 3))"
    system = {"endpoints": ["http://127.0.0.1:9"]}  # never contacted
    quiz.freeze(f"quiz(5, {stall})", system=system, timeout_seconds=2)
    assert ("egress_log_lost" in caveat_codes(quiz.run())) is not complete


def test_errors_are_asked_again_and_their_cost_is_in_the_total(quiz):
    quiz.freeze(
        f"quiz(10, lambda n: {{'error': 'busy'}} if n < 3 and len(ids) == 10 else {{}}, tally={str(quiz.tally)!r})"
    )
    assert "errors_retried" not in caveat_codes(quiz.run(uncontained=True))
    result = quiz.run(resume=True, uncontained=True)
    assert quiz.paid_for() == sorted([*range(10), 0, 1, 2])
    assert ["3 errors" in each.message for each in result.caveats if each.code == "errors_retried"] == [True]
    assert (len(quiz.rows()), any("error" in row for row in quiz.rows()), totals(result)) == (
        10,
        False,
        {"tokens": 130},
    )
    assert estimate(quiz.out).costs[0].total == 130
    assert quiz.run(resume=True, uncontained=True).reused == 1
    assert len(quiz.paid_for()) == 13


def test_a_final_error_is_not_asked_again_under_a_budget(quiz):
    errors = "lambda n: {'error': {0: 'filtered (final)', 1: 'busy'}.get(n, '')}"
    quiz.freeze(f"quiz(9, {errors}, tally={str(quiz.tally)!r})", budget={"tokens": 999})
    quiz.run(uncontained=True)
    assert quiz.run(resume=True, uncontained=True).complete
    assert quiz.paid_for() == sorted([*range(9), 1])


def test_a_pack_that_crashes_after_its_last_row_is_not_run_again(quiz):
    quiz.freeze("quiz(5); sys.exit(not listing)")
    assert codes(quiz.run()) == ["unit_failed", "run_incomplete"]
    result = quiz.run(resume=True)
    assert (result.complete, len(quiz.rows())) == (True, 5)
    assert "units_retried" in caveat_codes(result)


def test_an_item_that_is_always_skipped_leaves_the_run_complete(quiz):
    quiz.freeze("quiz(5, skip=lambda n: n == 2)")
    assert quiz.run().complete
    assert (quiz.run(resume=True).complete, len(quiz.rows())) == (True, 4)


def test_rows_of_items_that_were_not_given_do_not_count(quiz):
    quiz.freeze("quiz(6) if listing else rows(6)", shards=2)
    result = quiz.run()
    assert "answered items that it was not given" in result.problems[0].message
    assert (len(quiz.rows()), "rows_void" in caveat_codes(result)) == (6, True)


FIRST_TRY = """
first = not os.path.exists({mark!r})
Path({mark!r}).touch()
lines = [json.dumps({{'item_id': f'q{{n}}', 'outcome': {{'correct': not first or n % 2 == 0}}, 'cost': {{'tokens': 1}},
    'trace_ref': f't{{n}}'}}) + '\\n' for n in range(10 if first else 20)]
for n in range(len(lines)): Path(f't{{n}}').write_text(f'first={{first}}')
if first: {spoil}
Path('items.jsonl').write_text(''.join(lines))
sys.exit(first)
"""


@pytest.mark.parametrize(
    "spoil",
    [
        "pass",
        'lines.append(\'{"item_id": "q10", "outc\')',
        "lines.insert(2, 'Traceback\\n')",
        "lines.insert(2, lines[1].replace('false', 'true'))",
        'lines.insert(0, \'{"item_id": "q1", "outcome": {"correct": 7}}\\n\')',
    ],
)
def test_the_first_answers_of_any_pack_stand(project, spoil):
    project.freeze(FIRST_TRY.format(mark=str(project.root / "mark"), spoil=spoil))
    assert (project.run(uncontained=True).complete, project.rows()) == (False, [])
    result = project.run(resume=True, uncontained=True)
    assert [row["outcome"]["correct"] for row in project.rows()] == [True, False] * 5 + [True] * 10
    assert (totals(result), "dangling_traces" in caveat_codes(result)) == ({"tokens": 30}, False)
    estimate(project.out)
    assert touchstone("bundle", project.out).returncode == 0
    assert json.loads(touchstone("verify", project.out, "--json").stdout)["result"]["level"] == "recomputed"
    touchstone("report", project.out, "-o", project.root / "report.html", "--examples")
    assert "first=True" in (project.root / "report.html").read_text()


def test_progress_counts_rows_errors_and_spend_and_notices_silence(quiz):
    go, seen = quiz.root / "go", []
    wait = f"def answer(n):\n  while n == 8 and not os.path.exists({str(go)!r}): time.sleep(0.02)"
    wait += "\n  return {'error': 'x' * (n == 0)}"
    quiz.freeze(f"{wait}\nquiz(10, answer)", system={"prices": {"tokens": 50_000}})

    def listen(now):
        seen.append(now)
        if now.done == 8 and now.seconds_silent > 0.4:
            go.touch()

    quiz.run(uncontained=True, progress=listen)
    stalled = [now for now in seen if now.done == 8][-1]
    assert (stalled.calls, stalled.errors, stalled.spent) == (10, 1, {"tokens": 80, "money": 4})
    assert stalled.seconds_left > 0
    assert (seen[-1].done, seen[-1].finished, seen[-1].running) == (10, 1, 0)
