import pytest

from tests.support.runs import Project


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Where runs keep their scratch files and logs."""
    monkeypatch.setenv("TOUCHSTONE_WORK_DIR", str(tmp_path / "work"))
    return tmp_path / "work"


@pytest.fixture
def project(tmp_path, work):
    return Project(tmp_path / "project")


@pytest.fixture
def quiz(project):
    """A project whose pack is selectable. Its scripts call `quiz`."""
    project.declare("selectable: true\nstrata: [{name: half}]")
    return project
