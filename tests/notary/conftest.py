import pytest

from tests.support.bundles import rows_directory
from tests.support.notaries import Authority, new_signer, serving


@pytest.fixture(autouse=True)
def no_public_calendar(monkeypatch):
    monkeypatch.setattr("touchstone.notary.services._PUBLIC_CALENDARS", ())
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def run(tmp_path):
    return rows_directory(tmp_path / "work/run.v1")


@pytest.fixture
def signer(tmp_path):
    return new_signer(tmp_path / "keys")


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("authority"))
    with serving(authority.reply) as authority.url:
        yield authority
