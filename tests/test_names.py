import ast
from collections import defaultdict

from tests.support.command import ROOT

SOURCE = ROOT / "src/touchstone"
NOT_YET_HELD = (
    "figures/",
    "estimators/",
    "grade/",
    "compare/",
    "power/",
    "present/",
    "verify/",
    "cli/views/",
)


def test_a_type_name_has_one_meaning():
    places = defaultdict(list)
    for path in sorted(SOURCE.rglob("*.py")):
        if not (module := path.relative_to(SOURCE).as_posix()).startswith(NOT_YET_HELD):
            for node in ast.parse(path.read_text()).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    places[node.name].append(module)
    assert places
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}
