"""Secrets: taking them from the environment, and recognising them wherever they might leak."""

import hashlib
import json
import os
import re
import string
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import compress

from touchstone.contracts.lock import Lock, LockedPack
from touchstone.errors import Problem
from touchstone.run.secret_spellings import FEWEST_DISTINCT, spellings, telling_parts

# Anything shorter may occur in honest output, which would be paid for and then destroyed.
_SHORTEST_VALUE = 6
_SHORTEST_WORD = 12  # of letters alone, or of digits
_SHORTEST_SKELETON = 16
_NOT_PROSE = re.compile(r"\d|[a-z][A-Z]")
_LOWER_CASE = bytes(range(256)).lower()
_FILLING = bytes(set(range(256)).difference((string.ascii_letters + string.digits).encode()))
_IS_KEPT = bytes(code not in _FILLING for code in range(256))
_STEP = 8
_SIEVE_BITS = 20
_MIXER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads like numbers far apart
_MOST_SPREAD = 8  # bytes to a character of a secret, where one is looked for across two blocks
PLACEHOLDER_HINT = "If the value is only a placeholder, set a longer one that occurs nowhere else."


class _Needles:
    """Thousands of byte strings, each with its secret's name, looked for in one pass.

    Wherever a long one lies in a text, one of the text's 8-byte steps starts within its first 8 bytes.
    So each step is looked up as a number, and only the few needles that this leads to are searched for.
    """

    def __init__(self, names: Mapping[bytes, str]) -> None:
        self.names = names
        self._short = [needle for needle in names if len(needle) < 2 * _STEP - 1]
        self._by_step: dict[int, list[bytes]] = defaultdict(list)
        for needle in names.keys() - self._short:
            for start in range(_STEP):
                self._by_step[int.from_bytes(needle[start : start + _STEP], sys.byteorder)].append(needle)
        self._sieve = bytearray(1 << _SIEVE_BITS if self._by_step else 0)
        for step in self._by_step:
            self._sieve[step * _MIXER % 2**64 >> 64 - _SIEVE_BITS] = True

    def within(self, text: bytes) -> list[bytes]:
        likely = {needle for step in self._sifted(text) for needle in self._by_step.get(step, ())}
        return sorted(needle for needle in (*self._short, *likely) if needle in text)

    def spans(self, text: bytes) -> Iterator[tuple[int, int, str]]:
        for needle in self.within(text):
            start = -1
            while (start := text.find(needle, start + 1)) >= 0:
                yield start, start + len(needle), self.names[needle]

    def _sifted(self, text: bytes) -> set[int]:
        """The steps of `text` whose hash is that of a needle's."""
        if not self._sieve:
            return set()
        import numpy as np

        steps = np.frombuffer(text, np.uint64, len(text) // _STEP)
        hashes = (steps * np.uint64(_MIXER) >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)
        return set(steps[np.frombuffer(self._sieve, bool)[hashes]].tolist())


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        stripped = {name: value.strip() for name, value in values.items()}
        # A part that reads as words is held to its spelling, since honest prose may have the same words.
        texts = [
            (part, name, bool(_NOT_PROSE.search(part)))
            for name, value in stripped.items()
            for part in telling_parts(value)
        ]
        exact: dict[bytes, str] = {}
        loose: dict[bytes, str] = {}
        for text, name, loosely in [*texts, *((value, name, True) for name, value in stripped.items())]:
            for form in spellings(text):
                skeleton = _skeleton(form)
                if loosely and len(skeleton) >= _SHORTEST_SKELETON and len({*skeleton}) >= FEWEST_DISTINCT:
                    loose[skeleton] = name
                else:
                    exact[form] = name
        # A backslash before a leading n or r would take that letter out of the skeleton.
        exact |= {
            os.fsencode(value): name for name, value in stripped.items() if value.startswith(("n", "r"))
        }
        self._exact, self._loose = _Needles(exact), _Needles(loose)
        self._whole = _Needles({form: name for name, value in stripped.items() for form in spellings(value)})
        self.overlap = max(map(len, (*exact, *loose)), default=0) * _MOST_SPREAD

    def found_in(self, content: bytes) -> str | None:
        """The name of a secret that `content` holds, whole or in part."""
        searches = ((self._exact, content), (self._loose, _skeleton(content) if self._loose.names else b""))
        return next((each.names[needle] for each, text in searches for needle in each.within(text)), None)

    def mask(self, text: str) -> str:
        content = text.encode(errors="backslashreplace")
        return self.mask_start(content, len(content))[0].decode(errors="replace")

    def mask_start(self, content: bytes, length: int) -> tuple[bytes, bytes]:
        """The first `length` bytes masked, to the end of any secret that starts in them, and the rest."""
        parts, position = [], 0
        for start, end, name in self._spans(content) if self.found_in(content) else ():
            if start >= max(position, length):
                break
            if start >= position:
                parts += [content[position:start], f"[secret {name}]".encode()]
            position = max(position, end)
        cut = max(position, length)
        return b"".join([*parts, content[position:cut]]), content[cut:]

    def _spans(self, content: bytes) -> list[tuple[int, int, str]]:
        """In order. They overlap, as the parts of one value do."""
        places = list(compress(range(len(content)), _unwrapped(content).translate(_IS_KEPT)))
        loose = self._loose.spans(_skeleton(content))
        spans = [(places[start], places[end - 1] + 1, name) for start, end, name in loose]
        spans += [*self._exact.spans(content), *self._whole.spans(content)]
        return sorted(spans, key=lambda span: (span[0], -span[1]))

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
            message = f"The value of {name} is too short: ordinary output could be mistaken for a leak of it."
            problems.append(Problem("secret_too_short", message, PLACEHOLDER_HINT, subject=name))
        else:
            values[name] = os.environ[name]
    return Secrets(values), problems


def _skeleton(content: bytes) -> bytes:
    """Letters and digits, in one case: what is left the same by wrapping, spacing, UTF-16 and the like."""
    return _unwrapped(content).translate(_LOWER_CASE, _FILLING)


def _unwrapped(content: bytes) -> bytes:
    return content.replace(b"\\n", b"  ").replace(b"\\r", b"  ") if b"\\" in content else content
