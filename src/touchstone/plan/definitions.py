"""The figures that a plan or a manifest defines, as far as they can be checked without rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from touchstone.contracts.definitions import Definitions, by_name, parse_definition
from touchstone.errors import Problem, TouchstoneError
from touchstone.figures.editions import current
from touchstone.files.yaml_documents import Document
from touchstone.files.yaml_problems import At


def check_definitions(document: Document[Any], at: At, given: Definitions) -> Iterator[Problem]:
    try:
        for name, text in by_name(given).items():
            current().check(parse_definition(name, text))
    except TouchstoneError as error:
        yield from document.placed(at, error.problems)


def frozen_definitions(*sources: Definitions) -> dict[str, str]:
    """A later source overrides an earlier one. A mistake has been reported where it stands."""
    found: dict[str, str] = {}
    for given in sources:
        with suppress(TouchstoneError):
            found |= by_name(given)
    return found
