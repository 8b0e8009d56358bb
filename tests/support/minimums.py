"""Prints requirements for pip: each dependency at its lower bound, and the tools that the tests use."""

import tomllib

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.command import ROOT

LINTERS = {"import-linter", "ruff"}  # import-linter needs a newer rich
# These must suit the oldest NumPy and SciPy, so pip chooses their versions.
UNPINNED = {"pandas", "pyarrow", "scikit-learn", "statsmodels"}


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    tools = {canonicalize_name(Requirement(text).name) for text in extras.pop("dev")} - LINTERS
    for needed in map(
        Requirement, project["dependencies"] + [*(t for each in extras.values() for t in each)]
    ):
        bounds = [each.version for each in needed.specifier if each.operator in (">=", "~=", "==")]
        assert bounds, f"{needed} has no lower bound in pyproject.toml"
        needed.specifier = SpecifierSet(f"=={bounds[0]}")
        tools.discard(canonicalize_name(needed.name))
        yield needed
    pins = {
        canonicalize_name(pin.split("==")[0]): pin for pin in (ROOT / "constraints.txt").read_text().split()
    }
    yield from (tool if tool in UNPINNED else pins.get(tool, tool) for tool in sorted(tools))


if __name__ == "__main__":
    print(*requirements(), sep="\n")
