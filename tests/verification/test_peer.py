"""touchstone-dqi itself, as a black box."""

import subprocess

import pytest

from benchmarks.timing import peer
from tests.support.bundles import rows_directory
from touchstone.api.verify import verify

pytestmark = pytest.mark.outside_tools


def peer_exit(*arguments):
    return subprocess.run([peer(), *arguments], capture_output=True).returncode


def test_the_peer_accepts_our_bundle_until_a_byte_changes(bundle):
    assert peer_exit("verify", bundle) == 0
    (bundle / "runs/quiz-0/trace.txt").write_text("changed")
    assert peer_exit("verify", bundle) == 1


def test_what_the_peer_seals_is_intact_only(tmp_path):
    run = rows_directory(tmp_path / "run")
    (run / "Türkçe notes.txt").write_text("")
    assert (peer_exit("estimate", run), peer_exit("bundle", run)) == (0, 0)
    verification = verify(run)
    assert (verification.level, verification.kind) == ("intact", "foreign")
