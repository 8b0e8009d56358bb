import ast
import re
import subprocess
import sys

import touchstone
from tests.support.command import BIN, ROOT

SCRIPT = """\
import polars as pl
import touchstone

estimates = touchstone.estimate(pl.DataFrame(), by="language")
reveal_type(estimates.estimates[0].low)
reveal_type(estimates.to_polars())
reveal_type(touchstone.grade(estimates, "card.yaml").indicators[0].level)
reveal_type(touchstone.evaluate("plan.yaml", "run").verification.ok)
reveal_type(touchstone.power(rate=0.9).items)
touchstone.compare("a", "b", require="no_worse")
touchstone.estimat
"""


def test_a_type_checker_sees_every_name_with_its_real_type(tmp_path):
    (tmp_path / "user.py").write_text(SCRIPT + "".join(f"touchstone.{name}\n" for name in touchstone.__all__))
    argv = [BIN / "mypy", "--strict", "--cache-dir", ROOT / ".cache/mypy-user", "user.py"]
    printed = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [each.replace("builtins.", "") for each in re.findall('Revealed type is "(.*)"', printed)] == [
        "float | None",
        "polars.dataframe.frame.DataFrame",
        "str | None",
        "bool",
        "int | None",
    ], printed
    assert re.findall(r"^(.*): error", printed, re.MULTILINE) == ["user.py:10", "user.py:11"], printed


def test_every_public_name_is_there():
    assert [getattr(touchstone, name).__name__ for name in touchstone.__all__] == touchstone.__all__
    assert set(dir(touchstone)) == {*touchstone.__all__, "__version__"}
    assert not hasattr(touchstone, "estimat")


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, touchstone; print({'numpy', 'polars', 'pandas', 'msgspec', 'click'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_subpackage_does_not_hide_the_function_of_its_name():
    code = (
        "import touchstone.compare, touchstone.grade, touchstone.power, touchstone.verify;"
        "print(all(map(callable, (touchstone.compare, touchstone.grade, touchstone.power, touchstone.verify))))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True\n"


def test_the_public_functions_hold_no_logic():
    logic = (ast.If, ast.IfExp, ast.For, ast.While, ast.Try, ast.With, ast.Raise, ast.comprehension)
    for path in (ROOT / "src/touchstone/api").glob("*.py"):
        for function in ast.parse(path.read_text()).body:
            assert not isinstance(function, ast.ClassDef), path
            if isinstance(function, ast.FunctionDef):
                assert ast.get_docstring(function), function.name
                assert not any(isinstance(node, logic) for node in ast.walk(function)), function.name
