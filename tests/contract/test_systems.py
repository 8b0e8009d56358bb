"""What a plan says of a system, and that only the pack acts on it."""

import json
import select
import socket

import pytest

import touchstone as api
from tests.support.runs import codes


def test_a_system_must_state_its_type(project):
    project.freeze()
    plan = project.root / "plan.yaml"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"systems": {"bot": {"params": {}}}}))
    with pytest.raises(api.TouchstoneError, match="lacks 'type'"):
        api.validate(plan)


def test_a_credential_among_a_packs_parameters_is_refused_and_not_repeated(project):
    with pytest.raises(api.TouchstoneError) as caught:
        project.freeze(params={"extra": {"api_key": "hunter22"}})
    assert codes(caught.value) == ["credential_in_plan"]
    assert "hunter22" not in repr(caught.value.problems)
    assert not project.lock.exists()


def test_the_harness_never_contacts_the_system(project):
    with socket.create_server(("127.0.0.1", 0)) as model:
        project.freeze(system={"params": {"base_url": f"http://127.0.0.1:{model.getsockname()[1]}/v1"}})
        assert project.run().complete
        api.evaluate(project.out)
        assert select.select([model], [], [], 0)[0] == []
