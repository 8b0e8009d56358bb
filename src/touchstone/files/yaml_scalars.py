"""What a YAML scalar means, given the type of the field that it fills."""

import math
import re
from decimal import Decimal
from typing import Any

from msgspec import inspect

from touchstone.contracts.booleans import ANSWERS, CASED_LITERALS
from touchstone.files.yaml_nodes import Node, Scalar
from touchstone.text import suggestion

_NULLS = ("", "~", "null", "Null", "NULL")
_OLD_BOOLEANS = ("yes", "no", "on", "off")
_DECIMAL = r"(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d{1,3})?"
_NUMBER = re.compile(rf"[-+]?{_DECIMAL}", re.ASCII)
_FREE_INTEGER = re.compile(r"[-+]?(?:0|[1-9]\d*(?:_\d{3})*)|0x[0-9a-fA-F]+|0o[0-7]+", re.ASCII)
# A leading zero marks a code, such as 010, that a number would not keep.
_FREE_FLOAT = re.compile(rf"[-+]?(?!0\d){_DECIMAL}", re.ASCII)
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")  # 2.000 may be two thousand
_LONGEST_NUMBER = 400
_QUOTE = "Put quotes around it if it is meant as text."


class Mismatch(Exception):
    """`expected` completes the sentence "It must be ..."."""

    def __init__(self, expected: str, remedy: str | None = None) -> None:
        self.expected = expected
        self.remedy = remedy


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and node.text in _NULLS


def old_boolean(node: Scalar) -> bool | None:
    """What YAML 1.1 makes of a word that is text in YAML 1.2."""
    return ANSWERS[node.text.lower()] if node.plain and node.text.lower() in _OLD_BOOLEANS else None


def free_value(node: Scalar) -> object:
    """By YAML 1.2, for a place that takes any value."""
    text = node.text
    if not node.plain or len(text) > _LONGEST_NUMBER:
        return text
    if text in _NULLS:
        return None
    if _FREE_INTEGER.fullmatch(text):
        return int(text, 0)
    if _FREE_FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    if _FREE_FLOAT.fullmatch(text) or _NOT_FINITE.fullmatch(text):
        raise Mismatch("a finite number", "Put quotes around it if it is text.")
    return CASED_LITERALS.get(text, text)


def typed_value(node: Node, kind: inspect.Type, described: str | None, *, percent: bool = False) -> Any:
    """`described` says in words what a pattern on the field accepts."""
    text = node.text if isinstance(node, Scalar) and (node.text or not node.plain) else None
    match kind:
        case inspect.StrType(pattern=pattern):
            if text is None or (pattern and (is_null(node) or not re.search(pattern, text))):
                not_text = not isinstance(node, Scalar) or (node.text and is_null(node))
                raise Mismatch(described or "text", _QUOTE if not_text else None)
            return text
        case inspect.BoolType():
            if (value := ANSWERS.get((text or "").strip().lower())) is None:
                raise Mismatch("true or false")
            return value
        case inspect.IntType() | inspect.FloatType():
            return _number(text or "", kind, percent)
        case inspect.LiteralType(values=values):
            words = {str(value): value for value in values}
            if text not in words:
                raise Mismatch("one of a fixed set of words", suggestion(text or "", words))
            return words[text]
    raise NotImplementedError(kind)


def _number(text: str, kind: inspect.IntType | inspect.FloatType, percent: bool) -> float:
    whole = isinstance(kind, inspect.IntType)
    bounds = {"of at least": kind.ge, "above": kind.gt, "of at most": kind.le}
    limits = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    expected = f"{'a whole number' if whole else 'a finite number'} {limits}".strip()
    digits = text.strip().replace("_", "")
    hundredths = percent and digits.endswith("%")
    digits = digits[:-1].rstrip() if hundredths else digits
    if len(digits) > _LONGEST_NUMBER or not _NUMBER.fullmatch(digits):
        spelling = "Write it with a decimal point, and no separator, unit or percent sign."
        if percent:
            raise Mismatch(expected, "Write it like 80%, 92.5% or 0.8, with no comma, word or other sign.")
        raise Mismatch(expected, spelling if any(map(str.isdigit, text)) else None)
    if whole and _THOUSANDS.fullmatch(digits):
        raise Mismatch(expected, "Write it with no point or separator.")
    number = Decimal(digits).scaleb(-2) if hundredths else Decimal(digits)
    if (
        not math.isfinite(float(number))
        or (whole and number != int(number))
        or (kind.ge is not None and number < kind.ge)
        or (kind.gt is not None and float(number) <= kind.gt)
        or (kind.le is not None and number > kind.le)
    ):
        if percent and kind.le is not None:
            raise Mismatch(f"a share of at most {kind.le:.0%}", "Write it with a percent sign, like 2%.")
        raise Mismatch(expected)
    return int(number) if whole else float(number)
