import json
import os
from pathlib import Path

import pytest

from tests.support.runs import caveat_codes, files, traces_of
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.contracts import limits
from touchstone.run.trees import remove_tree

HOST_ROW = '{"item_id": "from the host", "outcome": {"correct": true}}\n'


@pytest.fixture
def host_file(tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/file").write_text(HOST_ROW)
    (tmp_path / "host/file").chmod(0o400)
    yield tmp_path / "host/file"
    assert files(tmp_path / "host") == {"file": HOST_ROW.encode()}
    assert (tmp_path / "host/file").stat().st_mode & 0o777 == 0o400


@pytest.mark.parametrize("script", ["os.symlink({host!r}, 'items.jsonl')", "os.mkfifo('items.jsonl')"])
def test_rows_that_are_no_regular_file_fail_the_unit(project, host_file, script):
    project.freeze(script.format(host=str(host_file)))
    assert not project.run().complete
    assert "Only regular files are read" in project.ledger("unit_failed")[0]["error"]
    assert traces_of("from the host", project.out) == []


def test_other_links_are_left_out_and_reported(project, host_file, work):
    links = (
        f"os.symlink({str(host_file.parent)!r}, 'folder'); os.symlink({str(host_file)!r}, 'qa-0.egress.log')"
    )
    project.freeze(f"rows(); {links}")
    result = project.run()
    assert result.complete
    assert "output_left_out" in caveat_codes(result)
    assert list(files(project.out / "runs/qa-0")) == ["items.jsonl"]
    assert not any((work / "touchstone-runs").iterdir())


def test_a_pack_cannot_write_its_own_egress_log(project):
    project.freeze("rows(); Path('qa-0.egress.log').write_text('then forged.example 443 allowed')")
    assert project.run().complete
    assert list(files(project.out / "runs")) == ["qa-0/items.jsonl"]


def test_output_that_never_stops_growing_fails_the_unit(project, monkeypatch):
    monkeypatch.setattr(limits, "UNIT_OUTPUT_BYTES", 1 << 20)
    project.freeze("while True: open('items.jsonl', 'a').write('x' * 99999); time.sleep(0.005)")
    assert not project.run().complete
    assert project.ledger("unit_failed")[0]["termination"] == "output_limit"
    assert sum(map(len, files(project.out / "runs").values())) <= 1 << 20


def test_modes_are_reset_and_hard_links_parted(project):
    script = "rows(); os.mkdir('shut'); os.link('items.jsonl', 'shut/twin'); Path('tool').touch()"
    project.freeze(f"{script}; os.chmod('tool', 0o4777); os.chmod('items.jsonl', 0); os.chmod('shut', 0)")
    # Unless it runs as root, a backend cannot measure a shut directory and fails the unit. The files are kept.
    assert project.run().complete or project.ledger("unit_failed")[0]["termination"] == "output_limit"
    kept = [(project.out / "runs/qa-0" / name).stat() for name in ("items.jsonl", "shut/twin", "tool")]
    assert [(status.st_mode & 0o7711, status.st_nlink) for status in kept] == [(0o600, 1)] * 3


def test_odd_names_still_give_a_bundle_that_verifies(project):
    odd = [
        b"line\nbreak",
        b"\xff\xfe",
        b"back\\slash",
        "Yorùbá".encode(),
        b"-rf",
        b"MANIFEST.json",
        b"x.touchstone-partial",
    ]
    project.freeze(f"rows()\nfor name in {odd!r}: open(name, 'w').write('kept')")
    assert project.run().complete
    expected = {
        "line%0Abreak",
        "%FF%FE",
        "back%5Cslash",
        "Yorùbá",
        "-rf",
        "MANIFEST.json",
        "x%2Etouchstone-partial",
    }
    assert set(files(project.out / "runs/qa-0")) == {*expected, "items.jsonl"}
    seal(project.out)
    assert verify(project.out).ok


def test_names_that_meet_once_escaped_do_not_overwrite_each_other(project):
    script = (
        "rows()\nfor name in ('a\\n', 'a%0A', 'b\\n\\t', 'b%0A\\t'): Path(name).write_text(json.dumps(name))"
    )
    project.freeze(script)
    result = project.run()
    kept = files(project.out / "runs/qa-0")
    assert json.loads(kept["a%0A"]) == "a%0A"
    assert len(kept) - 1 + result.record.finished["qa-0"].left_out == 4


def test_a_tree_deeper_than_any_path_is_removed(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    for _ in range(1200):
        Path("folder").mkdir()
        os.chdir("folder")
    os.chdir(tmp_path)
    remove_tree(tmp_path / "deep")
    assert not any(tmp_path.iterdir())


def test_what_a_pack_prints_is_bounded_and_outside_the_run(project, monkeypatch):
    monkeypatch.setattr(limits, "LOG_HEAD_BYTES", 1000)
    project.freeze("print('first'.upper(), 'x' * 3_000_000, 'final'.upper()); rows()")
    [log] = files(project.run().logs).values()
    assert log.startswith(b"FIRST") and log.endswith(b"FINAL\n") and b"bytes left out" in log
    assert len(log) < 1100 + limits.LOG_TAIL_BYTES
    assert traces_of("FIRST", project.out) == []
