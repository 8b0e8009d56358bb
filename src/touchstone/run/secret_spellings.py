"""What would give a secret away: its value or any long part of it, however a program spells that."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_PART_LENGTH = 20
_LEAST_PRIVATE = 6  # characters of a part, or another key of the same kind could hold it by chance
_SHORTEST_ENCODING = 8
FEWEST_DISTINCT = 6  # or the placeholder sk-1111... would be found in a list of ones

# What a value shares with others of its kind, and what a plan or an error may rightly name.
_PUBLIC = re.compile(
    r"""
    ^ (?: ABSKQmVkcm9ja0FQSUtleS | pypi-AgEIcHlwaS5vcmc )
  | ^ (?: [a-z]{1,12} \d{0,2} [-_] )+ (?= [\w-]{16} ) (?= [a-z0-9_-]{0,16} [A-Z0-9] )   # as sk-ant-api03-
  | eyJ [\w-]+ \. eyJ [\w-]+ \.                                   # all of a JWT but its signature
  | ----- [A-Z ]+ ----- (?: (?: \s | \\n )+ (?: MII | b3BlbnNzaC1 ) [\w+/]{50} )?   # PEM, and the key's type
  | \b [a-z][a-z0-9+]{1,20} (?= :// )
  | (?: :// | @ ) (?! [^\s/"]* @ ) [\w.-]+ (?: :\d+ )? (?: / [a-z_-]{1,15} \d? (?![\w-]) )*   # a URL's place
  | " (?! \w* (?i: key | secret | token | pass | pwd | auth | credential ) ) \w+ " : \s* " [^"\\:]* ",?
  | " \w+ " :                                                     # JSON's names, and its other members
    """,
    re.VERBOSE | re.ASCII,
)


def telling_parts(value: str) -> Iterator[str]:
    """Each run of characters that is long and private enough to have come from this value alone."""
    private = _PUBLIC.sub(lambda found: " " * len(found[0]), value)
    for start in range(len(value) - _PART_LENGTH + 1):
        part, own = value[start : start + _PART_LENGTH], private[start : start + _PART_LENGTH]
        if len("".join(own.split())) >= _LEAST_PRIVATE and len(set(part)) >= FEWEST_DISTINCT:
            yield part


def spellings(value: str) -> set[bytes]:
    """The spellings in which a program is likely to let a value slip."""
    raw = os.fsencode(value)
    quoted = [quote(raw, safe=""), quote(raw), quote_plus(raw)]
    escaped = [json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)]
    encodings = [
        *quoted,
        *(re.sub("%..", lambda found: found[0].lower(), text) for text in quoted),
        *escaped,
        *(json.dumps(text)[1:-1] for text in escaped),  # JSON inside JSON
        *(text.replace("/", "\\/") for text in escaped),
        *(re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", text) for text in escaped),  # as Go does
        html.escape(value),
        html.escape(value, quote=False),
        repr(raw)[2:-1],
        *_base64(raw),
        raw.hex(),
        raw.hex().upper(),
        value.lower(),  # as a host name
    ]
    # Without the last zeros, which the other byte order lacks. NumPy keeps text as UTF-32.
    wide = [value.encode(codec, "surrogatepass").rstrip(b"\0") for codec in ("utf-16-le", "utf-32-le")]
    return {raw, *wide, *(os.fsencode(text) for text in encodings if len(text) >= _SHORTEST_ENCODING)}


def _base64(raw: bytes) -> Iterator[str]:
    """The characters that depend on `raw` alone, at each place where it may start in a longer text."""
    for offset in range(3):
        first, last = -(-offset * 4 // 3), (offset + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + raw)[first:last].decode()
