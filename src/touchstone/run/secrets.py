"""Secrets: taking them from the environment, and recognising them wherever they might leak."""

import base64
import hashlib
import html
import json
import os
import re
import string
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from urllib.parse import quote, quote_plus

from touchstone.contracts.lock import Lock, LockedPack
from touchstone.errors import Problem

# Anything shorter may occur in honest output, which would be paid for and then destroyed.
_SHORTEST_VALUE = 6
_SHORTEST_WORD = 12  # of letters alone, or of digits
_SHORTEST_ENCODING = 8
_SHORTEST_SKELETON = 16
_FEWEST_DISTINCT = 6  # or the placeholder sk-1111... would be found in a list of ones
_SHORTEST_PART = 20
_LOWER_CASE = bytes(range(256)).lower()
_FILLING = bytes(set(range(256)).difference((string.ascii_letters + string.digits).encode()))
_GAP = rb"(?:\\[nr]|[^a-z0-9])*?"
_MOST_SPREAD = 8  # bytes to a character of a secret, where one is looked for across two blocks
PLACEHOLDER_HINT = "If the value is only a placeholder, set a longer one that occurs nowhere else."


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        self._forms = {form: name for name, value in values.items() for form in _forms(value.strip())}
        self._exact: dict[bytes, str] = {}
        self._loose: dict[bytes, str] = {}  # by skeleton
        for form, name in self._forms.items():
            if (
                len(skeleton := _skeleton(form)) >= _SHORTEST_SKELETON
                and len({*skeleton}) >= _FEWEST_DISTINCT
            ):
                self._loose[skeleton] = name
            else:
                self._exact[form] = name
        self._exact |= {os.fsencode(value.strip()): name for name, value in values.items()}
        self.overlap = max(map(len, (*self._exact, *self._loose)), default=0) * _MOST_SPREAD

    def found_in(self, content: bytes) -> str | None:
        """The name of a secret that `content` holds."""
        skeleton = _skeleton(content) if self._loose else b""
        searches = ((self._exact, content), (self._loose, skeleton))
        return next((name for known, text in searches for form, name in known.items() if form in text), None)

    @cached_property
    def _masks(self) -> tuple[re.Pattern[bytes], list[str]]:
        """A group for each spelling, the longest first, and the secret of each."""
        exact = [(form, re.escape(form), name) for form, name in self._forms.items()]
        loose = [
            (form, b"(?i:%s)" % _GAP.join(bytes([each]) for each in form), name)
            for form, name in self._loose.items()
        ]
        ordered = sorted([*exact, *loose], key=lambda each: len(_skeleton(each[0])), reverse=True)
        return re.compile(b"|".join(b"(%s)" % each[1] for each in ordered)), [each[2] for each in ordered]

    def mask(self, text: str) -> str:
        content = text.encode(errors="backslashreplace")
        return self.mask_start(content, len(content))[0].decode(errors="replace")

    def mask_start(self, content: bytes, length: int) -> tuple[bytes, bytes]:
        """The first `length` bytes masked, to the end of any secret that starts in them, and the rest."""
        parts, position = [], 0
        for match in self._masks[0].finditer(content) if self.found_in(content) else ():
            if match.start() >= length:
                break
            name = self._masks[1][(match.lastindex or 0) - 1]
            parts += [content[position : match.start()], f"[secret {name}]".encode()]
            position = match.end()
        cut = max(position, length)
        return b"".join([*parts, content[position:cut]]), content[cut:]

    def fingerprint(self, names: Collection[str]) -> str:
        """Enough to notice that a value has changed, and too little to confirm a guess at it."""
        values = [self.values.get(name) for name in sorted(names)]
        return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:4]


def secret_names(lock: Lock, pack: LockedPack) -> list[str]:
    return sorted({*lock.secrets(pack), *lock.argv_secrets(pack)})


def read_secrets(lock: Lock, packs: Collection[LockedPack]) -> tuple[Secrets, list[Problem]]:
    """The secrets of the packs that are still to run."""
    values, problems = {}, []
    for name in sorted({name for pack in packs for name in secret_names(lock, pack)}):
        value = os.environ.get(name, "").strip()
        if not value:
            message = f"The plan names the secret {name}, and that variable is unset or empty."
            problems.append(
                Problem("secret_unset", message, f"Set it first: export {name}=...", subject=name)
            )
        elif len(value) < (_SHORTEST_WORD if value.isalpha() or value.isdigit() else _SHORTEST_VALUE):
            message = f"The value of {name} is too short to be told from ordinary output."
            problems.append(Problem("secret_too_short", message, PLACEHOLDER_HINT, subject=name))
        else:
            values[name] = os.environ[name]
    return Secrets(values), problems


def _skeleton(content: bytes) -> bytes:
    """Letters and digits, in one case: what is left the same by wrapping, spacing, UTF-16 and the like."""
    if b"\\" in content:
        content = content.replace(b"\\n", b"").replace(b"\\r", b"")
    return content.translate(_LOWER_CASE, _FILLING)


def _forms(value: str) -> list[bytes]:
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
    # However punctuation is escaped, a run of letters and digits comes through as it is.
    part = max(re.findall(r"[A-Za-z0-9]*", value), key=len)
    encodings += [part] if len(part) >= _SHORTEST_PART else []
    # Without the last zeros, which the other byte order lacks. NumPy keeps text as UTF-32.
    wide = [value.encode(codec, "surrogatepass").rstrip(b"\0") for codec in ("utf-16-le", "utf-32-le")]
    forms = {raw, *wide, *(os.fsencode(text) for text in encodings if len(text) >= _SHORTEST_ENCODING)}
    return sorted(forms, key=lambda form: (-len(form), form))


def _base64(raw: bytes) -> Iterator[str]:
    """The characters that depend on `raw` alone, at each place where it may start in a longer text."""
    for offset in range(3):
        first, last = -(-offset * 4 // 3), (offset + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + raw)[first:last].decode()
