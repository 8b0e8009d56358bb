import shutil

import pytest

from tests.support.runs_to_seal import graded
from touchstone.api.seal import seal


@pytest.fixture(scope="session")
def sealed_run(tmp_path_factory):
    run = graded(tmp_path_factory.mktemp("sealed"))
    seal(run)
    return run


@pytest.fixture
def bundle(sealed_run, tmp_path):
    return shutil.copytree(sealed_run, tmp_path / "bundle")
