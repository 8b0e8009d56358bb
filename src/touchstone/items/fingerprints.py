"""The hash of what was asked, which tells a copied question from a new one whatever its id.

Runs made years apart are compared by it, so the recipe in docs/items.md never changes.
"""

import hashlib
import json
from collections.abc import Sequence

import polars as pl

from touchstone.text import normal_form


def fingerprint(*parts: object) -> str | None:
    """A part is text, or any JSON value such as a list of messages. None if every part is blank."""
    texts = [normal_form(_as_text(part)).replace("\r\n", "\n") for part in parts]
    if not any(texts):
        return None
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:16]


def fingerprints(*columns: pl.Expr) -> pl.Expr:
    """`fingerprint` of each row's text. Polars' own hash would be faster, but changes between its releases."""

    def hashed(batch: Sequence[pl.Series]) -> pl.Series:
        return pl.Series(map(fingerprint, *(column.to_list() for column in batch)), dtype=pl.String)

    texts = [column.cast(pl.String) for column in columns]
    return pl.map_batches(texts, hashed, pl.String).alias("fingerprint")


def _as_text(part: object) -> str:
    if isinstance(part, str):
        return part
    if part is None or part in ([], {}):
        return ""
    return json.dumps(part, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
