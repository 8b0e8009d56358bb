import pytest

from tests.support.runs import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
