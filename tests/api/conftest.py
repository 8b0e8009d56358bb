import pytest

import touchstone
from touchstone.api.init import init


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    init(directory)
    return directory


@pytest.fixture(scope="module")
def evaluation(project):
    return touchstone.evaluate(project / "plan.yaml", project / "run", require="B", uncontained=True)
