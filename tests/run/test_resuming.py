import errno
import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.rig import eventually
from tests.support.runs import caveat_codes, codes, disagreements, files
from touchstone.api.estimate import estimate
from touchstone.backends.local.backend import LocalBackend
from touchstone.errors import TouchstoneError
from touchstone.run import attempts, workspace


@pytest.fixture
def mended(project):
    """Replicate 1 of 3 fails until this file exists."""
    path = project.root / "mended"
    project.freeze(
        project.counting(f"rows(); sys.exit(replicate == 1 and not os.path.exists({str(path)!r}))"),
        replicates=3,
    )
    project.run(uncontained=True)
    return path


def test_only_unfinished_units_run_again_and_every_attempt_stays(project, mended):
    assert not project.run(resume=True, uncontained=True).complete
    mended.touch()
    result = project.run(lock=project.out, resume=True, uncontained=True)
    assert (result.complete, result.reused, project.paid_for()) == (True, 2, [0, 1, 1, 1, 2])
    assert sorted(path.name for path in (project.out / "runs").iterdir()) == [
        "qa-0",
        "qa-1",
        "qa-1.attempt-1",
        "qa-1.attempt-2",
        "qa-2",
    ]
    assert [entry["attempt"] for entry in project.ledger("unit_failed")] == [1, 2]
    assert "units_retried" in caveat_codes(result)
    project.run(out=project.root / "undisturbed", uncontained=True)
    assert (project.out / "items.jsonl").read_bytes() == (
        project.root / "undisturbed/items.jsonl"
    ).read_bytes()


def test_a_resumption_removes_stale_estimates_but_leaves_a_complete_run_alone(project, mended):
    estimate(project.out)
    mended.touch()
    project.run(resume=True, uncontained=True)
    assert not (project.out / "estimates.json").exists()
    estimate(project.out)
    before = files(project.out)
    assert project.run(resume=True).complete
    assert files(project.out) == before


def test_a_changed_lock_is_not_resumed(project, mended):
    project.freeze(replicates=3)
    before = files(project.out)
    assert codes(project.refusal(resume=True)) == ["plan_changed"]
    assert files(project.out) == before


def test_a_lock_changed_in_the_run_s_own_directory_is_not_resumed(project, mended):
    project.freeze(replicates=3)
    for name in ("plan.lock.json", "PLAN.sha256"):
        (project.lock / name).replace(project.out / name)
    assert codes(project.refusal(lock=project.out, resume=True)) == ["plan_changed"]


def test_a_run_whose_finished_units_were_edited_is_not_paid_for_further(project, mended):
    (project.out / "runs/qa-0/items.jsonl").write_text("")
    assert codes(project.refusal(resume=True, uncontained=True)) == ["unit_output_changed"]
    assert project.paid_for() == [0, 1, 2]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_finished_units_and_leaves_nothing_running(project, stop):
    go, pid = project.root / "go", project.root / "pid"
    wait = f"Path({str(pid)!r}).write_text(str(os.getpid()))\nwhile not os.path.exists({str(go)!r}): time.sleep(0.02)"
    project.freeze(project.counting(f"rows()\nif replicate != 1: sys.exit()\n{wait}"), replicates=3)
    harness = project.launch("--jobs=1", "--uncontained", "--json")
    eventually(lambda: pid.exists() and pid.read_text())
    os.killpg(harness.pid, stop)
    printed, _ = harness.communicate(timeout=60)
    eventually(lambda: not Path(f"/proc/{pid.read_text()}/cwd").exists())
    if stop != signal.SIGKILL:
        assert (harness.returncode, json.loads(printed)["problems"][0]["code"]) == (130, "interrupted")
        assert (len(project.rows()), disagreements(project.out)) == (10, [])
    go.touch()
    assert project.run(resume=True, uncontained=True).complete
    assert project.paid_for() == [0, 1, 1, 2]
    assert {(end["isolation"], end["egress_enforced"]) for end in project.ledger("unit_failed")} == {
        ("none", False)
    }
    assert project.ledger("unit_failed")[0]["termination"] == (
        "lost" if stop == signal.SIGKILL else "interrupted"
    )
    assert (project.out / "runs/qa-1.attempt-1/items.jsonl").exists()


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("step", ["screen", "directory_sha256", "move_whole"])
def test_a_unit_that_could_not_be_collected_is_not_paid_for_twice(project, monkeypatch, step):
    project.freeze(project.counting(), replicates=3)
    with monkeypatch.context() as patch:
        patch.setattr(attempts, step, full)
        assert codes(project.refusal(jobs=1, uncontained=True)) == ["disk_full"]
    assert project.paid_for() == [0]
    result = project.run(resume=True, uncontained=True)
    assert (result.complete, project.paid_for()) == (True, [0, 1, 2])
    assert "units_retried" not in caveat_codes(result)


def test_output_that_was_not_collected_before_a_restart_is_not_trusted(project, monkeypatch):
    project.freeze(project.counting())
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "screen", full)
        patch.setattr(workspace, "_booted", lambda: 0.0)
        project.refusal(uncontained=True)
    assert project.run(resume=True, uncontained=True).complete
    assert project.paid_for() == [0, 0]


def test_output_that_was_half_fetched_again_does_not_pass_for_the_whole(project, monkeypatch):
    def losing_touch(_, unit, *__):
        (unit.output / "items.jsonl").write_text('{"item_id": "q0"}\n')
        raise TouchstoneError.of("engine_unavailable", "No answer.", "Start it.")

    project.freeze()
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "screen", full)
        project.refusal()
        patch.setattr(LocalBackend, "survivors", lambda *_: {("qa-0", 1)})
        patch.setattr(LocalBackend, "run", losing_touch)
        project.refusal(resume=True)
    assert project.run(resume=True).complete
    assert len(project.rows()) == 10


@pytest.fixture
def cut_off(project, monkeypatch):
    """A run whose backend lost touch with its second unit, after that unit had written its output."""
    run = LocalBackend.run

    def losing_touch(self, unit, log, stop):
        end = run(self, unit, log, stop)
        if unit.run_id == "qa-1":
            raise TouchstoneError.of("engine_unavailable", "No answer.", "Start it.")
        return end

    monkeypatch.setenv("API_KEY", "the-first-value")
    leak = "Path('debug').write_text(os.environ['API_KEY'] * (replicate == 1 and 'first' in os.environ['API_KEY']))"
    project.freeze(f"rows(); {leak}", replicates=3, system={"secrets": ["API_KEY"]})
    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "run", losing_touch)
        assert "--resume" in str(project.refusal(jobs=1))
    assert (len(project.rows()), disagreements(project.out)) == (10, [])


def test_a_resumption_attaches_to_a_survivor_before_any_clean_up(project, cut_off, monkeypatch):
    calls, run = [], LocalBackend.run
    monkeypatch.setattr(LocalBackend, "survivors", lambda *_: {("qa-1", 1)})
    monkeypatch.setattr(LocalBackend, "clean_up", lambda *_: calls.append("clean up"))
    monkeypatch.setattr(LocalBackend, "run", lambda *a: calls.append((a[1].run_id, a[1].attempt)) or run(*a))
    project.run(resume=True, jobs=1)
    assert calls == [("qa-1", 1), ("qa-2", 1), "clean up"]
    assert len(project.ledger("unit_started")) == 3


def test_output_written_under_a_key_since_replaced_is_not_kept(project, cut_off, monkeypatch):
    monkeypatch.setenv("API_KEY", "the-second-value")
    assert project.run(resume=True).complete
    assert files(project.out / "runs/qa-1.attempt-1") == {}
