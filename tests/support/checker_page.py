"""The checker's page in Chromium. As a plugin (`-p`), it holds the page against each `verify` that a test calls."""

import os
import shutil
import zipfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.bundles import codes, results
from tests.support.command import ROOT
from touchstone.files.atomic import beside
from touchstone.files.digest import walk

PAGE = ROOT / "src/touchstone/verify/checker.html"
_OF_SIGNATURES = {"signature_missing", "signature_invalid", "signer_untrusted"}
_agreed = []


@contextmanager
def opened_page(path=PAGE):
    """Any request, error or breach of the page's policy fails the test."""
    from playwright.sync_api import sync_playwright

    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(path.as_uri())
        yield page
    assert events == []


def shown(page):
    """The result and the text of each check."""
    page.wait_for_selector("#results[aria-busy=false] section")
    return [(each.get_attribute("class"), each.inner_text()) for each in page.locator("section").all()]


def ask(page, archive, signers=None):
    page.reload()
    page.set_input_files("#signers", signers or [])
    page.set_input_files("#archive", archive)
    return shown(page)


def zipped(directory, path):
    """With whatever is wrong with it. A link or a pipe keeps its kind."""
    tree = walk(directory)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in tree.regular:
            archive.writestr(f"bundle/{name}", (directory / name).read_bytes())
        for name in tree.irregular:
            member = zipfile.ZipInfo(f"bundle/{name}")
            member.external_attr = os.lstat(directory / name).st_mode << 16
            archive.writestr(member, "")
        if (signature := beside(directory, ".sig")).exists():
            archive.write(signature, "bundle.sig")
    return path


def assert_agrees(found, verification, signers):
    assert found[0][0] == results(verification)["intact"], found
    if found[0][0] == "failed":
        assert len(found) == 1
        return
    (_, files), (result, signed) = found
    assert verification.sha256 in files
    assert ("withholds" in files) == bool(verification.withheld)
    assert " and ".join(verification.withheld) in files
    if signers is None or "cert-v01" in signed:
        assert result == "not_checked"
    else:
        assert result == ("failed" if codes(verification) & _OF_SIGNATURES else "passed"), signed
        assert verification.signer is None or signed.startswith(f"Signed by {verification.signer}\n")


@pytest.fixture(scope="session")
def _page():
    with opened_page() as page:
        yield page


@pytest.fixture(autouse=True)
def _beside_verify(_page, monkeypatch, tmp_path_factory):
    module = import_module("touchstone.api.verify")
    verify_bundle, scratch = module.verify_bundle, tmp_path_factory.mktemp("zipped")

    def both(bundle: Path, trust, *others, **options):
        verification = verify_bundle(bundle, trust, *others, **options)
        bundle = bundle.parent if bundle.name == "MANIFEST.json" else bundle
        archive = bundle if bundle.is_file() else zipped(bundle, scratch / f"{len(_agreed)}.zip")
        signers = None if trust.identity else trust.signers  # the page cannot be told whom to expect
        assert_agrees(found := ask(_page, archive, signers), verification, signers)
        _agreed.append("failed" in dict(found))
        return verification

    monkeypatch.setattr(module, "verify_bundle", both)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"The page agreed on {len(_agreed)} bundles, and failed {sum(_agreed)}.")
