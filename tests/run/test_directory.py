import errno
import fcntl
import json
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.runs import codes, files, traces_of
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.bundle.occupancy import LOCK_FILE, occupying

READ_INPUT = "rows(int((inputs / 'size').read_text()))"


def test_a_lock_that_was_edited_is_refused(project):
    project.freeze()
    lock = project.lock / "plan.lock.json"
    lock.write_text(lock.read_text().replace("black_box", "white_box"))
    assert codes(project.refusal()) == ["plan_hash_mismatch"]
    assert not project.out.exists()


@pytest.mark.parametrize("downgraded", [False, True])
def test_a_lock_whose_egress_is_no_host_name_never_runs(project, downgraded):
    project.freeze()
    (pack,) = json.loads((project.lock / "plan.lock.json").read_text())["packs"]
    project.edit_lock(lock_format=5, packs=[pack | {"egress": ["https://api.example.test"]}])
    assert "host names only" in str(project.refusal(allow_unenforced_egress=downgraded))
    assert not project.out.exists()


def test_every_broken_pin_is_named_before_anything_is_written(project, work):
    (project.root / "size").write_text("3")
    (project.root / "gone").write_text("soon")
    project.freeze(inputs={"size": "size", "gone": "gone"})
    (project.root / "size").write_text("4")
    (project.root / "gone").unlink()
    project.declare("# edited")
    assert sorted(codes(project.refusal(out=project.out / "deeper"))) == [
        "pin_mismatch",
        "pin_mismatch",
        "pin_missing",
    ]
    assert not project.out.exists()
    assert files(work) == {}


def test_only_the_lock_its_hash_and_its_stamps_are_copied(project):
    project.freeze()
    (project.lock / "anchors").mkdir()
    for name in ("anchors/plan.lock.json.tsr", "anchors/PLAN.sha256.ots", "anchors/mine", "notes.txt"):
        (project.lock / name).write_text(name)
    project.run()
    stamps = {"anchors/plan.lock.json.tsr", "anchors/PLAN.sha256.ots"}
    run = {"environment.json", "items.jsonl", "ledger/RUNLOG.jsonl", "runs/qa-0/items.jsonl"}
    assert set(files(project.out)) == {"plan.lock.json", "PLAN.sha256"} | stamps | run


def test_a_run_may_go_into_the_lock_s_own_directory(project):
    project.freeze()
    (project.lock / "notes.txt").write_text("mine")
    before = files(project.lock)
    assert project.run(out=project.lock).complete
    assert before.items() <= files(project.lock).items()


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("out", "thesis.tex"),
        ("lock", "items.jsonl"),
        ("lock", "estimates.json"),
        ("lock", "runs/qa-0/mine"),
        ("lock", "ledger/RUNLOG.jsonl"),
    ],
)
def test_a_user_s_files_are_neither_overwritten_nor_swept_up(project, place, name):
    project.freeze()
    out = project.root / place
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("mine")
    before = files(out)
    assert codes(project.refusal(out=out, resume=True)) == ["directory_in_use"]
    assert files(out) == before


def test_a_run_is_not_repeated_into_its_directory(project):
    project.freeze()
    project.run()
    assert codes(project.refusal()) == ["run_exists"]
    seal(project.out)
    assert codes(project.refusal(resume=True)) == ["bundle_sealed"]


def network_locks(monkeypatch, directories, files):
    """How a file server answers: True grants every lock, an errno refuses, and None locks as a disk does."""
    real = fcntl.flock

    def flock(descriptor, operation):
        answer = directories if stat.S_ISDIR(os.fstat(descriptor).st_mode) else files
        if answer is None:
            real(descriptor, operation)
        elif answer is not True:
            raise OSError(answer, os.strerror(answer))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.parametrize(
    "locks", [(None, None), (True, None), (errno.EBADF, None), (errno.ENOLCK, errno.ENOLCK)]
)
def test_a_second_run_into_one_directory_is_refused(project, monkeypatch, locks):
    network_locks(monkeypatch, *locks)
    project.freeze()
    project.out.mkdir()
    with occupying(project.out):
        assert codes(project.refusal(resume=True)) == ["run_in_progress"]
    assert not any(project.out.iterdir())
    held = []
    assert project.run(progress=lambda _: held.append((project.out / LOCK_FILE).exists())).complete
    assert all(held) and not (project.out / LOCK_FILE).exists()


def test_a_lock_that_outlives_its_process_by_a_moment_stops_nobody(tmp_path):
    inherited = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(inherited, fcntl.LOCK_EX)
    threading.Timer(0.05, os.close, [inherited]).start()
    with occupying(tmp_path):
        assert (tmp_path / LOCK_FILE).exists()


def test_a_lock_file_left_by_a_kill_stops_a_run_only_where_nothing_can_be_locked(project, monkeypatch):
    project.freeze()
    project.out.mkdir()
    (project.out / LOCK_FILE).touch()
    with monkeypatch.context() as patch:
        network_locks(patch, errno.ENOSYS, errno.ENOSYS)
        assert "remove the file" in str(project.refusal())
    assert project.run().complete


def test_two_runs_of_one_plan_at_once_both_succeed(project):
    project.freeze("time.sleep(0.2); rows()", replicates=2)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(project.run, [project.root / "one", project.root / "other"])
    assert one.complete and other.complete
    assert files(one.path / "runs") == files(other.path / "runs")


def test_a_bundle_runs_again_from_its_own_inputs(project, tmp_path, work):
    (project.root / "size").write_text("3")
    (project.root / "private").mkdir()
    (project.root / "private/key").write_text("patients")
    project.freeze(READ_INPUT, inputs={"size": "size", "private": {"path": "private", "confidential": True}})
    project.run()
    assert files(project.out / "inputs") == {"qa/size": b"3"}
    assert traces_of("patients", project.out, work) == []
    seal(project.out)
    bundle = shutil.move(project.out, tmp_path / "bundle")
    (project.root / "size").write_text("99")
    refusal = project.refusal(lock=bundle)
    assert codes(refusal) == ["pin_missing"] * 2
    assert "--plan-dir" in str(refusal)
    project.run(lock=bundle, plan_dir=project.root)
    assert (project.out / "items.jsonl").read_bytes() == (bundle / "items.jsonl").read_bytes()


def test_an_input_that_packs_share_takes_its_room_once(project):
    (project.root / "size").write_text("3")
    inputs = {"size": "size", "code": "pack"}
    project.freeze(READ_INPUT, inputs=inputs, others=[project.pack(READ_INPUT, id="other", inputs=inputs)])
    project.run()
    for name in ("size", "code/run.py"):
        assert (project.out / "inputs/qa" / name).samefile(project.out / "inputs/other" / name)
    assert not (project.out / "inputs/qa/size").samefile(project.root / "size")
    assert verify(seal(project.out, archive=True).archive).ok


def test_many_output_files_are_all_kept(project):
    project.freeze("rows()\nfor n in range(300): Path(f'trace{n}').write_text(str(n))")
    assert project.run().complete
    assert len(files(project.out / "runs/qa-0")) == 301
