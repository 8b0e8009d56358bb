import json

import pytest

from tests.support.command import envelope, touchstone
from tests.support.grading import AT_LEAST, card, codes, indicator, rows, rules, write_rows
from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.import_results import import_results
from touchstone.api.plan import freeze
from touchstone.api.run import run_lock
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.errors import TouchstoneError
from touchstone.present.plain import lines
from touchstone.present.sections.verdicts import scorecard_digest

CHANGE = indicator({"source": "paired_difference", "name": "correct"}, rules(AT_LEAST, -0.01), id="change")
QUESTION = indicator({"source": "audit", "question": "Logs?"}, id="logs")
AUDIT = "{audit_name: V, assessor: Internal audit, assessed_utc: today, responses: {logs: {level: B, evidence: e}}}\n"


@pytest.fixture
def made(tmp_path):
    def make(name, content):
        if isinstance(content, str):
            (tmp_path / name).write_text(content)
        else:
            estimate(write_rows(tmp_path / name, content))
        return tmp_path / name

    return make


@pytest.mark.parametrize(("passes", "code"), [(98, 0), (82, 3), (92, 4)])
def test_the_exit_code_of_a_gate(made, passes, code):
    done = touchstone(
        "grade", made("run", rows(passes, 100)), "-s", made("c.yaml", card()), "--require", "A", expect=code
    )
    assert "Required A" in done.stdout
    assert done.stdout.rstrip().endswith("chosen after the run: none was frozen beforehand.")


def test_the_envelope_keeps_its_keys(made):
    answer = envelope("grade", made("run", rows(92, 100)), "-s", made("c.yaml", card()))
    assert answer["ok"] and [(p["code"], p["subject"]) for p in answer["problems"]] == [
        ("indeterminate", "it")
    ]
    assert {"path", "estimates", "access_tier"} < answer["result"].keys()
    assert (answer["result"]["indicators"], answer["result"]["verdicts"]) == (1, {"indeterminate": 1})


def test_the_card_and_the_audit_are_kept_so_that_the_grade_verifies(made):
    run, text = made("run", rows(98, 100)), card(indicator(), QUESTION)
    found = grade(
        run, made("c.yaml", "\ufeff" + text.replace("\n", "\r\n")), audit=made("a.yaml", AUDIT), require="B"
    )
    assert (found.gate.result, (run / "score_card.yaml").read_text(), (run / "audit.yaml").read_text()) == (
        "met",
        text,
        AUDIT,
    )
    seal(run)
    assert verify(run).ok


def test_a_clause_reaches_every_kind_of_verdict(made):
    cited = [each | {"clause": "29 CFR 1607.4(D)"} for each in (indicator(), QUESTION, CHANGE)]
    run = made("run", rows(98, 100))
    grade(run, made("c.yaml", card(*cited, indicator(id="bare"))), audit=made("a.yaml", AUDIT))
    stored = json.loads((run / "scorecard.json").read_text())["indicators"]
    assert [each["clause"] for each in stored] == ["29 CFR 1607.4(D)"] * 3 + [None]
    seal(run)
    assert verify(run).ok


def test_refusals_write_nothing(made, tmp_path):
    run, text = made("run", rows(98, 100)), made("c.yaml", card())

    def refused(*arguments, **options):
        with pytest.raises(TouchstoneError) as error:
            grade(*arguments, **options)
        assert not (arguments[0] / "scorecard.json").exists()
        return codes(error)

    assert refused(run) == ["score_card_missing"]
    assert refused(run, text, require="a") == ["level_unknown"]
    assert refused(run, text, prior=run) == ["prior_is_this_bundle"]
    assert refused(write_rows(tmp_path / "bare", rows(1, 1)), text) == ["estimates_missing"]
    (run / "score_card.yaml").write_text("my draft")
    assert refused(run, text) == ["file_exists"]
    write_rows(run, rows(50, 100))
    assert refused(run, text) == ["estimates_stale"]


def test_a_second_card_replaces_the_copy_of_the_first(made):
    run, second = made("run", rows(98, 100)), card(indicator(id="second"))
    grade(run, made("first.yaml", card()))
    grade(run, made("second.yaml", second))
    assert (run / "score_card.yaml").read_text() == second


def test_a_sealed_run_is_graded_elsewhere_from_the_estimates_found_there(made, tmp_path):
    run = made("run", rows(98, 100, "en"))
    text = made("c.yaml", card(indicator({"name": "correct", "stratum": {"language": "en"}})))
    seal(run)
    with pytest.raises(TouchstoneError, match="sealed"):
        grade(run, text)
    estimate(run, by=["language"], out=tmp_path / "again")
    with pytest.raises(TouchstoneError, match="grade RUN -o"):
        grade(tmp_path / "again", text)
    assert grade(run, text, out=tmp_path / "again").indicators[0].level == "A"
    assert verify(run).ok


def test_without_a_prior_a_change_is_ungraded(made):
    found = grade(made("run", rows(9, 9)), made("c.yaml", card(CHANGE)), require="C")
    assert (found.indicators[0].ungraded_cause, found.gate.result) == ("no_prior", "inconclusive")


def test_twenty_unchanged_pairs_do_not_show_that_nothing_changed(made):
    (found,) = grade(
        made("new", rows(18, 20)), made("c.yaml", card(CHANGE)), prior=made("old", rows(18, 20))
    ).indicators
    assert (found.verdict, found.value) == ("indeterminate", 0)
    assert found.low < -0.1


def test_two_models_on_the_same_items_are_paired_whatever_their_packs_are_called(made):
    def outcomes(pack, flags):
        return [
            {"item_id": f"q{n}", "pack_id": pack, "outcome": {"correct": flag}}
            for n, flag in enumerate(flags)
        ]

    new = made("new", outcomes("b", [True] * 65 + [False] * 96))
    old = made("old", outcomes("a", [True] * 59 + [False] * 6 + [True] * 16 + [False] * 80))
    seal(old)
    before = indicator({"name": "correct", "pack_id": "b", "bundle": "prior"})
    change, earlier = grade(new, made("c.yaml", card(CHANGE, before)), prior=old).indicators
    assert change.measured[0].difference.comparison == "paired"
    assert (change.low, change.high) == pytest.approx((-0.1264, 0.0002), abs=1e-4)
    assert earlier.value == pytest.approx(75 / 161)
    seal(new)
    assert verify(new).ok
    assert verify(new, inputs=[old]).ok


def test_runs_on_different_items_are_compared_unpaired_and_earn_nothing(made):
    old = made("old", rows(48, 80, "x"))
    (found,) = grade(made("new", rows(56, 70, "y")), made("c.yaml", card(CHANGE)), prior=old).indicators
    assert (found.measured[0].difference.comparison, found.level) == ("unpaired", None)
    assert "share too few ids" in found.reason
    assert (found.low, found.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_the_prior_is_grouped_as_the_card_needs_and_forgotten_when_it_is_not_given(made):
    new, old = made("new", rows(90, 100, "en")), made("old", rows(70, 100, "en"))
    estimate(new, by=["language"])
    text = made("c.yaml", card(CHANGE | {"metric": CHANGE["metric"] | {"stratum": {"language": "en"}}}))
    assert grade(new, text, prior=old).indicators[0].value == pytest.approx(0.2)
    grade(new, text)
    assert not (new / "prior.json").exists()


def test_a_prior_that_fails_verify_is_refused(made):
    old = made("old", rows(99, 100))
    seal(old)
    write_rows(old, rows(10, 100))
    with pytest.raises(TouchstoneError) as error:
        grade(made("new", rows(90, 100)), made("c.yaml", card(CHANGE)), prior=old)
    assert "bundle_unverified" in codes(error)


def test_a_cards_text_cannot_drive_the_terminal(made):
    text = json.dumps(json.loads(card(indicator(name="\x1b[2Jclear"), score_card_name="\x1b]0;title\x07")))
    assert "\x1b" not in touchstone("grade", made("run", rows(9, 9)), "-s", made("c.yaml", text)).stdout


def test_a_card_can_be_revised_after_estimating_again(made):
    run = made("run", rows(98, 100, "en"))
    grade(run, made("c.yaml", card(indicator(), QUESTION)), audit=made("a.yaml", AUDIT))
    with pytest.warns(UserWarning, match="graded from earlier estimates"):
        estimate(run, by=["language"])
    revised = card(indicator({"name": "correct", "stratum": {"language": "en"}}))
    assert grade(run, made("c.yaml", revised)).indicators[0].level == "A"
    assert not (run / "audit.yaml").exists()


@pytest.mark.parametrize(("place", "kept"), [("run/audit.yaml", True), ("a.yaml", False)])
def test_an_unused_audit_is_removed_only_if_it_is_a_copy(made, place, kept):
    run, text = made("run", rows(98, 100)), made("c.yaml", card(QUESTION))
    grade(run, text, audit=made(place, AUDIT))
    assert grade(run, text).indicators[0].verdict == "ungraded"
    assert (run / "audit.yaml").exists() == kept


def test_a_pack_that_the_prior_lacks_is_not_compared_with_another(made):
    new = made("new", rows(90, 100, pack_id="qa") + rows(90, 100, pack_id="safety"))
    text = made("c.yaml", card(CHANGE | {"metric": CHANGE["metric"] | {"pack_id": "safety"}}))
    with pytest.raises(TouchstoneError, match="no pack 'safety'"):
        grade(new, text, prior=made("old", rows(10, 100, pack_id="qa")))


def test_a_frozen_card_grades_a_real_summary_until_the_summary_changes(made, tmp_path):
    (tmp_path / "pack").mkdir()
    made("pack/manifest.yaml", "{name: p, version: '1', emits_items: false, command: [python3, run.py]}")
    made("pack/run.py", "import sys\nopen(sys.argv[-1] + '/result.json', 'w').write('{\"uptime\": 0.99}')")
    made("c.yaml", card(indicator("uptime", rules("greater_equal", 0.9))))
    plan = "{plan_name: p, access_tier: t, systems: {}, packs: [{id: p, path: pack}], score_card: c.yaml}"
    run = tmp_path / "run"
    freeze(made("plan.yaml", plan), run)
    assert run_lock(run, run, uncontained=True).complete
    estimate(run)
    found = grade(run)
    assert (found.score_card_frozen, found.indicators[0].level) == (True, "B")
    made("run/runs/p-0/result.json", '{"uptime": 0.5}')
    with pytest.raises(TouchstoneError, match="record has changed"):
        grade(run)


def test_a_sealed_bundle_that_was_edited_is_not_graded(made, tmp_path):
    run = made("run", rows(50, 100))
    seal(run)
    stored = json.loads((run / "estimates.json").read_text())
    stored["estimates"][0] |= {"point": 0.99, "low": 0.95, "high": 1}
    (run / "estimates.json").write_text(json.dumps(stored))
    with pytest.raises(TouchstoneError) as refusal:
        grade(run, made("c.yaml", card()), out=tmp_path / "again")
    assert "file_hash_mismatch" in codes(refusal) and not (tmp_path / "again").exists()


def test_dropping_the_failures_from_an_import_earns_no_grade(made, tmp_path):
    table = made("t.csv", "id,correct\n" + "".join(f"q{n},{n < 60}\n" for n in range(100)))
    run = tmp_path / "run"
    import_results([table], run, id="id", outcome=["correct"])
    kept = [line for line in (run / "items.jsonl").read_text().splitlines() if "false" not in line]
    (run / "items.jsonl").write_text("\n".join(kept))
    estimate(run)
    found = grade(run, made("c.yaml", card()), require="A")
    assert (found.indicators[0].ungraded_cause, found.gate.result) == ("rows_altered", "inconclusive")


def test_the_table_never_rounds_a_limit_up_to_the_threshold_it_misses(made):
    found = grade(made("run", rows(132, 139)), made("c.yaml", card()))
    assert "89.97% to" in list(lines(scorecard_digest(found)))[4]


def test_a_change_in_an_optional_metric_is_measured_where_it_applies(made, tmp_path):
    records = [*rows(380, 400), *({"item_id": f"other{n}"} for n in range(800))]
    estimate(write_rows(tmp_path / "new", records), optional=["correct"])
    excusing = CHANGE | {"metric": CHANGE["metric"] | {"optional": True}, "id": "excusing"}
    text, old = made("c.yaml", card(CHANGE, excusing)), made("old", records)
    counting, found = grade(tmp_path / "new", text, prior=old).indicators
    assert (counting.level, counting.measured[0].missing) == (None, 1600)
    assert (found.level, found.measured[0].missing) == ("A", 0)
