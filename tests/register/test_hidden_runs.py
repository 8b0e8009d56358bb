"""The ordinary ways to hide a run, and the honest runs that must not look like them."""

import shutil
import time

import pytest

import touchstone as api
from tests.support.command import envelope, touchstone
from tests.support.forging import rehash
from tests.support.notaries import new_signer
from tests.support.runs import Project, codes
from touchstone.errors import TouchstoneError
from touchstone.register.repository import append

pytestmark = pytest.mark.needs("git")


def listed(verification):
    [standing] = verification.standings
    return [(run.number, run.this, len(run.bundles)) for run in standing.runs]


def test_an_only_run_meets_the_requirement_once_the_register_is_read(vendor):
    bundle = vendor.evaluate("one")
    found = vendor.verify(bundle)
    assert found.reaches("recomputed", allow_imported=True)
    assert found.standings[0].runs[0].bundles == (found.sha256,)
    assert "This is run 1 of 1 in the register" in found.conclusion and "never announced" in found.conclusion

    unread = api.verify(bundle)
    assert unread.ok and "Nothing shows this to be the only run" in unread.conclusion
    assert not unread.reaches("intact")
    required = ("verify", bundle, "--require", "recomputed", "--allow-imported")
    assert "--register GIT_URL" in touchstone(*required, expect=3).stderr
    touchstone(*required, "--allow-other-runs")
    touchstone(*required, "--register", "runs.git", cwd=vendor.root)


def test_the_best_of_three_is_shown_with_the_others(vendor):
    first = vendor.evaluate("first")
    best = vendor.evaluate("best")
    vendor.run("never_sealed")
    assert listed(vendor.verify(best)) == [(1, False, 1), (2, True, 1), (3, False, 0)]
    command = ("verify", best, "--register", vendor.register, "--require", "recomputed", "--allow-imported")
    printed = touchstone(*command, expect=3).stdout
    assert api.verify(first).sha256 in printed and "No bundle" in printed and "run 2 of 3" in printed
    assert len(envelope(*command, "--allow-other-runs")["result"]["standings"][0]["runs"]) == 3


def test_a_report_gives_a_count_only_from_a_register_that_its_author_gave(vendor):
    vendor.run("first")
    key = new_signer(vendor.root / "keys").key
    done = api.evaluate(vendor.plan(), vendor.root / "second", sign=key)
    assert "Nothing shows this to be the only run" in (own := done.report.read_text()) and " of 2" not in own
    assert sum(b"SSH SIGNATURE" in path.read_bytes() for path in vendor.checkout().glob("entries/*/*")) == 2
    touchstone("report", done.path, "--register", vendor.register, "-o", page := vendor.root / "page.html")
    assert "run 2 of 2 announced, in a register chosen by this report" in page.read_text()
    assert "Nothing shows" not in page.read_text()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 8},
        {"plan_name": "Final"},
        {"pack": "qa2"},
        {"model": "bot-1-alias"},
        {"plan_name": "Final", "seed": 8, "settings": {"note": "again"}},
    ],
    ids=str,
)
def test_a_changed_plan_is_still_the_plan(vendor, change):
    vendor.run("first")
    found = vendor.verify(vendor.evaluate("second", **change))
    assert listed(found) == [(1, False, 0), (2, True, 1)] and not found.reaches("intact")


def test_other_plans_are_listed_by_system_or_signer_and_do_not_count(vendor):
    signer = new_signer(vendor.root / "keys")
    vendor.run("system", plan_name="Safety", pack="safety")
    vendor.run("signer", signer.key, plan_name="B", pack="b", model="b")
    vendor.run("stranger", new_signer(vendor.root / "other").key, plan_name="C", pack="c", model="c")
    found = vendor.verify(vendor.evaluate("ours", signer.key), signers=signer.public)
    assert found.reaches("authentic", allow_imported=True) and "3 runs of other plans" in found.conclusion
    runs = found.standings[0].runs
    assert [run.shares for run in runs] == [("system",), ("signer",), ("plan", "signer")]
    assert runs[0].signer is None and runs[1].signer == runs[2].signer
    assert runs[1].signer.startswith("SHA256:")


def test_signing_later_signs_the_entry_and_a_borrowed_signature_names_nobody(vendor):
    bundle = vendor.evaluate("one")
    api.seal(bundle, sign=new_signer(vendor.root / "keys").key, register=vendor.register)
    entries = [path.read_bytes() for path in vendor.checkout().glob("entries/*/*")]
    [signature] = filter(None, (entry.partition(b"\n")[2] for entry in entries))
    [start] = (entry for entry in entries if b'"started"' in entry)
    append(str(vendor.register), start + signature)
    own, borrowed = vendor.verify(bundle).standings[0].runs
    assert own.signer and len(own.bundles) == 1 and borrowed.signer is None


def test_a_derived_bundle_is_the_same_run_and_does_not_shed_the_others(vendor):
    derived = api.evaluate(
        vendor.evaluate("one"),
        vendor.root / "derived",
        figures={"r": "rate(correct)"},
        register=vendor.register,
    ).path
    found = vendor.verify(derived)
    assert listed(found) == [(1, True, 2)] and found.reaches("intact")
    assert "sealed as 2 different bundles" in found.conclusion
    vendor.run("two")
    assert not vendor.verify(derived).reaches("intact")


def test_a_reader_pushes_nothing_to_the_register_that_a_bundle_names(vendor):
    theirs, mine = vendor.evaluate("theirs"), vendor.root / "mine"
    tip, key = vendor.git("rev-parse", "register"), new_signer(vendor.root / "keys").key
    said = envelope("evaluate", theirs, "-o", mine, "--sign", key)
    assert [each["code"] for each in said["problems"]] == ["bundle_unannounced"]
    touchstone("bundle", theirs, "--sign", key, "--archive")
    rerun = ("run", theirs, "-o", vendor.root / "again", "--plan-dir", vendor.root)
    assert "--register" in touchstone(*rerun, expect=1).stderr
    for command in (rerun, ("bundle", mine)):
        assert "another register" in touchstone(*command, "--register", mine, expect=1).stderr
    assert vendor.git("rev-parse", "register") == tip and not vendor.verify(mine).ok

    touchstone("bundle", mine, "--register", vendor.register)
    assert vendor.verify(mine).reaches("intact")
    touchstone(*rerun, "--register", vendor.register)
    assert listed(vendor.verify(mine)) == [(1, True, 2), (2, False, 0)]


def test_a_comparison_carries_the_other_runs_of_its_sides(vendor):
    base = vendor.evaluate("base", plan_name="Old", model="bot-0")
    vendor.run("hidden")
    sides = [base, vendor.evaluate("candidate")]
    touchstone("compare", *sides, "-o", change := vendor.root / "change")
    found = vendor.verify(change, inputs=sides)
    assert [each.alone for each in found.standings] == [True, False] and not found.reaches("intact")
    assert not api.verify(change, inputs=sides).reaches("intact")
    assert not vendor.verify(change).reaches("intact")


def test_a_baseline_from_before_the_register_is_no_failure(vendor):
    sides = [vendor.evaluate("base", register=None), vendor.evaluate("candidate")]
    touchstone("compare", *sides, "-o", change := vendor.root / "change")
    found = vendor.verify(change, inputs=sides)
    assert found.ok and "is not in the register" in found.conclusion and not found.reaches("intact")


@pytest.fixture
def stopped(vendor):
    """A run of a real pack, whose one unit fails until the file `mended` exists."""
    project = Project(vendor.root)
    script = f"import os\nassert os.path.exists({str(vendor.root / 'mended')!r})\nrows()"
    project.freeze(project.counting(script), plan={"register": str(vendor.register)})
    assert not project.run(uncontained=True).complete
    (vendor.root / "mended").touch()
    return project


def test_a_resumed_run_is_one_run(vendor, stopped):
    stopped.run(resume=True, uncontained=True)
    stopped.run(resume=True, uncontained=True)
    sealed = api.seal(stopped.out, out=vendor.root / "copy").path
    assert listed(found := vendor.verify(sealed)) == [(1, True, 1)] and found.reaches("consistent")
    assert "resumed 1 time." in found.conclusion


def test_a_copy_with_files_withheld_is_the_announced_bundle(vendor, stopped):
    stopped.run(resume=True, uncontained=True)
    api.seal(stopped.out)
    touchstone("bundle", stopped.out, "--withhold", "traces", "-o", copy := vendor.root / "copy")
    assert listed(vendor.verify(copy)) == [(1, True, 1)]


def test_each_resumed_copy_of_a_directory_is_a_run(vendor, stopped):
    copy = shutil.copytree(stopped.out, vendor.root / "copy")
    stopped.run(resume=True, uncontained=True)
    stopped.run(copy, resume=True, uncontained=True)
    assert listed(vendor.verify(api.seal(copy).path)) == [(1, False, 0), (2, True, 1)]


def test_a_copy_from_before_the_end_cannot_take_the_runs_place(vendor, stopped):
    ledger = stopped.out / "ledger/RUNLOG.jsonl"
    ledger.write_text(ledger.read_text().splitlines(keepends=True)[0])
    shutil.rmtree(stopped.out / "runs")
    stopped.run(resume=True, uncontained=True)
    assert listed(vendor.verify(api.seal(stopped.out).path)) == [(1, False, 0), (2, True, 1)]


def test_a_run_that_outlasts_the_register_is_kept_and_sealed_later(vendor):
    project, away = Project(vendor.root), vendor.root / "away"
    script = f"import os\nos.rename({str(vendor.register)!r}, {str(away)!r})\nrows()"
    project.freeze(script, plan={"register": str(vendor.register)})
    result = project.run(uncontained=True)
    assert result.complete and "register_unreachable" in codes(result)
    away.rename(vendor.register)
    assert vendor.verify(api.seal(project.out).path).reaches("consistent")


def test_a_killed_run_is_resumed_as_the_same_run(vendor):
    project, mark = Project(vendor.root), vendor.root / "mark"
    script = f"import time\nopen({str(mark)!r}, 'w')\ntime.sleep(2)\nrows()"
    project.freeze(script, plan={"register": str(vendor.register)})
    with project.launch("--uncontained") as process:
        while not mark.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    project.run(resume=True, uncontained=True)
    assert listed(vendor.verify(api.seal(project.out).path)) == [(1, True, 1)]


def test_nothing_runs_or_is_sealed_while_the_register_is_away(vendor, stopped):
    away = vendor.register.rename(vendor.root / "away")
    for options in ({"resume": True}, {"out": vendor.root / "fresh"}):
        assert codes(stopped.refusal(uncontained=True, **options)) == ["register_unreachable"]
    with pytest.raises(TouchstoneError, match="Nothing was run"):
        vendor.run("imported")
    assert stopped.paid_for() == [0] and not (vendor.root / "imported/items.jsonl").exists()
    with pytest.raises(TouchstoneError, match="Nothing was sealed"):
        api.seal(stopped.out, allow_incomplete=True, archive=True)
    assert not (stopped.out / "MANIFEST.json").exists() and not (vendor.root / "out.zip").exists()

    away.rename(vendor.register)
    stopped.run(vendor.root / "fresh", uncontained=True)
    assert listed(vendor.verify(api.seal(vendor.root / "fresh").path)) == [(1, False, 0), (2, True, 1)]


def test_a_bundle_that_was_sealed_by_other_means_fails(vendor):
    bundle = vendor.evaluate("one")
    (bundle / "estimates.csv").unlink(missing_ok=True)
    (bundle / "attachments").mkdir()
    (bundle / "attachments/note.txt").write_text("later")
    rehash(bundle)
    assert api.verify(bundle).ok and codes(vendor.verify(bundle)) == ["bundle_unannounced"]


def test_a_run_without_the_register_or_in_another_one_fails_and_still_lists_the_rest(vendor):
    vendor.run("first")
    vendor.git("init", "-q", "--bare", own := vendor.root / "own.git")
    for name, register in (("none", None), ("own", str(own))):
        found = vendor.verify(vendor.evaluate(name, register=register))
        assert not found.ok and codes(found) == ["run_unannounced"] and listed(found) == [(1, False, 0)]
    assert str(own) in found.problems[0].message


def test_a_copy_of_the_register_says_that_it_is_one(vendor):
    bundle = vendor.evaluate("one")
    mirror = shutil.copytree(vendor.register, vendor.root / "mirror.git")
    shutil.rmtree(vendor.register)  # which shows too that the plan's address is not contacted
    assert "The plan names another address" in api.verify(bundle, register=mirror).conclusion
    assert api.verify(bundle).ok


@pytest.mark.parametrize("how", ["deleted", "changed", "deleted in a merge"])
def test_a_later_commit_cannot_take_an_entry_back(vendor, how):
    best = vendor.evaluate("best")
    vendor.run("worse")
    checkout = vendor.checkout()
    entry = checkout / vendor.git("show", "--name-only", "--format=", at=checkout)
    if how == "deleted in a merge":
        vendor.git("reset", "-q", "--hard", "HEAD~", at=checkout)
        vendor.git("merge", "-q", "--no-ff", "-s", "ours", "-m", "Merge", "origin/register", at=checkout)
    else:
        entry.unlink() if how == "deleted" else entry.write_text("{}")
    vendor.push(checkout)
    found = vendor.verify(best)
    assert not found.ok and codes(found) == ["register_altered"]
    assert listed(found) == [(1, True, 1), (2, False, 0)]


def test_a_forced_push_cannot_take_out_an_earlier_run(vendor):
    vendor.run("worse")
    best = vendor.evaluate("best")
    checkout = vendor.checkout()
    (checkout / vendor.git("show", "--name-only", "--format=", "HEAD~2", at=checkout)).unlink()
    vendor.git("checkout", "-q", "--orphan", "fresh", at=checkout)
    vendor.git("commit", "-qam", "Start again", at=checkout)
    vendor.git("push", "-q", "--force", "origin", "fresh:register", at=checkout)
    assert codes(vendor.verify(best)) == ["register_altered"]
    vendor.git("update-ref", "-d", "refs/heads/register")
    assert codes(vendor.verify(best)) == ["run_unannounced"]
