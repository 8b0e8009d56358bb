import json

import pytest

from tests.support.command import envelope, touchstone
from tests.support.runs import caveat_codes, codes, disagreements
from touchstone.api.estimate import estimate
from touchstone.backends.local import bubblewrap, egress
from touchstone.errors import TouchstoneError

SHOW_ARGUMENTS = "Path('argv.json').write_text(json.dumps(sys.argv[1:5])); rows()"


def arguments_of(project, run_id):
    flag, systems, other_flag, test = json.loads((project.out / "runs" / run_id / "argv.json").read_text())
    assert (flag, other_flag) == ("--systems-params", "--test-params")
    return systems, json.loads(test)


def test_a_pack_gets_its_roles_its_params_and_its_seed(project):
    project.freeze(SHOW_ARGUMENTS, system={"params": {"model": "m1", "seed": 3}}, params={"extra": [1]})
    assert project.run().complete
    systems, test = arguments_of(project, "qa-0")
    assert systems == '{"system_under_test": {"params": {"model": "m1", "seed": 3}, "type": "llm_api"}}'
    assert test == {"extra": [1], "replicate": 0, "script": SHOW_ARGUMENTS, "seed": 4429099725718122}


def test_packs_share_a_system_and_one_pack_takes_several(project):
    both = project.pack(SHOW_ARGUMENTS, id="judged", systems={"system_under_test": "bot", "judge": "other"})
    project.freeze(SHOW_ARGUMENTS, systems={"other": {"type": "llm_local"}}, others=[both])
    project.run()
    bot = {"system_under_test": {"params": {}, "type": "llm_api"}}
    assert json.loads(arguments_of(project, "qa-0")[0]) == bot
    assert json.loads(arguments_of(project, "judged-0")[0]) == bot | {
        "judge": {"params": {}, "type": "llm_local"}
    }


def test_shards_split_one_sample(project):
    project.freeze(SHOW_ARGUMENTS, shards=3)
    project.run()
    sent = [arguments_of(project, f"qa-0-s{shard}")[1] for shard in range(3)]
    assert [(test["shard"], test["shards"], test["seed"]) for test in sent] == [
        (n, 3, 4429099725718122) for n in range(3)
    ]
    assert sorted(row["item_id"] for row in project.rows()) == [f"q{n}" for n in range(10)]


def test_shards_that_hold_the_same_item_all_fail_and_other_packs_stand(project):
    project.freeze("shard = 0; rows()", shards=2, others=[project.pack(id="sound")])
    result = project.run()
    assert list(result.record.finished) == ["sound-0"]
    assert "Another shard also holds 'q0'" in result.problems[0].message
    assert {row["pack_id"] for row in project.rows()} == {"sound"}
    assert not project.run(resume=True).complete


def test_the_harness_stamps_pack_and_replicate(project):
    project.freeze("rows(2, pack_id='another')", replicates=2)
    project.run()
    assert [(row["pack_id"], row["replicate"]) for row in project.rows()] == [("qa", 0)] * 2 + [("qa", 1)] * 2


def test_merged_bytes_depend_on_neither_jobs_nor_finishing_order(project):
    ledger = project.out / "ledger/RUNLOG.jsonl"
    waiting = f"os.path.exists({str(ledger)!r}) and open({str(ledger)!r}).read().count('unit_finished') < 3"
    project.freeze(
        f"while replicate == shard == 0 and {waiting}: time.sleep(0.02)\nrows()", replicates=2, shards=2
    )
    project.run(out=project.root / "in_turn", jobs=1)
    project.run(jobs=4, uncontained=True)
    assert project.ledger("unit_finished")[-1]["run_id"] == "qa-0-s0"
    assert (project.out / "items.jsonl").read_bytes() == (project.root / "in_turn/items.jsonl").read_bytes()


@pytest.mark.parametrize(("jobs", "expected"), [(None, 4), (2, 2)])
def test_jobs_bounds_the_units_that_run_at_once(project, jobs, expected):
    project.freeze("time.sleep(0.2); rows()", replicates=5)
    seen = []
    project.run(jobs=jobs, progress=seen.append)
    assert max(now.running for now in seen) == expected
    assert (seen[0][:4], seen[-1][:4]) == ((5, 0, 0, 0), (5, 5, 0, 0))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("rows(40); sys.exit(1)", "The pack exited with 1."),
        ("rows(40); sys.exit(137)", "The pack exited with 137."),
        ("pass", "The pack wrote no items.jsonl."),
        ("rows(0)", "items.jsonl: The pack wrote no rows."),
        ("rows(3, confidence=1.7)", "items.jsonl:1:"),
        ("rows(3, item_id='same')", "items.jsonl:2:"),
        ("rows(3); open('items.jsonl', 'a').write('{\"item_id\": \"q')", "items.jsonl:4:"),
    ],
)
def test_a_failed_unit_keeps_its_files_and_adds_no_rows(project, script, cause):
    project.freeze(f"Path('note').touch()\nif replicate: {script}\nelse: rows(5)", replicates=2)
    result = project.run()
    [failure] = project.ledger("unit_failed")
    assert failure["error"].startswith(cause)
    assert (failure["run_id"], failure["termination"]) == ("qa-1", "exited")
    assert str(project.root) not in failure["error"]
    assert codes(result) == ["unit_failed", "run_incomplete"]
    assert "incomplete" in caveat_codes(result)
    assert [row["replicate"] for row in project.rows()] == [0] * 5
    assert (project.out / "runs/qa-1/note").exists()


def test_a_value_that_the_manifest_does_not_list_is_kept_unless_the_plan_narrows_the_scope(project):
    project.declare("strata: [{name: language, values: [en, yo]}, {name: topic}]")
    script = "rows(stratum={'language': 'ha', 'topic': 'law'})"
    project.freeze(script)
    result = project.run()
    assert result.complete and codes(result) == ["stratum_value_undeclared"]
    cells = {e.stratum.get("language"): e.n for e in estimate(project.out, by=["language"]).estimates}
    assert cells == {None: 10, "en": 0, "ha": 10, "yo": 0}
    for key, value in (("language", "en"), ("topic", "tax")):
        project.freeze(script, strata={key: [value]})
        narrowed = project.run(out=project.root / key)
        assert not narrowed.complete and f"not among '{value}'" in narrowed.problems[0].message


def test_a_unit_that_outstays_its_timeout_fails(project):
    project.freeze("rows(); time.sleep(60)", timeout_seconds=0.3)
    assert not project.run().complete
    assert project.ledger("unit_failed")[0]["termination"] == "timeout"
    assert project.rows() == []


@pytest.mark.parametrize(
    "document",
    [
        '{"metrics": {"bleu": 31, "f1": 0.5}}',
        '{"bleu": 31, "f1": 0.5, "model": "m", "tags": [1], "ok": true}',
        '\ufeff{"bleu": 31, "f1": 0.5}',
    ],
)
def test_a_summary_only_pack_gives_its_figures_and_no_rows(project, document):
    project.declare("emits_items: false")
    project.freeze(f"rows(); Path('result.json').write_text({document!r})")
    result = project.run()
    assert result.record.summaries == {"qa-0": {"bleu": 31.0, "f1": 0.5}}
    assert "summary_only" in caveat_codes(result)
    assert project.rows() == []


@pytest.mark.parametrize(
    "document", [None, "{}", "[1]", '{"f1": NaN}', '{"f1": "high"}', '{"f1": true}', '{"f1": 0, "f1": 1}']
)
def test_a_summary_without_plain_numbers_fails_its_unit(project, document):
    project.declare("emits_items: false")
    project.freeze(f"Path('result.json').write_text({document!r})" if document else "rows()")
    result = project.run()
    assert not result.complete
    assert result.record.summaries == {}
    assert project.ledger("unit_failed")[0]["error"].startswith("result.json")


def test_replicates_that_differ_only_in_cost_and_order_add_no_evidence(project):
    reverse = (
        "p = Path('items.jsonl'); p.write_text(''.join(p.read_text().splitlines(True)[:: 1 - 2 * replicate]))"
    )
    project.freeze(
        f"params['seed'] = 1; rows(replicate=replicate, cost={{'ms': replicate}}); {reverse}", replicates=2
    )
    assert "replicates_identical" in caveat_codes(project.run())
    project.freeze("rows(40)", replicates=2)
    assert "replicates_identical" not in caveat_codes(project.run(out=project.root / "varied"))


def test_traces_that_are_absent_or_outside_the_output_are_reported(project):
    references = [
        "t/a.json",
        "/output/t/a.json",
        "./t/a.json#L3",
        "t/b.json",
        "../../plan.lock.json",
        "/etc/passwd",
    ]
    lines = "".join(json.dumps({"item_id": ref, "trace_ref": ref}) + "\n" for ref in references)
    project.freeze(f"os.mkdir('t'); Path('t/a.json').touch(); Path('items.jsonl').write_text({lines!r})")
    result = project.run()
    assert result.record.finished["qa-0"].harvest.dangling_traces == 3
    assert "dangling_traces" in caveat_codes(result)


def test_the_environment_totals_the_costs_of_every_attempt(project):
    project.freeze("rows(10, cost={'usd': 0.1}); sys.exit(replicate == 2)", replicates=3)
    [cost] = project.run().record.environment.cost.packs
    assert (cost.units, cost.items, cost.items_costed, cost.totals) == (2, 20, 20, {"usd": 3.0})


def test_a_downgrade_is_refused_unless_asked_for_and_then_recorded(project, without_squid):
    project.freeze(system={"endpoints": ["https://api.example.test"]})
    assert codes(project.refusal()) == ["egress_unenforceable"]
    assert not project.out.exists()
    result = project.run(allow_unenforced_egress=True, uncontained=True)
    assert caveat_codes(result) == {"uncontained", "egress_unenforced"}
    assert (result.record.environment.isolation, result.record.environment.egress_enforced) == ("none", False)


def test_the_command_shows_the_end_of_a_failed_unit_s_log(project):
    project.freeze("print('early\\n' * 99 + '\\x1b[2Jlast words'); sys.exit(3)", replicates=2)
    bare = [] if bubblewrap.is_usable() else ["--uncontained"]
    done = touchstone("run", project.lock, "-o", project.out, *bare, expect=1)
    assert "Unit qa-0 failed. The pack exited with 3. So did 'qa-1'." in done.stderr
    assert "| \\x1b[2Jlast words" in done.stderr
    assert f"touchstone run {project.lock} -o {project.out} --resume" in done.stderr
    assert "0 of 2 units finished" in done.stdout
    again = envelope("run", project.out, "-o", project.out, "--resume", *bare, expect=1)
    assert (again["ok"], again["result"]["unfinished"]) == (False, ["qa-0", "qa-1"])


def test_a_pack_is_told_which_inputs_are_confidential(project):
    (project.root / "data").write_text("private")
    inputs = {"open": "pack/run.py", "shut": {"path": "data", "confidential": True}}
    project.freeze("rows(); assert params['confidential'] == ['shut']", inputs=inputs)
    assert project.run().complete


def test_a_plan_may_name_strata_in_a_parameter_that_the_manifest_points_to(project):
    project.declare("strata_parameter: extra")
    frozen = project.freeze(params={"extra": ["Gender"]}, strata={"Gender": ["f"]})
    assert frozen.lock.packs[0].strata == {"Gender": ("f",)}
    with pytest.raises(TouchstoneError, match="Add it to the pack's `extra`"):
        project.freeze(strata={"Gender": ["f"]})


def test_strata_named_in_a_parameter_are_text(project):
    project.declare("strata_parameter: extra")
    assert project.freeze(params={"extra": [2024]}).lock.packs[0].params["extra"] == ["2024"]
    for wrong in ("", {"a": 1}):
        with pytest.raises(TouchstoneError, match=r"params\.extra\[0\] must be text"):
            project.freeze(params={"extra": [wrong]})


@pytest.mark.containers
@pytest.mark.parametrize("reads_names", [True, False])
def test_a_squid_that_cannot_read_tls_names_is_recorded(project, monkeypatch, reads_names):
    if not reads_names:
        command = [word.replace("with-openssl", "with-something-else") for word in egress.COMMAND]
        monkeypatch.setattr(egress, "COMMAND", command)
    project.freeze(system={"endpoints": ["https://api.example.test"]})
    result = project.run()
    assert (result.complete, result.record.environment.egress_enforced) == (True, True)
    assert ("tls_names_unchecked" in caveat_codes(result)) != reads_names
    assert not disagreements(project.out)
