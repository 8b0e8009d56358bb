import os
import signal

import pytest
from hypothesis import settings

from tests.support import system

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _work_directory(tmp_path_factory):
    """Keeps the packs' logs and scratch files out of the home directory."""
    os.environ["TOUCHSTONE_WORK_DIR"] = str(tmp_path_factory.mktemp("work"))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        assert set(mark.args) <= system.PARTS.keys(), "`make test` would not install it"
        if lacking := [part for part in mark.args if part in system.absent()]:
            pytest.skip(f"needs {lacking[0]}")


@pytest.fixture(autouse=True, scope="session")
def _no_corporate_proxy():
    """The tests' servers are their own, and nothing is sent to this machine's proxy."""
    os.environ["TOUCHSTONE_PROXY_PARENT"] = "none"


@pytest.fixture
def without_squid(monkeypatch):
    monkeypatch.setattr("touchstone.backends.local.egress._SQUID_PATH", "/nowhere")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that fails by naming a part which this machine lacks is skipped, so few need the `needs` mark.

    The suites on real parts set TOUCHSTONE_NO_SKIPS, so that a missing part cannot pass for success.
    """
    report = yield
    if os.environ.get("TOUCHSTONE_NO_SKIPS"):
        if report.skipped:
            report.outcome = "failed"
    elif report.failed and call.excinfo and (part := system.explanation(call.excinfo.value)):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] + 1, f"needs {part}")
    return report


def pytest_unconfigure(config):
    """After pytest's own summary, so that it is the last thing on the screen."""
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        for line in system.advice():
            reporter.write_line(line, yellow=True)
