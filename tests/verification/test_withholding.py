"""A copy without traces or inputs shows all that the bundle does, and none of their text."""

import json
import shutil
import subprocess
import zipfile

import pytest

from tests.register.conftest import Vendor
from tests.run.test_emitted_logs import EARLY_STOP, plan_for
from tests.support.bundles import FIXTURES, codes, edit_json, refusal, results, rows_directory, snapshot
from tests.support.command import envelope, touchstone
from tests.support.forging import rehash
from tests.support.logs import write
from touchstone import compare, evaluate, import_results, label, report, seal, verify, view
from touchstone.api.estimate import estimate
from touchstone.importers import emitted

FORMAT_1 = FIXTURES / "format-1"
BOTH = "traces,inputs"
SECRET = "the patient's own words"

# It repeats the text wherever it can, names a trace that it never writes, and fails its first attempt.
TALKATIVE = f"""\
import json, os, pathlib, sys
given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
out, params = pathlib.Path(given.get("--output-dir", "/output")), json.loads(given["--test-params"])
(out / "debug").mkdir()
for name in ("notes.txt", "result.json", "debug/items.jsonl"):
    (out / name).write_text({SECRET!r})
if params.get("list_items"):
    (out / "roster.jsonl").write_text("".join(json.dumps({{"item_id": str(n)}}) + "\\n" for n in range(30)))
    sys.exit()
(out / "roster.jsonl").write_text({SECRET!r})
ids = json.loads(pathlib.Path(os.environ["TOUCHSTONE_INPUT_DIR"], "item_ids.json").read_text())
with (out / "items.jsonl").open("w") as rows:
    for n in ids[:20]:
        if n != "3":
            (out / f"{{n}}.json").write_text(json.dumps({{"prompt": {SECRET!r}, "reply": n}}))
        row = {{"item_id": n, "outcome": {{"correct": int(n) % 3 > 0}}, "trace_ref": f"{{n}}.json"}}
        print(json.dumps(row), file=rows)
sys.exit(len(ids) > 20)
"""

pytestmark = pytest.mark.filterwarnings("ignore::touchstone.errors.TouchstoneWarning")


def talkative_run(home, **inputs):
    write(
        home / "pack/manifest.yaml",
        {"name": "t", "version": "1", "command": ["python3", "run.py"], "selectable": True},
    )
    (home / "pack/run.py").write_text(TALKATIVE)
    (home / "questions.txt").write_text("the questions")
    packs = [{"id": "talk", "path": "pack", "inputs": {"questions": "questions.txt", **inputs}}]
    plan = write(home / "plan.yaml", {"plan_name": "p", "access_tier": "t", "systems": {}, "packs": packs})
    assert "run_incomplete" in codes(refusal(evaluate, plan, home / "full"))
    return evaluate(plan, home / "full", resume=True)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return talkative_run(tmp_path_factory.mktemp("talkative")).path


@pytest.fixture
def copy(full, tmp_path):
    seal(full, withhold=BOTH, out=tmp_path / "copy")
    return tmp_path / "copy"


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    home = tmp_path_factory.mktemp("wrapped")
    return evaluate(plan_for(home, {"log.json": EARLY_STOP}), home / "full").path


def holding(bundle, text):
    return [path for path, content in snapshot(bundle).items() if content and text.encode() in content]


def assert_shows_the_same(copy, full, **trust):
    ours, theirs = verify(copy, **trust), verify(full, **trust)
    assert (ours.level, ours.sha256, ours.signer) == (theirs.level, theirs.sha256, theirs.signer)
    assert theirs.ok and results(ours) == results(theirs)
    assert [each for each in ours.caveats if each.code != "files_withheld"] == list(theirs.caveats)
    assert ours.withheld and f"This copy withholds {' and '.join(ours.withheld)}" in ours.conclusion


def test_a_copy_holds_none_of_the_text_and_keeps_every_caveat(full, copy):
    assert holding(full, SECRET) and (full / "runs/talk-0.attempt-1").is_dir()
    assert holding(copy, SECRET) == holding(copy, "the questions") == []
    assert "dangling_traces" in {each.code for each in verify(copy).caveats}
    assert_shows_the_same(copy, full)


@pytest.mark.needs("ssh-keygen", "openssl")
@pytest.mark.parametrize("name", ["copy", "copy.zip"])
def test_a_bundle_of_the_first_release_stays_authentic(tmp_path, name):
    made = envelope("bundle", FORMAT_1 / "run", "--withhold", BOTH, "-o", tmp_path / name)["result"]
    assert (made["withheld"], made["files"]) == (["traces", "inputs"], 14)
    trust = {"signers": FORMAT_1 / "allowed_signers", "tsa_cert": FORMAT_1 / "tsa-root.pem"}
    assert_shows_the_same(tmp_path / name, FORMAT_1 / "run", **trust)
    assert verify(FORMAT_1 / "with-prior.zip", inputs=[tmp_path / name]).level == "recomputed"
    assert "Withheld: traces and inputs (3 files)" in " ".join(
        touchstone("verify", tmp_path / name).stdout.split()
    )


def test_the_log_of_a_wrapping_pack_goes_with_its_traces(wrapped, tmp_path, monkeypatch):
    seal(wrapped, withhold="traces", out=(copy := tmp_path / "copy"))
    assert holding(copy, "Which is 2?") == [copy / "inputs/task/log.json"]
    assert_shows_the_same(copy, wrapped)
    assert "could not be checked against them" in verify(copy).conclusion
    monkeypatch.setattr(emitted, "READING", emitted.READING + 1)
    assert "log_read_otherwise" in {each.code for each in verify(copy).caveats}


def test_a_log_that_was_never_sealed_cannot_pass_for_withheld(wrapped, tmp_path):
    forged = shutil.copytree(wrapped, tmp_path / "forged")
    (forged / "runs/task-0/log.json").unlink()
    rehash(forged)
    assert "log_mismatch" in codes(refusal(seal, forged, withhold="traces", out=tmp_path / "copy"))
    assert not (tmp_path / "copy").exists()
    shutil.rmtree(forged / "runs/task-0/traces")
    (forged / "WITHHELD.json").write_text('{"withheld": ["traces"]}')
    assert codes(verify(forged)) == {"log_mismatch"}


def test_an_import_without_its_traces_still_follows_from_its_source(tmp_path):
    source = write(tmp_path / "log.json", EARLY_STOP)
    import_results(source, out=(full := tmp_path / "full"), traces=True)
    evaluate(full)
    made = seal(full, withhold=["traces", "inputs"], out=(copy := tmp_path / "copy"))
    assert (made.withheld, "nothing_to_withhold" in codes(made)) == (("traces",), True)
    assert holding(full, "Which is 2?") and not holding(copy, "Which is 2?")
    assert_shows_the_same(copy, full, inputs=[source])


@pytest.mark.needs("git")
def test_a_copy_stands_in_the_register_as_its_bundle_does(tmp_path):
    vendor = Vendor(tmp_path)
    (tmp_path / "results.csv").write_text(f"item,correct,prompt\n1,true,{SECRET}\n2,false,other\n")
    recipe = {"file": "results.csv", "id": "item", "outcome": "correct", "traces": True}
    full = vendor.evaluate("full", packs=[{"id": "qa", "import": recipe}])
    seal(full, withhold="traces", out=(copy := tmp_path / "copy"))
    assert holding(full, SECRET) and not holding(copy, SECRET)
    assert_shows_the_same(copy, full, register=vendor.register)
    assert "run 1 of 1" in vendor.verify(copy).conclusion


def test_an_earlier_run_among_the_inputs_goes_with_the_traces(full, tmp_path):
    shutil.copytree(full, tmp_path / "earlier")
    later = talkative_run(tmp_path, replies="earlier").path
    seal(later, withhold="traces", out=(copy := tmp_path / "copy"))
    assert (holding(copy, SECRET), holding(copy, "the questions")) == ([], [copy / "inputs/talk/questions"])
    assert_shows_the_same(copy, later)


def test_a_copy_as_an_input_is_named_by_its_bundle_hash(copy, tmp_path):
    later = talkative_run(tmp_path, replies="copy")
    assert any(verify(copy).sha256 in each.message for each in later.caveats)


@pytest.mark.parametrize("which", ["ours", "released"])
def test_no_other_file_can_be_left_out(copy, tmp_path, which):
    if which == "released":
        seal(FORMAT_1 / "run", withhold=BOTH, out=(copy := tmp_path / "released"))
    for path, content in snapshot(copy).items():
        if content is not None and path.name != "MANIFEST.json":
            path.unlink()
            verification = verify(copy)
            assert (results(verification)["intact"], "file_missing" in codes(verification)) == (
                "failed",
                True,
            )
            path.write_bytes(content)
    assert verify(copy).ok


@pytest.mark.parametrize(
    ("notice", "code"),
    [
        ({"withheld": ["traces", "inputs", "rows"]}, "withheld_unknown"),
        ({"withheld": ["traces", "inputs", "items.jsonl"]}, "withheld_unknown"),
        ({"withheld": ["traces", "inputs"], "files": ["gold.csv"]}, "withheld_unknown"),
        ({"withheld": []}, "withheld_unknown"),
        ({"withheld": ["traces"]}, "file_missing"),
    ],
)
def test_a_copy_cannot_claim_anything_else(copy, notice, code):
    (copy / "WITHHELD.json").write_text(json.dumps(notice))
    assert (codes(verify(copy)), results(verify(copy))["intact"]) == ({code}, "failed")


def test_a_copy_cannot_keep_only_the_traces_that_flatter(full, copy):
    shutil.copy(full / "runs/talk-0/25.json", copy / "runs/talk-0")
    assert codes(verify(copy)) == {"file_not_withheld"}


def test_a_copy_of_a_copy_withholds_no_less(full, copy, tmp_path):
    seal(full, withhold="inputs", out=tmp_path / "first.zip")
    again = seal(tmp_path / "first.zip", withhold="traces", out=tmp_path / "second", archive=True)
    assert [each.code for each in again.caveats].count("files_withheld") == 1
    assert verify(tmp_path / "second") == verify(again.archive) == verify(copy)


@pytest.mark.needs("ssh-keygen")
def test_a_copy_can_be_signed_and_archived(copy, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    archive = seal(copy, sign=tmp_path / "key", archive=True).archive
    assert verify(archive, signers=tmp_path / "key.pub").level == "authentic"
    assert "bundle/WITHHELD.json" in zipfile.ZipFile(archive).namelist()


def test_the_archive_of_a_copy_and_that_of_its_bundle_never_replace_each_other(full, tmp_path):
    bundle = shutil.copytree(full, tmp_path / "run")
    seal(bundle, withhold="traces", out=tmp_path / "run.zip")
    assert codes(refusal(seal, bundle, archive=True)) == {"file_exists"}
    assert codes(refusal(seal, bundle, withhold="inputs", out=tmp_path / "run.zip")) == {"file_exists"}


def test_what_is_refused_writes_nothing(full, tmp_path):
    unsealed, out = rows_directory(tmp_path / "rows"), tmp_path / "copy"
    before = snapshot(tmp_path)
    for source, options, code in [
        (full, {"withhold": "rows", "out": out}, "usage"),
        (full, {"withhold": "", "out": out}, "usage"),
        (full, {"withhold": BOTH}, "usage"),
        (unsealed, {"withhold": BOTH, "out": out}, "usage"),
        (full, {"withhold": BOTH, "out": unsealed}, "directory_not_empty"),
        (full, {"withhold": BOTH, "out": full / "copy"}, "bundle_sealed"),
        (FIXTURES / "touchstone-dqi-0.8.0", {"withhold": BOTH, "out": out}, "bundle_error"),
    ]:
        assert codes(refusal(seal, source, **options)) == {code}
    assert snapshot(tmp_path) == before


def test_the_author_is_told_of_text_that_stays(tmp_path):
    run = rows_directory(tmp_path / "run", count=1)
    edit_json(run / "items.jsonl", lambda row: row.update(reply=SECRET))
    write(run / "attachments/notes.json", {})
    seal(run)
    said = " ".join(touchstone("bundle", run, "--withhold", "traces", "-o", tmp_path / "copy").stderr.split())
    assert "1 attachment" in said and "'reply'" in said


def test_what_reads_a_copy_says_so_and_finds_the_same(full, copy, tmp_path):
    for page in (report(copy, examples=True).path, view(copy).path):
        assert "This copy withholds traces and inputs" in page.read_text() and SECRET not in page.read_text()
    assert "withheld from this copy" in view(copy).left_out[0]
    assert estimate(copy, out=tmp_path / "a") == estimate(full, out=tmp_path / "b")
    [problem] = label(copy, out=tmp_path / "sheet.csv", n=5).problems
    assert "withholds its traces" in problem.remedy
    compare(copy, full, out=tmp_path / "compared")
    assert verify(tmp_path / "compared", inputs=[full]).level == "recomputed"
    assert f"{copy} withholds" in verify(tmp_path / "compared", inputs=[copy]).conclusion


def test_a_bundle_derived_from_a_copy_is_a_copy_of_the_one_derived_from_the_bundle(full, copy, tmp_path):
    figures = ["again=rate(correct)"]
    ours = evaluate(copy, tmp_path / "ours", figures=figures, archive=True)
    theirs = evaluate(full, tmp_path / "theirs", figures=figures)
    assert_shows_the_same(ours.sealed.archive, theirs.path)
