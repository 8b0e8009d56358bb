"""The ledger's chain, and the checks that hold a run's files to it."""

import json

import pytest

from tests.support.runs import codes, disagreements
from touchstone.bundle.ledger import Ledger, LedgerWriter, read_ledger
from touchstone.bundle.provenance import caveats
from touchstone.bundle.record_reader import read_record
from touchstone.contracts.ledger import UnitStarted
from touchstone.errors import TouchstoneError
from touchstone.files.digest import sha256_bytes

PLAN = "0" * 64


@pytest.fixture
def ledger(tmp_path):
    writer = LedgerWriter(tmp_path / "log", PLAN, Ledger())
    for seed in range(3):
        writer.append(UnitStarted(run_id="qa-0", seed=seed))
    return tmp_path / "log"


def test_each_entry_names_the_hash_of_the_line_before(ledger):
    lines = ledger.read_bytes().splitlines()
    assert [json.loads(line)["previous"] for line in lines] == [PLAN, *map(sha256_bytes, lines[:2])]


def test_a_torn_last_line_is_dropped_and_the_chain_goes_on(ledger):
    ledger.write_bytes(ledger.read_bytes()[:-9])
    torn = read_ledger(ledger, PLAN)
    assert (torn.torn, len(torn.events)) == (True, 2)
    LedgerWriter(ledger, PLAN, torn).append(UnitStarted(run_id="qa-0", seed=9))
    assert [event.seed for event in read_ledger(ledger, PLAN).events] == [0, 1, 9]


@pytest.mark.parametrize(("kept", "line"), [((1, 2), 1), ((0, 2), 2), ((0, 1, 1, 2), 3)])
def test_a_line_removed_or_repeated_breaks_the_chain(ledger, kept, line):
    lines = ledger.read_bytes().splitlines(keepends=True)
    ledger.write_bytes(b"".join(lines[number] for number in kept))
    with pytest.raises(TouchstoneError) as caught:
        read_ledger(ledger, PLAN)
    assert (codes(caught.value), caught.value.problems[0].line) == (["ledger_chain_broken"], line)


def rechain(project, entries):
    previous, lines = entries[0]["plan_hash"], []
    for entry in entries:
        lines.append(json.dumps(entry | {"previous": previous}))
        previous = sha256_bytes(lines[-1].encode())
    (project.out / "ledger/RUNLOG.jsonl").write_text("\n".join(lines) + "\n")


def test_each_edit_of_a_run_is_named(project):
    (project.root / "data").write_text("true")
    project.freeze("rows(); sys.exit(replicate)", replicates=2, inputs={"data": "data"})
    project.run(jobs=1, uncontained=True)
    for name, old, new, code in [
        ("items.jsonl", "false", "true", "items_mismatch"),
        ("runs/qa-1/items.jsonl", ": false", ":false", "unit_output_changed"),
        ("inputs/qa/data", "true", "false", "input_mismatch"),
        ("environment.json", '"none"', '"container"', "environment_mismatch"),
        ("ledger/RUNLOG.jsonl", '"failures":1', '"failures":0', "ledger_mismatch"),
    ]:
        text = (project.out / name).read_text()
        (project.out / name).write_text(text.replace(old, new))
        assert disagreements(project.out) == [code]
        (project.out / name).write_text(text)
    entries = opening, first, finished, second, failed, closing = project.ledger()
    promoted = {key: value for key, value in failed.items() if key != "error"} | {"event": "unit_finished"}
    for forged, code in [
        (entries[:-1], "ledger_not_closed"),
        ([opening, first, finished, closing], "attempt_not_recorded"),
        ([opening, first | {"seed": 1}, *entries[2:]], "ledger_mismatch"),
        ([opening, first, finished, second, promoted, closing], "ledger_mismatch"),
        ([opening, first, finished, first | {"attempt": 2}, closing], "ledger_mismatch"),
        ([opening, first, finished | {"harvest": {"rows": 10}}, *entries[3:]], "harvest_mismatch"),
    ]:
        rechain(project, forged)
        assert code in disagreements(project.out)


def test_a_run_by_touchstone_dqi_is_read_and_its_failures_counted(tmp_path):
    pack = {"id": "qa", "image": f"r.example/qa@sha256:{PLAN}", "seeds": [1, 2, 3]}
    lock = {
        "lock_format": 5,
        "plan_name": "p",
        "access_tier": "t",
        "root_seed": 0,
        "systems": {},
        "packs": [pack],
    }
    (tmp_path / "plan.lock.json").write_text(json.dumps(lock))
    plan_hash = sha256_bytes(json.dumps(lock).encode())
    (tmp_path / "PLAN.sha256").write_text(f"{plan_hash}  plan.lock.json\n")
    opening = {"plan_hash": plan_hash, "plan_name": "p", "access_tier": "t", "backend": "docker", "units": 3}
    entries = [
        {"event": "run_started", "isolation": "container", **opening},
        *(
            {"event": "unit_finished", "run_id": f"qa-{n}", "exit_code": code}
            for n, code in enumerate((0, 1, 0))
        ),
        {"event": "pack_id_overwritten", "records": 2},
        {"event": "rows_unreadable", "units": {"qa-2": 1}},
        {"event": "run_finished", "items": 9, "failures": 2},
    ]
    (tmp_path / "ledger").mkdir()
    (tmp_path / "ledger/RUNLOG.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    record = read_record(tmp_path)
    assert list(record.finished) == ["qa-0"]
    assert [caveat.code for caveat in caveats(record)] == ["foreign_run", "incomplete"]


def test_bare_rows_are_of_unknown_origin(tmp_path):
    assert [caveat.code for caveat in caveats(read_record(tmp_path))] == ["unknown_origin"]
