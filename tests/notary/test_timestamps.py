import hashlib
import socket
import time
from contextlib import suppress

import pytest

from tests.support.bundles import codes, edit_json, refusal, snapshot
from tests.support.notaries import PENDING, Authority, serving
from tests.support.runs_to_seal import PROJECT, ran
from touchstone.api.evaluate import evaluate
from touchstone.api.plan import freeze
from touchstone.api.seal import seal
from touchstone.api.verify import verify
from touchstone.errors import TouchstoneError
from touchstone.notary.services import lock_stamps, request_anchor, request_timestamp
from touchstone.notary.timestamps import read_certificates, trusted_time


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def test_the_bundles_time_is_checked_offline_and_by_openssl(run, authority):
    before = now()
    with serving(authority.reply) as url:
        seal(run, timestamp=url)
    assert before <= verify(run, tsa_cert=authority.root).timestamps["bundle"] <= now()
    checked = authority.openssl(f"ts -verify -CAfile root.pem -data {run}/MANIFEST.json -in {run}.tsr")
    assert b"Verification: OK" in checked


def test_the_root_may_be_der(run, authority):
    seal(run, timestamp=authority.url)
    authority.openssl("x509 -in root.pem -outform der -out root.der")
    assert verify(run, tsa_cert=authority.directory / "root.der").timestamps
    assert codes(refusal(verify, run, tsa_cert=authority.directory / "serial")) == {"certificate_malformed"}


def test_no_time_is_given_without_a_trusted_root(run, authority, tmp_path):
    seal(run, timestamp=authority.url)
    unchecked = verify(run)
    assert (unchecked.ok, unchecked.timestamps, codes(unchecked)) == (True, {}, {"timestamp_unchecked"})
    untrusted = verify(run, tsa_cert=Authority(tmp_path / "other").root)
    assert (untrusted.ok, untrusted.timestamps, codes(untrusted)) == (False, {}, {"timestamp_invalid"})


def test_a_changed_manifest_or_stamp_fails(run, authority):
    seal(run, timestamp=authority.url)
    stamp = run.with_name(f"{run.name}.tsr")
    genuine, year = stamp.read_bytes(), now()[:4].encode()
    for changed in (b"", genuine[:200], genuine.replace(b"\x18\x0f" + year, b"\x18\x0f2020")):
        stamp.write_bytes(changed)
        assert codes(verify(run, tsa_cert=authority.root)) == {"timestamp_invalid"}
    stamp.write_bytes(genuine)
    edit_json(run / "MANIFEST.json", lambda manifest: manifest.update(sealed_utc="2020-01-01T00:00:00Z"))
    assert codes(verify(run, tsa_cert=authority.root)) == {"timestamp_invalid"}
    stamp.unlink()
    assert codes(verify(run, tsa_cert=authority.root)) == {"timestamp_missing"}


@pytest.mark.parametrize("answer", ["nothing", "a page", "a replay", "a rejection"])
def test_a_failed_stamp_leaves_nothing(run, signer, authority, answer):
    answers = {
        "nothing": lambda: None,
        "a page": lambda: b"<html>Sign in</html>",
        "a replay": lambda: authority.reply("", authority.openssl("ts -query -data serial -sha256 -cert")),
        "a rejection": lambda: authority.reply("", authority.openssl("ts -query -data serial -sha1")),
    }
    before = snapshot(run.parent)
    with serving(lambda *_: answers[answer]()) as url:
        assert codes(refusal(seal, run, sign=signer.key, timestamp=url, archive=True)) == {"timestamp_failed"}
    assert snapshot(run.parent) == before


def test_only_a_plain_http_address_is_taken(run, authority):
    for url in ("", authority.root.as_uri(), authority.url.replace("//", "//me:hunter2@")):
        error = refusal(seal, run, timestamp=url)
        assert "http://" in str(error)
        assert "hunter2" not in str(error)


def test_the_lock_is_stamped_as_openssl_reads_it(authority, tmp_path):
    (tmp_path / "lock").write_bytes(b"lock")
    [(name, stamp)] = lock_stamps(b"lock", b"hash", timestamp_url=authority.url).items()
    (tmp_path / "stamp").write_bytes(stamp)
    assert name == "anchors/plan.lock.json.tsr"
    assert b"OK" in authority.openssl(
        f"ts -verify -CAfile root.pem -data {tmp_path}/lock -in {tmp_path}/stamp"
    )


def test_an_anchor_commits_to_the_plan_hash_without_revealing_it(tmp_path, monkeypatch):
    asked = []
    with serving(lambda *request: asked.append(request) or PENDING) as up, serving(lambda *_: None) as down:
        monkeypatch.setenv("TOUCHSTONE_CALENDARS", f"{down} {up}/")
        run = ran(tmp_path, anchor=True)
    digest = hashlib.sha256((run / "PLAN.sha256").read_bytes()).digest()
    anchor = (run / "anchors/PLAN.sha256.ots").read_bytes()
    header = (
        b"\x00OpenTimestamps\x00\x00Proof\x00\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01\x08" + digest + b"\xf0\x10"
    )
    nonce = anchor[len(header) :][:16]
    assert anchor == header + nonce + b"\x08" + PENDING
    assert asked == [("/digest", hashlib.sha256(digest + nonce).digest())]
    seal(run)
    assert verify(run).level == "consistent"


def test_a_failed_anchor_leaves_no_lock(tmp_path, authority, monkeypatch):
    with serving(lambda *_: b"<html>") as url:
        monkeypatch.setenv("TOUCHSTONE_CALENDARS", url)
        error = refusal(
            freeze, PROJECT / "plan.yaml", tmp_path / "lock", anchor=True, timestamp=authority.url
        )
    assert codes(error) == {"anchor_failed"}
    assert not (tmp_path / "lock").exists()


@pytest.fixture(scope="module")
def chained(tmp_path_factory):
    """An authority with an RSA key under an intermediate certificate, as public ones are."""
    authority = Authority(tmp_path_factory.mktemp("chained"))
    new = "req -x509 -config tsa.cnf -newkey rsa:2048 -nodes -days 2"
    for name, kind, issuer in (("middle", "root", "root"), ("tsa", "stamping", "middle")):
        issued = f"-CA {issuer}.pem -CAkey {issuer}.key -keyout {name}.key -out {name}.pem"
        authority.openssl(f"{new} -subj /CN={name} -extensions {kind} {issued}")
    chain = [(authority.directory / name).read_text() for name in ("middle.pem", "root.pem")]
    (authority.directory / "chain.pem").write_text("".join(chain))
    return authority


@pytest.mark.parametrize(
    "setting",
    [
        "certs = middle.pem",
        "certs = chain.pem\ness_cert_id_chain = yes",
        "certs = chain.pem\ness_cert_id_alg = sha1",
        "certs = chain.pem\nsigner_digest = sha512\nordering = yes\ntsa_name = yes\nclock_precision_digits = 6",
    ],
)
def test_what_an_authority_may_send(run, chained, setting):
    with serving(lambda *request: chained.reply(*request, setting)) as url:
        seal(run, timestamp=url)
    assert verify(run, tsa_cert=chained.root).timestamps["bundle"] <= now()


def test_an_intermediate_that_is_not_sent_may_be_given_with_the_root(run, chained):
    with serving(chained.reply) as url:
        seal(run, timestamp=url)
    assert codes(verify(run, tsa_cert=chained.root)) == {"timestamp_invalid"}
    assert verify(run, tsa_cert=chained.directory / "chain.pem").timestamps


def test_a_stamp_granted_with_modifications_is_good(run, authority):
    with serving(lambda *request: authority.reply(*request).replace(b"\2\1\0", b"\2\1\1", 1)) as url:
        seal(run, timestamp=url)
    assert b"Granted with modifications" in authority.openssl(
        f"ts -reply -config tsa.cnf -text -in {run}.tsr"
    )
    assert verify(run, tsa_cert=authority.root).timestamps


def test_the_time_allows_for_the_authoritys_accuracy_and_lateness_does_not(tmp_path, authority):
    with serving(lambda *request: authority.reply(*request, "accuracy = secs:3600")) as url:
        seal(run := ran(tmp_path, timestamp=url))
    verification = verify(run, tsa_cert=authority.root)
    assert verification.timestamps["lock"] > now()
    assert "plan_stamped_late" not in [caveat.code for caveat in verification.caveats]


def test_an_authoritys_reason_for_refusing_is_passed_on(run, authority):
    with serving(lambda *request: authority.reply(*request, "digests = sha512")) as url:
        assert "algorithm is not supported" in str(refusal(seal, run, timestamp=url))


def test_an_answer_that_could_never_be_verified_is_not_kept(run, authority):
    def damaged(*request):
        answer = authority.reply(*request)
        return answer[:-1] + bytes([answer[-1] ^ 1])

    def without_certificate(path, query):
        asked = query.removesuffix(b"\1\1\xff")
        return authority.reply(path, bytes([asked[0], len(asked) - 2]) + asked[2:])

    for answer, cause in ((damaged, "signature is wrong"), (without_certificate, "lacks the certificate")):
        with serving(answer) as url:
            assert cause in str(refusal(seal, run, timestamp=url))


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_no_damage_to_a_stamp_gives_another_time_or_a_traceback(authority):
    genuine, roots = request_timestamp(b"content", authority.url), read_certificates(authority.root)
    times = {trusted_time(genuine, b"content", roots, "stamp")}
    for place, byte in enumerate(genuine):
        for damaged in (genuine[:place], genuine[:place] + bytes([byte ^ 0x81]) + genuine[place + 1 :]):
            with suppress(TouchstoneError):
                times.add(trusted_time(damaged, b"content", roots, "stamp"))
    assert len(times) == 1


def test_a_stamp_of_another_plan_fails_without_any_root(tmp_path, authority):
    run = ran(tmp_path, timestamp=authority.url)
    (run / "anchors/plan.lock.json.tsr").write_bytes(request_timestamp(b"another plan", authority.url))
    seal(run)
    assert codes(verify(run)) == {"anchor_disagrees"}


def test_a_redirection_is_not_followed(run):
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        elsewhere.setblocking(False)
        with serving(lambda *_: f"http://127.0.0.1:{elsewhere.getsockname()[1]}") as url:
            assert "302" in str(refusal(seal, run, timestamp=url))
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_a_calendars_answer_is_kept_only_if_it_is_whole(monkeypatch):
    whole = b"\xf0\x90\x01" + bytes(144) + b"\x08\xff" + PENDING + b"\xf1\x04time" + PENDING
    monkeypatch.setenv("TOUCHSTONE_CALENDARS", "http://calendar.test")
    kept = []
    for answer in [*(whole[:size] for size in range(len(whole) + 1)), whole + b"\n"]:
        monkeypatch.setattr("touchstone.notary.services.post", lambda *_, answer=answer: answer)
        with suppress(TouchstoneError):
            kept.append(request_anchor(b"plan").endswith(whole))
    assert kept == [True]


def test_a_planned_import_keeps_the_time_at_which_it_was_frozen(tmp_path, authority):
    plan = "plan_name: Later\naccess_tier: any\npacks: [{id: a, import: {file: a.csv, outcome: ok}}]\n"
    (tmp_path / "plan.yaml").write_text(plan)
    freeze(tmp_path / "plan.yaml", tmp_path / "run", timestamp=authority.url)
    stamp = (tmp_path / "run/anchors/plan.lock.json.tsr").read_bytes()
    (tmp_path / "a.csv").write_text("id,ok\n1,1\n2,0\n")
    evaluate(tmp_path / "plan.yaml", tmp_path / "run", timestamp=authority.url, archive=True)
    assert (tmp_path / "run/anchors/plan.lock.json.tsr").read_bytes() == stamp
    checked = verify(tmp_path / "run.zip", tsa_cert=authority.root, inputs=tmp_path / "a.csv")
    assert (checked.level, set(checked.timestamps)) == ("recomputed", {"lock", "bundle"})
