"""The tests themselves, on a machine that lacks the programs that they use."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.command import ROOT

TESTS = """
import subprocess, pytest
from touchstone.backends.local import bubblewrap
def test_program(): subprocess.run(["jq"])
def test_script(): subprocess.run(["/bin/sh", "-c", "openssl"], capture_output=True, check=True)
def test_sandbox(): bubblewrap.version()
@pytest.mark.needs("git")
def test_marked(): assert False
def test_broken(): assert False
"""


@pytest.fixture
def bare(tmp_path):
    """Runs Python with nothing on PATH but a package manager that only says what it was asked."""
    (tmp_path / "apt-get").write_text('#!/bin/sh\necho asked: "$@"\n')
    (tmp_path / "apt-get").chmod(0o755)
    (tmp_path / "env").symlink_to(shutil.which("env"))
    options = {"cwd": ROOT, "env": {"PATH": str(tmp_path)}, "capture_output": True, "text": True}
    return lambda *arguments: subprocess.run([sys.executable, "-m", *arguments], **options)


def test_only_what_needs_an_absent_part_is_skipped_and_the_last_line_says_what_to_install(bare, tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    printed = bare(
        "pytest", "-p", "tests.conftest", "-p", "no:cacheprovider", tmp_path / "test_some.py"
    ).stdout
    assert "1 failed, 4 skipped" in printed
    advice = "sudo apt-get install -y bubblewrap git jq openssl poppler-utils openssh-client"
    assert advice in printed.splitlines()[-1]


def test_root_installs_what_is_absent_and_ci_fails_if_that_did_not_help(bare):
    done = bare("tests.support.system", "--require")
    assert ("asked: install -y bubblewrap git jq" in done.stdout) == (os.geteuid() == 0)
    assert done.returncode == 1 and "This machine lacks bwrap" in done.stderr
