"""A figure's definition as people write it: `wer=ratio(errors, words)`."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from touchstone.contracts.limits import DEFINITION_CHARACTERS
from touchstone.errors import TouchstoneError
from touchstone.text import normal_form

Definitions = Mapping[str, str] | Iterable[str]  # by name, or each as NAME=DEFINITION

EXAMPLE = "wer=ratio(errors, words)"
_CALL = re.compile(r"(\w+)\s*\((.*)\)", re.DOTALL)
# Text in quotes or backticks may hold commas.
_ARGUMENT = re.compile(r"""\s*+(?:(\w+)\s*=(?!=))?((?:"[^"]*"|`[^`]*`|[^,"`])++),""")


class Definition(NamedTuple):
    name: str
    function: str
    arguments: tuple[str, ...]
    keywords: Mapping[str, str] = {}

    def mistake(self, cause: str, remedy: str) -> TouchstoneError:
        return TouchstoneError.of(
            "figure_error", f"In the figure {self.name!r}: {cause}", remedy, subject=self.name
        )


def parse_definition(name: str, text: str) -> Definition:
    if len(name + text) > DEFINITION_CHARACTERS:
        cause = f"it is longer than the limit of {DEFINITION_CHARACTERS:,} characters."
        raise Definition(name[:100], "", ()).mistake(cause, "Give it and its columns shorter names.")
    call = _CALL.fullmatch(text.strip()) if name else None
    inside = f"{call[2]}," if call else ""
    found = list(_ARGUMENT.finditer(inside))
    if not call or "".join(each[0] for each in found) != inside or not all(each[2].strip() for each in found):
        raise Definition(name, "", ()).mistake(
            f"{text[:100]!r} is no definition.", f"Write it like {EXAMPLE}."
        )
    keywords = {each[1]: normal_form(each[2]) for each in found if each[1]}
    return Definition(name, call[1], tuple(normal_form(each[2]) for each in found if not each[1]), keywords)


def by_name(given: Definitions) -> dict[str, str]:
    """Each checked for its form. A lone string is one definition."""
    listed = [given] if isinstance(given, str) else given
    pairs = listed.items() if isinstance(listed, Mapping) else (each.partition("=")[::2] for each in listed)
    found: dict[str, str] = {}
    for name, text in ((normal_form(name), text.strip()) for name, text in pairs):
        definition = parse_definition(name, text)
        if found.setdefault(name, text) != text:
            raise definition.mistake("it has two definitions.", "Give each its own name.")
    return found
