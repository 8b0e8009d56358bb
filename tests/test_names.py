import ast
from collections import defaultdict

from tests.support.command import ROOT

SOURCE = ROOT / "src/touchstone"


def test_a_type_name_has_one_meaning():
    places = defaultdict(list)
    for path in sorted(SOURCE.rglob("*.py")):
        # An earlier edition's estimators keep the names of those that replaced them.
        if "edition_" not in (module := path.relative_to(SOURCE).as_posix()):
            for node in ast.parse(path.read_text()).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    places[node.name].append(module)
    assert places
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}
