"""How numbers, names and cells are spelled, the same in every output."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

# Control characters move a terminal's cursor, and direction overrides reorder what a reader sees.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NEEDS_QUOTES = re.compile(r'[,=\\]|^[("]|^$|^\s|\s$')
_LONGEST_COMPARED = 100
_MOST_COMPARED = 300
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(text: str) -> str:
    """One line that shows its control characters and does not obey them."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet shows and never runs as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def normal_form(text: str) -> str:
    """The spelling under which stratum keys and values are the same."""
    return unicodedata.normalize("NFC", text).strip()


def cell_label(stratum: Mapping[str, str | None]) -> str:
    """`language=yo, topic=fees`. Values are quoted wherever two cells could otherwise print alike."""
    pairs = (
        f"{_quoted(key)}={'(unset)' if value is None else _quoted(value)}" for key, value in stratum.items()
    )
    return ", ".join(pairs) or "(all)"


def _quoted(text: str) -> str:
    return inert(json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text)


def figure(value: float | None, *, rate: bool = False, digits: int = 4) -> str:
    """A rate as a percentage, anything else to `digits` significant figures."""
    if value is None:
        return "n/a"
    if rate:
        return _percentage(value, max(1, digits - 3))
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    if 1e-8 <= abs(value) < 1e-4:  # such as the price of one question
        return f"{value:.{digits - 1 - math.floor(math.log10(abs(value)))}f}".rstrip("0")
    return f"{value:.{digits}g}"


def _percentage(value: float, decimals: int) -> str:
    # Rounding must not turn "almost all" into "all", or "almost none" into "none".
    distance = min(abs(value), abs(1 - value))
    if distance > 0:
        decimals = min(max(decimals, math.ceil(-math.log10(distance * 200))), 8)
    return f"{value * 100:.{decimals}f}%"


def interval(low: float | None, high: float | None, *, rate: bool = False, digits: int = 4) -> str:
    """`low to high`, with enough digits that two different ends never print alike."""
    if low is None and high is None:
        return "no interval"
    while (
        low != high
        and digits < 17
        and len({figure(end, rate=rate, digits=digits) for end in (low, high)}) == 1
    ):
        digits += 1
    return " to ".join(
        "no limit" if end is None else figure(end, rate=rate, digits=digits) for end in (low, high)
    )


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def amount(value: float) -> str:
    """Of a cost: tokens in full, and small sums of money to three digits."""
    return f"{value:,.0f}" if abs(value) >= 1000 or float(value).is_integer() else figure(value, digits=3)


def rounded_up(number: float) -> int:
    """To two significant figures, for a count that is only a guide."""
    step: int = 10 ** max(int(math.log10(number)) - 1, 0)
    return math.ceil(number / step - 1e-9) * step


def listing(names: Iterable[str], most: int = 12) -> str:
    known = list(names)
    rest = f" and {len(known) - most:,} more" if len(known) > most else ""
    return ", ".join(map(repr, known[:most])) + rest


def repeated(names: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each later occurrence of a name, with its index."""
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            yield index, name
        seen.add(name)


def closest(typed: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The name that was probably meant, whatever its case."""
    from bisect import bisect
    from difflib import get_close_matches

    folded = {name.casefold()[:_LONGEST_COMPARED]: name for name in known}
    wanted, names = typed.casefold()[:_LONGEST_COMPARED], sorted(folded)
    # Comparing is slow, so of very many names only those that sort next to this one are tried.
    first = max(0, min(bisect(names, wanted) - _MOST_COMPARED // 2, len(names) - _MOST_COMPARED))
    close = get_close_matches(wanted, names[first : first + _MOST_COMPARED], 1, cutoff)
    return folded[close[0]] if close else None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`."""
    names = sorted(known)
    if (close := closest(typed, names)) is not None:
        return f"Did you mean {close!r}?"
    return f"Choose from {listing(names)}." if names else "There are none to choose from; remove it."
