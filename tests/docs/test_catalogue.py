"""docs/findings.md is written from the catalogue: `make findings`."""

import re
from pathlib import Path

from touchstone.figures.editions import current
from touchstone.figures.findings import CATALOGUE, Effect
from touchstone.figures.parameters import PARAMETERS

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/findings.md"
MARK = "<!-- The rest is written by `make findings`. -->\n"


def generated():
    lines = []
    for effect in reversed(Effect):
        lines += ["", f"## {effect.value}", ""]
        found = (CATALOGUE[code] for code in sorted(CATALOGUE) if current().effect(code) is effect)
        if effect is Effect.INFORMS:  # these hold up no grade, so there is nothing to remedy
            found = (each._replace(remedy="") for each in found)
        lines += [f"- `{each.code}`: {each.sentence}" for each in found]
    lines += ["", "## Recorded parameters", "", "A figure may record these under `parameters`.", ""]
    lines += [f"- `{name}`: {meaning}" for name, meaning in PARAMETERS.items()]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


def test_the_page_is_that_of_the_catalogue():
    assert PAGE.read_text() == generated(), "Run `make findings`."


def test_every_caveat_that_the_source_raises_is_in_the_catalogue():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    raised = set(re.findall(r'(?:\b[Cc]aveat|\.note)\(\s*"(\w+)",', source))
    assert len(raised) > 30
    assert raised - set(CATALOGUE) == set()


if __name__ == "__main__":
    PAGE.write_text(generated())
