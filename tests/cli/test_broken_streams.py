"""An output that is full or closed."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.command import BIN, ROOT, envelope, environment, touchstone

RULE = "{level: A, condition: greater_equal_ci_lower, threshold: 0.99}"
CARD = f"""score_card_name: Card
levels: [A, B]
indicators:
  - id: accuracy
    metric: {{name: correct}}
    assessment: [{RULE}, {{level: B, condition: greater_equal, threshold: 0}}]
"""
FOREIGN = ROOT / "tests/verification/fixtures/touchstone-dqi-0.8.0"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """The arguments of a gate that is not met, on a bundle that touchstone-dqi sealed."""
    place = tmp_path_factory.mktemp("gate")
    (place / "card.yaml").write_text(CARD)
    arguments = ("grade", FOREIGN, "-s", place / "card.yaml", "-o", place / "out", "--require", "A")
    (problem,) = envelope(*arguments, expect=1)["problems"]
    assert (problem["code"], "damaged" in problem["message"]) == ("estimates_foreign", False)
    touchstone(*problem["remedy"].partition(": touchstone ")[2].split())
    return arguments


def run(*arguments, **streams):
    options = {"stderr": subprocess.PIPE, "text": True, "env": environment()} | streams
    return subprocess.run([BIN / "touchstone", *arguments], **options)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_stdout_is_a_clear_error_and_a_gate_keeps_its_code(gate):
    with Path("/dev/full").open("w") as full:
        for arguments, code in ((["version"], 1), (["--help"], 1), ([*gate, "--json"], 3)):
            done = run(*arguments, stdout=full)
            assert (done.returncode, done.stderr.startswith("error: The output could not be")) == (code, True)
        assert run(*gate, stdout=full, stderr=full).returncode == 3


def test_a_reader_that_left_changes_nothing(gate):
    reading, writing = os.pipe()
    os.close(reading)
    done = run(*gate, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (3, "")
    assert run(*gate, preexec_fn=lambda: os.close(1)).returncode == 3
