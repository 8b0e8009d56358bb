import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.bundles import codes, edit_json, refusal, reseal, results, rows_directory, snapshot
from tests.support.notaries import new_signer
from touchstone.api.seal import seal
from touchstone.api.verify import verify


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_signed_bundle_names_its_signer(run, tmp_path, kind):
    signer = new_signer(tmp_path / kind, kind=kind)
    assert seal(run, sign=signer.key).signature == f"{run}.sig"
    verification = verify(run, signers=signer.allowed)
    assert (verification.signer, results(verification)["authentic"]) == ("auditor@example.org", "passed")
    assert "fabricated" not in verification.conclusion


def test_ssh_keygen_alone_checks_the_signature(run, signer):
    seal(run, sign=signer.key)
    argv = ["ssh-keygen", "-Y", "verify", "-n", "touchstone-bundle", "-I", "auditor@example.org"]
    argv += ["-f", signer.allowed, "-s", f"{run}.sig"]
    done = subprocess.run(argv, input=(run / "MANIFEST.json").read_bytes(), capture_output=True, check=True)
    assert done.stdout.startswith(b"Good")


def test_a_signature_that_nobody_checked_shows_nothing(run, signer):
    seal(run, sign=signer.key)
    verification = verify(run)
    assert (verification.signer, results(verification)["authentic"]) == (None, "not_checked")
    assert "--signers" in verification.checks[-1].detail
    assert "wholly fabricated bundle would also pass" in verification.conclusion


def test_another_key_or_identity_fails(run, signer, tmp_path):
    other = new_signer(tmp_path / "other", "other@example.org")
    seal(run, sign=signer.key)
    assert codes(verify(run, signers=other.allowed)) == {"signer_untrusted"}
    other.allowed.write_text(other.allowed.read_text() + signer.allowed.read_text())
    assert verify(run, signers=other.allowed).signer == "auditor@example.org"
    assert verify(run, signers=other.allowed, identity="other@example.org").level is None
    assert codes(refusal(verify, run, identity="auditor@example.org")) == {"signers_missing"}


def test_a_dropped_signature_fails_a_reader_who_asks_for_one(run, signer):
    seal(run)
    verification = verify(run, signers=signer.allowed)
    assert (verification.level, codes(verification)) == (None, {"signature_missing"})


def test_a_signature_covers_the_fields_that_the_bundle_hash_does_not(run, signer):
    sealed = seal(run, sign=signer.key)
    edit_json(run / "MANIFEST.json", lambda manifest: manifest.update(sealed_utc="2020-01-01T00:00:00Z"))
    assert verify(run, expect=sealed.sha256).ok
    assert codes(verify(run, signers=signer.allowed)) == {"signature_invalid"}


def test_sealing_again_breaks_the_signature(run, signer):
    seal(run, sign=signer.key)
    (run / "items.jsonl").write_text('{"item_id": "q", "outcome": {"correct": true}}\n')
    assert codes(verify(reseal(run), signers=signer.allowed)) == {"signature_invalid"}


def test_a_signature_made_for_another_purpose_fails(run, signer):
    seal(run)
    argv = ["ssh-keygen", "-Y", "sign", "-n", "file", "-f", signer.key]
    done = subprocess.run(argv, input=(run / "MANIFEST.json").read_bytes(), capture_output=True, check=True)
    run.with_name(f"{run.name}.sig").write_bytes(done.stdout)
    assert codes(verify(run, signers=signer.allowed)) == {"signature_invalid"}


def test_the_limits_in_the_signers_file_hold(run, signer):
    seal(run, sign=signer.key)
    for option in ('namespaces="git"', 'valid-before="20200101"'):
        signer.allowed.write_text(f"auditor@example.org {option} {signer.public.read_text()}")
        assert codes(verify(run, signers=signer.allowed)) == {"signer_untrusted"}


def test_signers_as_people_save_them(run, signer):
    seal(run, sign=signer.key)
    signer.allowed.write_bytes(b"\xef\xbb\xbf" + signer.allowed.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(run, signers=signer.allowed).signer == "auditor@example.org"
    assert verify(run, signers=signer.public).signer == "key.pub"
    assert codes(refusal(verify, run, signers=signer.key)) == {"signers_malformed"}


def test_a_failed_signature_leaves_nothing(run, signer):
    before = snapshot(run.parent)
    assert codes(refusal(seal, run, sign=signer.allowed, archive=True)) == {"signing_failed"}
    assert snapshot(run.parent) == before


def test_a_sealed_bundle_is_signed_later_unless_it_fails(run, signer):
    seal(run)
    before = snapshot(run)
    assert seal(run, sign=signer.key).already_sealed
    assert snapshot(run) == before
    assert verify(run, signers=signer.allowed).signer
    (run / "items.jsonl").write_text("{}\n")
    assert "file_hash_mismatch" in codes(refusal(seal, run, sign=signer.key))


def test_a_stranger_needs_only_the_archive_and_a_public_key(run, signer, authority, tmp_path):
    seal(run, sign=signer.key, timestamp=authority.url)
    received = shutil.move(seal(run, archive=True).archive, tmp_path / "received.zip")
    shutil.rmtree(run.parent)
    verification = verify(received, signers=signer.public, tsa_cert=authority.root)
    assert (verification.signer, list(verification.timestamps)) == ("key.pub", ["bundle"])


def test_an_earlier_bundles_signature_is_never_archived(run, signer):
    seal(run, sign=signer.key)
    shutil.rmtree(run)
    sealed = seal(rows_directory(run, passing=5), archive=True)
    assert (sealed.signature, codes(sealed)) == (None, {"proof_left_over"})
    assert seal(run, archive=True).signature is None


def test_a_signature_is_never_lost_to_a_second_one(run, signer, tmp_path):
    seal(run, sign=signer.key)
    assert codes(refusal(seal, run, sign=new_signer(tmp_path / "other").key)) == {"file_exists"}
    assert verify(run, signers=signer.allowed).signer


def test_a_bundle_named_as_the_current_directory_is_signed_beside_it(run, signer, monkeypatch):
    monkeypatch.chdir(run)
    assert seal(".", sign=signer.key).signature == f"{run}.sig"
    assert verify(".", signers=signer.allowed).signer


def test_a_passphrase_is_asked_for_at_the_terminal_of_a_desktop(run, signer):
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", signer.key], check=True)
    terminal, inside = pty.openpty()
    # Given DISPLAY and no terminal on its input, ssh-keygen turns to a dialog that may not be installed.
    desktop = {"PATH": os.environ["PATH"], "DISPLAY": ":0", "SSH_ASKPASS": "false"}
    code = "import os, sys; os.login_tty(0); from touchstone.api.seal import seal; "
    code += "seal(sys.argv[1], sign=sys.argv[2])"
    with subprocess.Popen(
        [sys.executable, "-c", code, run, signer.key], stdin=inside, env=desktop
    ) as sealing:
        os.close(inside)
        shown = b""
        while b"passphrase" not in shown:
            shown += os.read(terminal, 1000)
        os.write(terminal, b"open sesame\n")
    os.close(terminal)
    assert (sealing.returncode, verify(run, signers=signer.allowed).signer) == (0, "auditor@example.org")


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *arguments], check=True)


def test_a_key_that_is_listed_for_git_first_is_still_found(run, signer):
    seal(run, sign=signer.key)
    key = signer.public.read_text()
    signer.allowed.write_text(
        f'dev@example.org namespaces="git" {key}!bot@example.org,auditor@example.org {key}'
    )
    assert verify(run, signers=signer.allowed).signer == "auditor@example.org"


def test_a_certificate_is_trusted_through_its_authority(run, signer, tmp_path):
    issuer = new_signer(tmp_path / "issuer")
    keygen("-s", issuer.key, "-I", "test", "-n", "auditor@example.org", "-V", "-1d:+1d", signer.public)
    seal(run, sign=signer.key.with_name("key-cert.pub"))
    issuer.allowed.write_text(f"*@example.org cert-authority {issuer.public.read_text()}")
    assert verify(run, signers=issuer.allowed).signer == "auditor@example.org"
    assert verify(run, signers=issuer.allowed, identity="boss@example.org").level is None
    issuer.allowed.write_text(f"!auditor@example.org,{issuer.allowed.read_text()}")
    assert codes(verify(run, signers=issuer.allowed)) == {"signer_untrusted"}


def test_a_key_that_only_an_agent_holds(run, signer, monkeypatch):
    with tempfile.TemporaryDirectory() as short:  # a socket's path has a low limit
        monkeypatch.setenv("SSH_AUTH_SOCK", socket := f"{short}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.PIPE) as agent:
            try:
                while not Path(socket).exists() and agent.poll() is None:
                    time.sleep(0.01)
                subprocess.run(["ssh-add", "-q", signer.key], check=True)
                signer.key.unlink()
                seal(run, sign=signer.public)
            finally:
                agent.terminate()
    assert verify(run, signers=signer.allowed).signer == "auditor@example.org"


@pytest.mark.parametrize("text", ["", "SHA256:a-fingerprint", "@revoked {key}"])
def test_a_signers_file_that_cannot_mean_what_it_says_is_the_readers_fault(run, signer, text):
    seal(run, sign=signer.key)
    signer.allowed.write_text(text.format(key=signer.public.read_text()))
    assert codes(refusal(verify, run, signers=signer.allowed)) == {"signers_malformed"}


def test_a_key_that_came_in_the_bundle_is_not_trusted(run, signer):
    (run / "attachments").mkdir()
    enclosed = shutil.copy(signer.public, run / "attachments")
    seal(run, sign=signer.key)
    assert codes(refusal(verify, run, signers=enclosed)) == {"trust_from_bundle"}


def test_an_old_openssh_does_not_accuse_the_bundle(run, signer, tmp_path, monkeypatch):
    seal(run, sign=signer.key)
    (tmp_path / "ssh-keygen").write_text('#!/bin/sh\necho "usage: ssh-keygen [-q] [-b bits]" >&2; exit 1\n')
    (tmp_path / "ssh-keygen").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert codes(refusal(verify, run, signers=signer.allowed)) == {"ssh_keygen_missing"}
