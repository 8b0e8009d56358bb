"""What a report's author may choose."""

from pathlib import Path
from typing import NamedTuple, Self

from touchstone.contracts.arguments import Location
from touchstone.errors import TouchstoneError
from touchstone.present.cover import read_cover
from touchstone.present.model import Cover
from touchstone.text import suggestion

CHECKLIST = "nist-ai-800-2"


class ReportOptions(NamedTuple):
    examples: bool = False  # items may be people, so none is named or quoted unless this is set
    cover: Cover | None = None
    suppress_below: int = 0
    checklist: bool = False  # even where the system is not known to be a language model

    @classmethod
    def of(cls, examples: bool, cover: Location | None, suppress_below: int, conformance: str | None) -> Self:
        if conformance not in (None, CHECKLIST):
            cause = f"There is no checklist {conformance!r}."
            raise TouchstoneError.of("usage", cause, suggestion(str(conformance), [CHECKLIST]))
        if suppress_below < 0 or suppress_below % 1:
            raise TouchstoneError.of(
                "usage", "--suppress-below is a number of items.", "Give one, such as 10."
            )
        if examples and suppress_below:
            cause = "--examples shows single items, and --suppress-below is meant to hide them."
            raise TouchstoneError.of("usage", cause, "Leave out one of the two.")
        read = None if cover is None else read_cover(Path(cover))
        return cls(examples, read, int(suppress_below), conformance is not None)
