"""Conditions as users write them: `passed`, `not truth`, `score>=5`, `a==b`, `decision=="Selected"`.

This only parses and words them. `tables/comparisons.py` holds them against a table.
"""

import math
import operator
import re
from contextlib import suppress
from typing import NamedTuple

from touchstone.contracts.limits import DEFINITION_CHARACTERS
from touchstone.errors import TouchstoneError

# The longer of two that start alike comes first.
OPERATORS = {
    "===": "is exactly",
    "!==": "is not exactly",
    "==": "is",
    "!=": "is not",
    "~=": "is, whatever the letter case or notation,",
    "!~": "is not, whatever the letter case or notation,",
    ">=": "is at least",
    "<=": "is at most",
    ">": "is over",
    "<": "is under",
}
ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
INEQUALITIES = ("!==", "!=", "!~")

_COLUMN = r"""`(?:[^`]|``)+`|[^\s`"“=<>!~](?:[^=<>!~]|[!~](?![=~]))*?(?<!\s)"""
_TEXT = r""""(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”"""
_CONDITION = re.compile(
    rf"\s*(?P<negated>not\s+)?(?P<column>{_COLUMN})"
    rf"(?:\s*(?P<operator>{'|'.join(OPERATORS)})\s*(?:(?P<text>{_TEXT})|(?P<other>{_COLUMN})))?\s*"
)
_NAMED = re.compile(r"(?P<name>[^=<>!~`]+)=(?!=)(?P<rest>.*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+|\s*%)?", re.ASCII)


class OtherColumn(NamedTuple):
    name: str


class Condition(NamedTuple):
    """With no operator, `column` holds yes or no. `true` and `false` are parsed as the numbers 1 and 0."""

    column: str
    operator: str | None = None
    other: OtherColumn | float | str | None = None
    negated: bool = False
    percent: bool = False  # `other` was written with a % sign

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.other.name) if isinstance(self.other, OtherColumn) else (self.column,)

    @property
    def is_column(self) -> bool:
        return self.operator is None and not self.negated

    def either_scale(self) -> str:
        """Advice for a percentage that is held against numbers over 1, which may run from 0 to 100."""
        assert isinstance(self.other, float)
        return f"Write {self.other * 100:.12g} if they run to 100, or {self.other:.12g} if 1 means 100%."

    def words(self) -> str:
        """A clause that can follow "where"."""
        if self.operator is None:
            return f"{self.column!r} is {'no' if self.negated else 'yes'}"
        if self.other == "":
            return f"{self.column!r} is {'not ' * (self.negated != (self.operator in INEQUALITIES))}blank"
        if isinstance(self.other, OtherColumn):
            other = f"the row's {self.other.name!r}"
        else:
            other = f"the text {self.other!r}" if isinstance(self.other, str) else f"{self.other:.15g}"
        return f"{'it is false that ' * self.negated}{self.column!r} {OPERATORS[self.operator]} {other}"


def parse_condition(text: str) -> Condition:
    if len(text) > DEFINITION_CHARACTERS:
        why = f"is longer than the limit of {DEFINITION_CHARACTERS:,} characters"
        raise _invalid(text, why, "Shorten the heading, or the text that it is compared with.")
    if not (found := _CONDITION.fullmatch(text)):
        raise _invalid(
            text,
            "is not a condition",
            'Write a yes/no column, or one comparison: score>=5, a==b or decision=="Selected". '
            "Put a heading that holds = < or > between backticks.",
        )
    other: OtherColumn | float | str | None = None
    if found["text"]:
        other = _unquoted(found["text"])
        if found["operator"] in ORDERINGS:
            raise _invalid(text, "puts text in order", "Write the number without quotes.")
    elif found["other"]:
        other = _operand(found["other"])
        if isinstance(other, float) and not math.isfinite(other):
            raise _invalid(text, "has a number that is too large", "Write a smaller one.")
    percent = isinstance(other, float) and found["other"].endswith("%")
    return Condition(_column(found["column"]), found["operator"], other, bool(found["negated"]), percent)


def parse_named(text: str) -> tuple[str, Condition]:
    """`NAME=CONDITION`. A column is its own name, and two columns that are equal make `correct`."""
    if (found := _NAMED.fullmatch(text)) and found["name"].strip():
        return found["name"].strip(), parse_condition(found["rest"])
    condition = parse_condition(text)
    if condition.is_column:
        return condition.column, condition
    equal = condition.operator in ("==", "===", "~=") and not condition.negated
    if equal and isinstance(condition.other, OtherColumn):
        return "correct", condition
    raise _invalid(text, "has no name", f"Put one in front, as in passed={text}.")


def column_text(heading: str) -> str:
    """A heading, written so that it parses as itself."""
    with suppress(TouchstoneError):
        if parse_named(heading) == (heading, Condition(heading)):
            return heading
    return f"`{heading.replace('`', '``')}`"


def _operand(text: str) -> OtherColumn | float:
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    if _NUMBER.fullmatch(text):
        return float(re.sub(r"\s*%", "e-2", text))
    return OtherColumn(_column(text))


def _column(text: str) -> str:
    return _unquoted(text) if text.startswith("`") else text


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])


def _invalid(text: str, why: str, remedy: str) -> TouchstoneError:
    return TouchstoneError.of("condition_invalid", f"{text[:100]!r} {why}.", remedy)
