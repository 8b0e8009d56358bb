import os
import shutil
import subprocess
import sys

import pytest

from tests.support.bundles import LEDGER, codes, refusal, rows_directory, snapshot
from tests.support.command import ROOT
from tests.support.runs_to_seal import PROJECT, graded, project_copy, ran
from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.plan import freeze
from touchstone.api.run import run_lock
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.bundle.occupancy import occupying
from touchstone.files.atomic import PARTIAL_SUFFIX


@pytest.fixture(scope="module")
def graded_run(tmp_path_factory):
    return graded(tmp_path_factory.mktemp("graded"))


@pytest.fixture
def run(graded_run, tmp_path):
    return shutil.copytree(graded_run, tmp_path / "run")


def refused(directory, **options):
    before = snapshot(directory.parent)
    error = refusal(seal, directory, **options)
    assert snapshot(directory.parent) == before
    return error


def caveat_codes(result):
    return {caveat.code for caveat in result.caveats}


def test_a_sealed_directory_and_any_inside_it_are_refused(run):
    seal(run)
    assert codes(refused(run)) == codes(refused(run / "runs/quiz-0")) == {"bundle_sealed"}


def test_a_directory_without_results_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    freeze(PROJECT / "plan.yaml", tmp_path / "lock")
    assert codes(refused(tmp_path / "empty")) == codes(refused(tmp_path / "lock")) == {"bundle_error"}


def test_a_link_is_refused(run):
    (run / "runs/quiz-0/link").symlink_to(PROJECT / "answers.txt")
    assert codes(refused(run)) == {"symlink"}


def test_a_run_that_is_going_or_was_killed_is_refused(run):
    with occupying(run):
        assert codes(refused(run)) == {"run_in_progress"}
    (run / LEDGER).write_bytes(b"".join((run / LEDGER).read_bytes().splitlines(keepends=True)[:-1]))
    assert codes(refused(run, allow_incomplete=True)) == {"run_not_closed"}


def test_an_incomplete_run_is_sealed_only_on_request_and_says_so(tmp_path):
    run = graded(tmp_path, skill=0)
    assert codes(refused(run)) == {"run_incomplete"}
    assert "incomplete" in caveat_codes(seal(run, allow_incomplete=True))
    verification = verify(run)
    assert (verification.level, "incomplete" in caveat_codes(verification)) == ("recomputed", True)
    assert "The run is incomplete." in verification.conclusion


def test_a_resumed_run_keeps_its_earlier_attempts(tmp_path):
    run = ran(tmp_path, skill=0)
    run_lock(tmp_path / "lock", run, resume=True, uncontained=True)
    assert (run / "runs/quiz-1.attempt-1").is_dir()
    assert "frozen_card_not_graded" in caveat_codes(seal(run, allow_incomplete=True))
    assert verify(run).level == "consistent"


def test_stale_estimates_are_refused(tmp_path):
    run = rows_directory(tmp_path / "rows")
    estimate(run)
    with (run / "items.jsonl").open("a") as rows:
        rows.write('{"item_id": "late", "outcome": {"correct": false}}\n')
    assert codes(refused(run)) == {"estimates_stale"}


def test_a_stale_grade_is_refused(run):
    card = (run / "score_card.yaml").read_text()
    (run / "score_card.yaml").write_text(card.replace("0.9}", "0.5}"))
    assert codes(refused(run)) == {"grade_stale"}
    (run / "score_card.yaml").write_text(card)
    grade(run)
    shutil.copy(PROJECT / "audit.yaml", run)
    assert "audit.yaml" in str(refused(run))


@pytest.mark.filterwarnings("ignore:.*has been removed")
def test_rows_edited_before_sealing_are_refused(run):
    rows = (run / "items.jsonl").read_text()
    (run / "items.jsonl").write_text(rows.replace("false", "true"))
    estimate(run)
    grade(run, audit=PROJECT / "audit.yaml")
    assert codes(refused(run)) == {"items_mismatch"}


@pytest.mark.filterwarnings("ignore:.*has been removed")
def test_choices_made_after_the_run_verify_and_are_labelled(run, tmp_path):
    (tmp_path / "late.yaml").write_text((PROJECT / "card.yaml").read_text().replace("0.9}", "0.5}"))
    (tmp_path / "gold.csv").write_text(
        "item_id,correct\n" + "".join(f"q{n},{n % 5 > 0}\n" for n in range(20))
    )
    estimate(run, seed=3, resamples=1000, gold=tmp_path / "gold.csv")
    (run / "audit.yaml").write_bytes((PROJECT / "audit.yaml").read_bytes().replace(b"\n", b"\r\n"))
    grade(run, tmp_path / "late.yaml", audit=run / "audit.yaml")
    assert "card_replaced_after_run" in caveat_codes(seal(run))
    verification = verify(run)
    assert verification.level == "recomputed"
    assert {"card_replaced_after_run", "resampling_chosen_later"} <= caveat_codes(verification)


def test_litter_is_removed_and_not_sealed(run):
    litter = [run / f".abc{PARTIAL_SUFFIX}", run / "ledger/.DS_Store"]
    for path in litter:
        path.write_text("half")
    seal(run)
    assert not any(path.exists() for path in litter)
    assert verify(run).level == "recomputed"


def test_a_plans_own_directory_is_never_swept_into_a_bundle(tmp_path):
    project = project_copy(tmp_path / "project")
    (project / ".env").write_text("KEY=hunter2")
    (project / ".git").mkdir()
    (project / ".git/config").write_text("hunter2")
    (project / "python").symlink_to("/usr/bin/python3")
    freeze(project / "plan.yaml", project)
    run_lock(project, project, uncontained=True)
    estimate(project)
    grade(project, audit=project / "audit.yaml")
    message = str(refused(project))
    assert all(name in message for name in (".env", ".git/", "answers.txt", "-o NEW_DIR"))

    before = snapshot(project)
    seal(project, out=tmp_path / "bundle")
    assert snapshot(project) == before
    assert verify(tmp_path / "bundle").level == "recomputed"
    private = (b"hunter2", (project / "answers.txt").read_bytes(), b"plan_directory")
    assert not [
        path
        for path, held in snapshot(tmp_path / "bundle").items()
        for secret in private
        if secret in (held or b"")
    ]


def test_a_copy_that_cannot_be_sealed_leaves_nothing(run, tmp_path):
    (run / "audit.yaml").unlink()
    assert codes(refused(run, out=tmp_path / "copy")) == {"grade_stale"}
    assert codes(refused(run, out=tmp_path)) == {"bundle_error"}


def test_a_copy_of_a_confidential_input_is_refused_even_as_an_attachment(run):
    (run / "attachments").mkdir()
    shutil.copy(PROJECT / "answers.txt", run / "attachments/notes.txt")
    assert codes(refused(run)) == {"confidential_copy"}


def test_so_is_a_copy_of_a_confidential_folder(tmp_path):
    project = project_copy(tmp_path / "project")
    (project / "answers/part").mkdir(parents=True)
    (project / "answers.txt").rename(project / "answers/part/one.txt")
    plan = project / "plan.yaml"
    plan.write_text(plan.read_text().replace("answers.txt", "answers"))
    freeze(plan, tmp_path / "lock")
    run = run_lock(tmp_path / "lock", tmp_path / "run", uncontained=True).path
    shutil.copytree(project / "answers", run / "attachments/kept")
    assert codes(refused(run, allow_incomplete=True)) == {"confidential_copy"}


def test_where_the_plan_lay_is_not_handed_over(run, tmp_path):
    (run / "plan.origin.json").write_text('{"plan_directory": "/home/me/a-client"}')
    assert codes(refused(run, sign=tmp_path / "no-key")) == {"signing_failed"}
    seal(run)
    assert not (run / "plan.origin.json").exists()
    assert verify(run).ok


def test_a_name_that_a_manifest_cannot_hold_is_refused(run):
    (run / "attachments").mkdir()
    (run / "attachments" / os.fsdecode(b"caf\xe9")).touch()
    assert codes(refused(run)) == {"not_utf8"}


@pytest.mark.parametrize(
    ("path", "code"),
    [("runs/quiz-0/my-notes.txt", "unit_output_changed"), ("inputs/quiz/questions", "input_mismatch")],
)
def test_a_file_changed_since_the_run_is_refused_before_anyone_signs(run, path, code):
    (run / path).write_text("mine")
    assert codes(refused(run)) == {code}


def test_a_kill_just_after_the_manifest_takes_its_place_leaves_a_sound_bundle(graded_run, tmp_path):
    def sealed_until(point):
        run = shutil.copytree(graded_run, tmp_path / str(point))
        argv = [sys.executable, ROOT / "tests/run/killed_at.py", str(point), run, "bundle", run]
        return run, subprocess.run(argv, capture_output=True, text=True).stdout

    last_step = int(sealed_until(0)[1].split()[-1]) - 1
    assert verify(sealed_until(last_step)[0]).level == "recomputed"
