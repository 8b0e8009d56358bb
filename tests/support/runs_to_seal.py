"""Real runs of tests/verification/project, which between them hold every kind of file."""

import shutil
from pathlib import Path

from touchstone.api.estimate import estimate
from touchstone.api.grade import grade
from touchstone.api.plan import freeze
from touchstone.api.run import run_lock

PROJECT = Path(__file__).parents[1] / "verification/project"


def project_copy(destination, skill=0.8):
    """With a skill of 0, the second replicate fails."""
    shutil.copytree(PROJECT, destination, ignore=shutil.ignore_patterns("__pycache__"))
    plan = destination / "plan.yaml"
    plan.write_text(plan.read_text().replace("skill: 0.8", f"skill: {skill}"))
    return destination


def ran(scratch, skill=0.8, **freezing):
    project = project_copy(scratch / "project", skill)
    freeze(project / "plan.yaml", scratch / "lock", **freezing)
    return run_lock(scratch / "lock", scratch / "run", uncontained=True).path


def graded(scratch, skill=0.8, **freezing):
    run = ran(scratch, skill, **freezing)
    estimate(run, csv=True)
    grade(run, audit=PROJECT / "audit.yaml", require="B")
    return run
