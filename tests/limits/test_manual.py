import re

from tests.support.command import ROOT
from touchstone.contracts import limits

UNITS = {"": 1, "KiB": limits.KIB, "MiB": limits.MIB, "GiB": limits.GIB}
LIMITS = {name: value for name, value in vars(limits).items() if name.isupper() and name[1:] != "IB"}


def test_the_manual_states_every_limit_as_it_is():
    stated = re.findall(r": ([\d,]+) ?(\w*) \(`(\w+)`\)", (ROOT / "docs/limits.md").read_text())
    assert {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in stated} == LIMITS


def test_every_limit_is_used():
    sources = (path for path in (ROOT / "src").rglob("*.py") if path.name != "limits.py")
    assert LIMITS.keys() <= {word for path in sources for word in re.findall(r"[A-Z_]{4,}", path.read_text())}
