"""The verifier stays something that an auditor can read in an hour."""

import ast
import re

from tests.support.command import ROOT

SOURCE = ROOT / "src/touchstone"
CORE = sorted((SOURCE / "verify").rglob("*.py"))


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_core_is_at_most_1500_lines():
    assert 0 < sum(len(path.read_text().splitlines()) for path in CORE) <= 1500


def test_the_core_names_no_code_for_rows_or_statistics():
    """`lint-imports` follows the indirect imports too."""
    packages = (
        r"touchstone\.(verify|contracts|files|errors|text|bundle|notary|figures\.(fresh|edit|find)\w+)\."
    )
    others = r"(numpy|polars|scipy|touchstone\.bundle\.(harvest|unit_rows))\b"
    names = {name for path in CORE for name in imported(path)}
    assert "touchstone.verify.interface.Derivation" in names
    assert [name for name in names if name.startswith("touchstone") and not re.match(packages, name)] == []
    assert [name for name in names if re.match(others, name)] == []


def cited(name):
    functions = ast.parse((SOURCE / "verify" / name).read_text()).body
    openings = (ast.get_docstring(each) or "" for each in functions if isinstance(each, ast.FunctionDef))
    found = [re.match(r"(\d+)(?: and (\d+))?[.,]", opening) for opening in openings]
    return list(dict.fromkeys(int(number) for match in found if match for number in match.groups() if number))


def test_the_format_pages_checks_are_cited_in_their_order():
    page = (ROOT / "docs/bundle-format.md").read_text().split("\n## Consistent\n")[1].split("\n## ")[0]
    by_file = [cited(name) for name in ("consistency.py", "stale_analysis.py", "ledger_entries.py")]
    assert by_file == [sorted(numbers) for numbers in by_file]
    everywhere = sorted(number for numbers in by_file for number in numbers)
    assert everywhere == list(map(int, re.findall(r"^(\d+)\. ", page, re.MULTILINE)))
