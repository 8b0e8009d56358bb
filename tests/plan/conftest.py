import pytest

from touchstone.api.plan import freeze, validate
from touchstone.errors import TouchstoneError

MANIFEST = """\
name: qa
version: 1.0
command: [python3, run.py]
input_systems:
  - {name: system_under_test, type: [llm_api, llm_local]}
  - {name: reference, type: llm_api, required: false}
input_schema:
  - {name: max_items, type: integer}
  - {name: label, type: string}
  - {name: strict, type: boolean}
  - {name: anything, type: whatever}
strata:
  - {name: language, values: [en, no, yo]}
"""
PLAN = """\
plan_name: trial
access_tier: black_box
seed: 7
systems:
  chatbot:
    type: llm_api
packs:
  - id: qa
    path: packs/qa
    systems:
      system_under_test: chatbot
"""


class Project:
    """A plan and one directory pack, which a test edits before it freezes them."""

    def __init__(self, root):
        self.root = root
        self.plan = root / "plan.yaml"
        self.manifest = root / "packs/qa/manifest.yaml"
        self.manifest.parent.mkdir(parents=True)
        self.manifest.write_text(MANIFEST)
        self.plan.write_text(PLAN)

    def add(self, text, file=None):
        file = file or self.plan
        file.write_text(file.read_text() + text + "\n")

    def change(self, old, new, file=None):
        file = file or self.plan
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def set_on_system(self, line):
        self.change("    type: llm_api\n", f"    type: llm_api\n    {line}\n")

    def lock(self):
        return freeze(self.plan, self.root / "lock").lock

    def refusal(self):
        """The problems, which `validate` and `freeze` must agree on, with nothing written."""
        with pytest.raises(TouchstoneError) as validating:
            validate(self.plan)
        with pytest.raises(TouchstoneError) as freezing:
            self.lock()
        problems = freezing.value.problems
        assert validating.value.problems == problems
        assert not (self.root / "lock").exists()
        assert all(problem.path and problem.line and problem.remedy for problem in problems)
        return problems

    def refused_with(self):
        return [(problem.code, problem.line) for problem in self.refusal() if problem.severity == "error"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
