"""The last check of everything that is copied into a run, so that no credential is among it."""

import polars as pl

from touchstone.contracts.credentials import holds_a_credential
from touchstone.files.digest import sha256_bytes

WITHHELD = "(withheld: it held a credential)"

# Searching a million ids in Python takes seconds. A key is long and not all hex, and a URL has punctuation.
_SHORTEST_KEY = 15
_HEX = r"^[0-9a-fA-F-]*$"
_URL = r"[@=]"


def screened(text: str) -> str:
    return WITHHELD if holds_a_credential(text) else text


def alias(text: str) -> str:
    """The same in every import, so that items still pair and cells stay apart."""
    return f"withheld-{sha256_bytes(text.encode())[:12]}" if holds_a_credential(text) else text


def screened_column(column: pl.Series) -> pl.Series:
    possible = column.filter((column.str.len_bytes() >= _SHORTEST_KEY) | column.str.contains(_URL))
    possible = possible.filter(~possible.str.contains(_HEX)).unique()
    if not holds_a_credential(possible.str.join("\n").item()):
        return column
    return column.replace({text: alias(text) for text in possible if holds_a_credential(text)})
