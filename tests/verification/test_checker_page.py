"""The page that checks an archive with nothing installed."""

import base64
import hashlib
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.bundles import FIXTURES, reseal, rows_directory
from tests.support.checker_page import PAGE, ask, assert_agrees, opened_page, shown, zipped
from tests.support.command import ROOT, touchstone
from tests.support.notaries import new_signer
from touchstone import seal, verify

in_browser = pytest.mark.outside_tools


def test_the_page_is_short_and_its_policy_allows_only_its_own_script_and_style():
    text = PAGE.read_text("utf-8")
    assert len(text.splitlines()) < 500
    assert [line for line in text.splitlines() if len(line) > 120 and "Security-Policy" not in line] == []
    assert "default-src 'none'" in text
    for tag in ("script", "style"):
        [inline] = re.findall(f"<{tag}>(.*?)</{tag}>", text, re.DOTALL)
        needed = base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()
        assert re.findall(f"{tag}-src ([^;]*)", text) == [f"'sha256-{needed}'"]


def test_the_command_writes_the_page_and_replaces_no_other_file(tmp_path):
    for _ in range(2):
        touchstone("checker", "-o", tmp_path / "check.html")
    assert (tmp_path / "check.html").read_bytes() == PAGE.read_bytes()
    (tmp_path / "mine.html").write_text("mine")
    touchstone("checker", "-o", tmp_path / "mine.html", expect=1)
    assert (tmp_path / "mine.html").read_text() == "mine"


@in_browser
def test_it_agrees_with_verify_throughout_the_tests_of_verify():
    files = [f"verification/test_{name}.py" for name in ("integrity", "tampering", "withholding", "fixtures")]
    files += ["bundle/test_archive.py", "notary/test_signatures.py"]
    # That test lowers a limit of `verify` alone.
    argv = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "tests.support.checker_page",
        "-k",
        "not past_a_limit and not existing_tools_bundles",  # the latter need outside data
    ]
    done = subprocess.run(
        [*argv, *(f"tests/{name}" for name in files)], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"agreed on \d+ bundles, and failed (\d+)", done.stdout)[1]) > 60


@pytest.fixture(scope="module")
def page():
    with opened_page() as page:
        yield page


@pytest.fixture
def run(tmp_path):
    return rows_directory(tmp_path / "run")


@pytest.fixture
def signed(run, tmp_path):
    signer = new_signer(tmp_path / "keys")
    return Path(seal(run, sign=signer.key, archive=True).archive), signer


def agreed(page, archive, signers=None):
    assert_agrees(found := ask(page, archive, signers), verify(archive, signers=signers), signers)
    return [result for result, _ in found]


@in_browser
@pytest.mark.parametrize("kind", ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"])
def test_each_kind_of_key_passes_and_no_changed_byte_of_its_signature_does(page, run, tmp_path, kind):
    subprocess.run(["ssh-keygen", "-q", "-t", *kind.split(), "-N", "", "-f", tmp_path / "key"], check=True)
    signature = Path(seal(run, sign=tmp_path / "key").signature)
    assert agreed(page, zipped(run, tmp_path / "good.zip"), tmp_path / "key.pub") == ["passed", "passed"]
    first, *body, last = signature.read_text().splitlines()
    blob = base64.b64decode("".join(body))
    for at in range(len(blob) - 1, 0, -len(blob) // 8):
        changed = base64.b64encode(blob[:at] + bytes([blob[at] ^ 1]) + blob[at + 1 :]).decode()
        signature.write_text(f"{first}\n{changed}\n{last}\n")
        assert ask(page, zipped(run, tmp_path / f"{at}.zip"), tmp_path / "key.pub")[1][0] != "passed"


@in_browser
@pytest.mark.parametrize(
    ("start", "result"),
    [
        ('a@b namespaces="git,touchstone-*"', "passed"),
        ('a@b namespaces="touchstone-*,!touchstone-bundle"', "failed"),
        ('a@b valid-after="20200101Z",valid-before="209901011200"', "passed"),
        ('a@b valid-after="20990101"', "failed"),
        ('a@b valid-before="soon"', "failed"),
        ("a@b cert-authority", "failed"),
        ("a@b made-up", "failed"),
        ("a@b,!a@*", "failed"),
        ('"Ada L"', "passed"),
        ("# a@b", "failed"),
    ],
)
def test_the_lines_of_allowed_signers_mean_what_they_do_to_verify(page, signed, tmp_path, start, result):
    archive, signer = signed
    other = new_signer(tmp_path / "other").allowed.read_text()
    signer.allowed.write_text(f"{other}\n{start} {signer.public.read_text()}")
    assert agreed(page, archive, signer.allowed) == ["passed", result]


@in_browser
def test_a_key_file_that_is_the_readers_mistake_accuses_nobody(page, signed, tmp_path):
    archive, signer = signed
    (tmp_path / "revoked").write_text(f"@revoked {signer.public.read_text()}")
    for keys, said in [
        (signer.key, "private key"),
        (tmp_path / "revoked", "@revoked"),
        (archive, "no public key"),
    ]:
        result, text = ask(page, archive, keys)[1]
        assert (result, said in text) == ("not_checked", True)


@in_browser
def test_an_archive_with_64_bit_sizes_is_read(page, run, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    archive = Path(seal(run, archive=True).archive)
    assert b"PK\x06\x06" in archive.read_bytes()
    assert agreed(page, archive) == ["passed", "not_checked"]


@in_browser
@pytest.mark.parametrize(
    ("old", "new"), [("{", "\ufeff{"), ("},", ".0},"), ('"path"', '"p\\u0061th": "", "path"')]
)
def test_a_manifest_that_verify_cannot_read_fails(page, run, tmp_path, old, new):
    (run / "z").write_text("")
    manifest = reseal(run) / "MANIFEST.json"
    manifest.write_text(manifest.read_text().replace(old, new, 1), "utf-8")
    assert agreed(page, zipped(run, tmp_path / "run.zip")) == ["failed"]


@in_browser
def test_a_file_past_the_limit_is_neither_expanded_nor_passed(page, signed):
    content = bytearray(signed[0].read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 2**31)
    signed[0].write_bytes(content)
    [(result, text)] = ask(page, signed[0])
    assert (result, "past this page's limit" in text) == ("not_checked", True)


@in_browser
def test_names_stay_text(page, signed, run, tmp_path):
    hostile = "<img src=x onerror=alert(1)>\u202e"
    signed[1].allowed.write_text(f'"{hostile}" {signed[1].public.read_text()}', "utf-8")
    (run / hostile).write_text("")
    for found in (ask(page, zipped(run, tmp_path / "more.zip")), ask(page, signed[0], signed[1].allowed)):
        assert "<img src=x onerror=alert(1)>\\u{202e}" in found[-1][1]
    assert page.locator("img").count() == 0


@in_browser
def test_it_works_by_keyboard_and_by_dropping_and_says_what_it_does_not_show(page, tmp_path):
    seal(FIXTURES / "format-1/run", withhold="traces", out=(copy := tmp_path / "copy.zip"))
    files = (copy, FIXTURES / "format-1/allowed_signers")
    page.reload()
    page.on("filechooser", lambda chooser: None)  # so that no dialog opens before it is awaited
    for path in files:
        page.keyboard.press("Tab")
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(path)
    by_keyboard = shown(page)
    assert [result for result, _ in by_keyboard] == ["passed", "passed"]
    assert "This copy withholds traces (2 files)." in by_keyboard[0][1]
    assert "This page recomputes nothing." in page.inner_text("main")
    page.reload()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 50, "data": data})
    assert shown(page) == by_keyboard
