"""Each edit is sealed again twice: with a fresh manifest, and with every inner hash repaired as well."""

import json
import shutil

import pytest

from tests.support.bundles import LEDGER, codes, edit_json, refusal, reseal, results, sha256
from tests.support.forging import edit_lines, rehash
from tests.support.notaries import PENDING
from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.items import merge, reader
from touchstone.notary.services import request_anchor
from touchstone.verify import verifier
from touchstone.workflows.verify import opened


def in_json(name, change):
    return lambda bundle: edit_json(bundle / name, change)


def in_lines(name, change):
    return lambda bundle: edit_lines(bundle / name, change)


def in_text(name, old, new):
    def edit(bundle):
        text = (bundle / name).read_text()
        assert old in text
        (bundle / name).write_text(text.replace(old, new, 1))

    return edit


def added(name, text="{}"):
    def edit(bundle):
        (bundle / name).parent.mkdir(exist_ok=True, parents=True)
        (bundle / name).write_text(text)

    return edit


def keep_passes(rows):
    rows[:] = [row for row in rows if row["outcome"]["correct"]]


def drop_a_unit(events):
    events[:] = [event for event in events if event.get("run_id") != "quiz-1"]


def first_estimate(**fields):
    return in_json("estimates.json", lambda estimates: estimates["estimates"][0].update(fields))


EDITS = {
    "a limit": (first_estimate(low=0.99), "estimate_mismatch"),
    "a count": (first_estimate(n=480), "estimate_mismatch"),
    "an unknown method": (first_estimate(method="trust_me/9"), "estimate_mismatch"),
    "a cell dropped": (in_json("estimates.json", lambda each: each["estimates"].pop(1)), "estimate_mismatch"),
    "a caveat dropped": (in_json("estimates.json", lambda each: each["caveats"].pop()), "estimate_mismatch"),
    "the grouping": (
        in_json("estimates.json", lambda each: each["settings"].update(by=[])),
        "estimate_mismatch",
    ),
    "a later format": (
        in_json("estimates.json", lambda each: each.update(estimates_format=99)),
        "file_malformed",
    ),
    "an older format": (
        in_json("estimates.json", lambda each: each.pop("estimates_format")),
        "estimates_stale",
    ),
    "the spreadsheet": (in_text("estimates.csv", "language=yo", "language=en"), "csv_mismatch"),
    "a grade": (
        in_json("scorecard.json", lambda each: each["indicators"][0].update(level="A")),
        "grade_mismatch",
    ),
    "the gate": (in_json("scorecard.json", lambda each: each["gate"].update(result="met")), "grade_mismatch"),
    "its caveats": (in_json("scorecard.json", lambda each: each.update(caveats=[])), "grade_mismatch"),
    "the card": (in_text("score_card.yaml", "threshold: 0.9}", "threshold: 0.5}"), "grade_mismatch"),
    "the audit": (in_text("audit.yaml", "level: C", "level: A"), "grade_mismatch"),
    "failing rows": (in_lines("items.jsonl", keep_passes), "items_mismatch"),
    "a unit's rows": (in_lines("runs/quiz-0/items.jsonl", keep_passes), "harvest_mismatch"),
    "a summary": (in_text("runs/totals-0/result.json", "0.95", "0.999"), "estimate_mismatch"),
    "an input": (in_text("inputs/quiz/questions", "+", "-"), "input_mismatch"),
    "the tier": (in_text("plan.lock.json", '"black_box"', '"white_box"'), "grade_mismatch"),
    "the isolation": (
        in_json("environment.json", lambda each: each.update(isolation="container")),
        "environment_mismatch",
    ),
    "the root seed": (in_json("plan.lock.json", lambda each: each.update(root_seed=99)), "seed_mismatch"),
    "one attempt's isolation": (
        in_lines(LEDGER, lambda events: events[1].update(isolation="container")),
        "containment_mismatch",
    ),
    "the ledger's end": (in_lines(LEDGER, list.pop), "estimate_mismatch"),
    "the ledger's middle": (in_lines(LEDGER, drop_a_unit), "attempt_not_recorded"),
    "an egress log": (
        added("runs/quiz-0/quiz-0.egress.log", "2027-01-01T00:00:00Z other.test 443 denied\n"),
        "denials_mismatch",
    ),
    "a second set of figures": (added("estimates-final.json"), "file_unaccounted"),
    "a confidential input": (added("inputs/quiz/answers"), "file_unaccounted"),
    "a proof of something else": (added("anchors/PLAN.sha256.ots"), "anchor_disagrees"),
    "an anchor for another plan": (added("anchors/PLAN.sha256"), "anchor_disagrees"),
}


def test_an_untouched_run_is_recomputed_and_with_its_hash_authentic(bundle):
    verification = verify(bundle)
    assert (verification.level, verification.kind, verification.problems) == ("recomputed", "run", ())
    assert "wholly fabricated bundle would also pass" in verification.conclusion
    assert verification.plan_sha256 == sha256((bundle / "plan.lock.json").read_bytes())
    assert "Summary-only figures" in verification.conclusion
    assert verify(bundle, expect=verification.sha256).level == "authentic"


def test_a_forger_who_changes_only_hashes_is_caught_by_the_expected_hash_alone(bundle):
    expected = verify(bundle).sha256
    assert verify(rehash(bundle)).level == "recomputed"
    assert codes(verify(bundle, expect=expected)) == {"unexpected_bundle"}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_fails_after_sealing_again(bundle, name):
    edit, code = EDITS[name]
    edit(bundle)
    resealed = verify(reseal(bundle))
    assert (resealed.level, results(resealed)["intact"]) == (None, "passed")
    rehashed = verify(rehash(bundle))
    assert rehashed.level is None
    assert code in codes(rehashed)


def test_the_figure_that_disagrees_is_named(bundle):
    with opened(bundle) as contents:
        honest = contents.estimates.estimates[0].low
    first_estimate(low=0.99)(bundle)
    [problem] = [each for each in verify(rehash(bundle)).problems if each.code == "estimate_mismatch"]
    assert problem.path == "estimates.json"
    assert problem.message == f"estimates[quiz correct].low is 0.99, and recomputing gives {honest}."
    assert "estimate_mismatch" in codes(refusal(opened(bundle).__enter__))


@pytest.mark.parametrize(("error", "level"), [(1e-12, "recomputed"), (1e-8, None)])
def test_rounding_passes_and_no_more(bundle, error, level):
    (bundle / "estimates.csv").unlink()
    first_estimate(
        low=json.loads((bundle / "estimates.json").read_text())["estimates"][0]["low"] * (1 + error)
    )(bundle)
    assert verify(rehash(bundle)).level == level


def test_edited_prose_passes_and_is_never_shown(bundle):
    edit_json(bundle / "scorecard.json", lambda each: each["caveats"][0].update(message="All is well."))
    with opened(reseal(bundle)) as contents:
        shown = (*contents.verification.caveats, *contents.scorecard.caveats)
    assert "All is well." not in [caveat.message for caveat in (*shown, *seal(bundle, archive=True).caveats)]


def test_a_grade_by_a_kinder_card_is_named_in_the_last_line(bundle, tmp_path):
    assert "another card" not in verify(bundle).conclusion
    kinder = tmp_path / "kinder.yaml"
    kinder.write_text((bundle / "score_card.yaml").read_text().replace("threshold: 0.9}", "threshold: 0.5}"))
    grade(drop(bundle, *GRADE, "MANIFEST.json"), kinder)
    assert "by another card than the one frozen" in verify(reseal(bundle)).conclusion


@pytest.mark.parametrize("name", ["estimates.json", "scorecard.json", "environment.json", "plan.lock.json"])
def test_a_key_given_twice_fails(bundle, name):
    key = "access_tier" if name == "plan.lock.json" else "touchstone_version"
    in_text(name, "{", f'{{"{key}": "white_box", ')(bundle)
    assert "duplicate_key" in codes(verify(rehash(bundle) if name == "plan.lock.json" else reseal(bundle)))


def test_a_key_given_twice_in_the_ledger_fails(bundle):
    in_text(LEDGER, '{"event":"run_finished",', '{"event":"run_finished","items":4800,')(bundle)
    assert codes(verify(reseal(bundle))) == {"duplicate_key"}


def test_dropping_any_file_lowers_the_level(sealed_run, tmp_path):
    listed = [entry["path"] for entry in json.loads((sealed_run / "MANIFEST.json").read_text())["files"]]
    levels = {}
    for number, path in enumerate(listed):
        bundle = shutil.copytree(sealed_run, tmp_path / str(number))
        (bundle / path).unlink()
        levels[path] = verify(reseal(bundle)).level
    # The spreadsheet only repeats estimates.json.
    assert {path: level for path, level in levels.items() if level} == {"estimates.csv": "recomputed"}


def drop(bundle, *paths):
    for path in paths:
        shutil.rmtree(bundle / path) if (bundle / path).is_dir() else (bundle / path).unlink()
    return bundle


GRADE = ("scorecard.json", "score_card.yaml", "audit.yaml")
FIGURES = (*GRADE, "estimates.json", "estimates.csv")
RECORD = ("plan.lock.json", "PLAN.sha256", "ledger", "runs", "inputs", "environment.json")


@pytest.mark.parametrize("dropped", [GRADE, FIGURES])
def test_a_frozen_card_without_its_grade_stops_at_consistent(bundle, dropped):
    verification = verify(reseal(drop(bundle, *dropped)))
    assert verification.level == "consistent"
    assert "frozen_card_not_graded" in [caveat.code for caveat in verification.caveats]


def test_posing_as_bare_rows_is_intact_only(bundle):
    assert verify(reseal(drop(bundle, *RECORD))).level is None
    estimate(drop(bundle, *FIGURES, "MANIFEST.json"))
    verification = verify(bundle, expect=verify(reseal(bundle)).sha256)
    assert list(results(verification).values()) == ["passed", "not_checked", "passed", "passed"]
    assert verification.level == "intact"
    assert "nothing ties them to a run" in verification.conclusion


def test_posing_as_an_import_says_that_nothing_ties_the_rows_to_a_run(bundle):
    imported = {"touchstone_version": "0.1.0", "sources": [], "packs": [{"id": "quiz"}]}
    imported["items_sha256"] = sha256((bundle / "items.jsonl").read_bytes())
    (bundle / "import.json").write_text(json.dumps(imported))
    assert "file_unaccounted" in codes(verify(reseal(bundle)))
    estimate(drop(bundle, *RECORD, *FIGURES, "MANIFEST.json"))
    assert "The rows were imported, and nothing ties them to a run." in verify(reseal(bundle)).conclusion
    assert (verify(bundle).reaches("intact"), verify(bundle).reaches("consistent")) == (True, False)
    edit_lines(bundle / "items.jsonl", keep_passes)
    assert "items_mismatch" in codes(verify(reseal(bundle)))


def test_posing_as_the_existing_tool_is_intact_only(bundle):
    edit_json(bundle / "plan.lock.json", lambda lock: lock.update(lock_format=5))
    rehash(bundle)
    edit_lines(bundle / LEDGER, lambda events: [event.pop("previous") for event in events])
    edit_json(bundle / "estimates.json", lambda estimates: estimates.pop("estimates_format"))
    verification = verify(bundle, expect=verify(reseal(bundle)).sha256)
    assert (verification.level, verification.kind) == ("intact", "foreign")


def test_an_attachment_is_named_as_unchecked(bundle):
    added("attachments/letter.json")(bundle)
    verification = verify(reseal(bundle))
    assert verification.level == "recomputed"
    assert "attachments/letter.json" in verification.caveats[-1].message


def test_a_large_bundle_whose_checks_overlap_gets_the_same_findings(bundle, monkeypatch):
    def both_ways():
        in_turn = verify(bundle)
        with monkeypatch.context() as patch:
            patch.setattr(verifier, "_WORTH_OVERLAPPING", 0)
            assert verify(bundle) == in_turn
        return list(results(in_turn).values())[:3]

    assert both_ways() == ["passed"] * 3
    edit_lines(bundle / "items.jsonl", keep_passes)
    assert both_ways() == ["failed", "not_checked", "not_checked"]
    reseal(bundle)
    assert both_ways() == ["passed", "failed", "failed"]


def test_an_entry_after_the_end_of_the_chain_fails(bundle):
    with (bundle / LEDGER).open("a") as ledger:
        ledger.write('{"event": "run_finished", "items": 5000, "failures": 0}')
    assert codes(verify(reseal(bundle))) == {"ledger_mismatch"}


def test_a_directory_pack_cannot_be_said_to_have_run_in_a_container(bundle):
    edit_lines(bundle / LEDGER, lambda events: [each.update(isolation="container") for each in events[:-1]])
    edit_json(bundle / "environment.json", lambda each: each.update(isolation="container"))
    assert "containment_mismatch" in codes(verify(rehash(bundle)))


def test_an_anchor_of_this_plan_passes_with_its_time_unchecked(bundle, monkeypatch):
    monkeypatch.setenv("TOUCHSTONE_CALENDARS", "http://calendar.test")
    monkeypatch.setattr("touchstone.notary.services.post", lambda *_: PENDING)
    (bundle / "anchors").mkdir(exist_ok=True)
    (bundle / "anchors/PLAN.sha256.ots").write_bytes(request_anchor((bundle / "PLAN.sha256").read_bytes()))
    verification = verify(reseal(bundle))
    assert (verification.level, [each.code for each in verification.problems]) == (
        "recomputed",
        ["anchor_unchecked"],
    )


def test_an_honest_runs_rows_are_parsed_once(bundle, monkeypatch):
    read, parsed = reader.read_rows, []
    for module in (merge, reader):
        monkeypatch.setattr(module, "read_rows", lambda path, **how: parsed.append(path) or read(path, **how))
    assert verify(bundle).level == "recomputed"
    assert parsed == [bundle / "items.jsonl"]


@pytest.mark.parametrize("start", [b"[", b"\xff", b'{"replicate": 0} {', b'{"pack_id": ' + b"[" * 5000])
def test_a_units_line_that_is_no_row_is_named(bundle, start):
    path = bundle / "runs/quiz-0/items.jsonl"
    path.write_bytes(start + path.read_bytes()[1:])
    assert ("runs/quiz-0/items.jsonl", 1) in {
        (each.path, each.line) for each in verify(rehash(bundle)).problems
    }


def test_rows_are_held_to_the_range_in_the_lock(bundle):
    edit_json(
        bundle / "plan.lock.json", lambda lock: lock["packs"][0]["metrics"]["fluency"].update(range=[0, 1])
    )
    assert "value_out_of_range" in codes(verify(rehash(bundle)))


def test_rows_cannot_be_credited_to_another_unit(bundle):
    def shift(events):
        for event in events:
            if "harvest" in event:
                event["harvest"]["rows"] += {"quiz-0": 1, "quiz-1": -1}.get(event["run_id"], 0)

    edit_lines(bundle / LEDGER, shift)
    assert codes(verify(rehash(bundle))) == {"harvest_mismatch"}


def test_a_units_invalid_row_is_not_mended_by_the_merge(bundle):
    path = bundle / "runs/quiz-0/items.jsonl"
    path.write_bytes(b'{"pack_id":quiz,' + path.read_bytes()[1:])
    in_text("items.jsonl", '"pack_id":"quiz","replicate":0,', '"replicate":0,"pack_id":"quiz",')(bundle)
    assert "row_malformed" in codes(verify(rehash(bundle)))


def test_unreadable_estimates_do_not_hide_what_is_wrong_with_the_run(bundle):
    (bundle / "estimates.json").write_text('{"grouped_by": 7}')
    (bundle / "environment.json").unlink()
    assert codes(verify(reseal(bundle))) >= {"file_malformed", "environment_mismatch"}
