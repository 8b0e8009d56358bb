import re
from dataclasses import fields

from tests.support.command import ROOT
from touchstone.backends.kubernetes.settings import PREFIX, KubeSettings

VARIABLE = re.compile(r"\bTOUCHSTONE_[A-Z_]*[A-Z]\b")


def test_the_manual_lists_the_variables_that_the_source_reads():
    read = {name for path in (ROOT / "src").rglob("*.py") for name in VARIABLE.findall(path.read_text())}
    read |= {PREFIX + field.name.upper() for field in fields(KubeSettings)}
    pages = (ROOT / f"docs/{name}.md" for name in ("command-line", "containment", "kubernetes"))
    assert {name for page in pages for name in VARIABLE.findall(page.read_text())} == read
