"""One spelling for each group. Failures under `Yo` would otherwise leave the cell `yo` flawless."""

from collections.abc import Sequence

import polars as pl

from touchstone.text import normal_form

_NOT_PLAIN = r"^\s|\s$|[^\x00-\x7f]|[A-Z~]|^0\d|\.0+$"
# The pseudonym itself, and those of its plain spelling with its case kept and without.
_RESPELT_PSEUDONYM = r"[pc][0-9a-f]{16}~([pc][0-9a-f]{16})~([pc][0-9a-f]{16})x*$"


def one_spelling(column: pl.Series, declared: Sequence[str] = ()) -> tuple[pl.Series, dict[str, str]]:
    """The column, and what was respelled as what. A declared spelling stays; of others, the commonest wins."""
    written = column.unique().drop_nulls().cast(pl.String)
    if not declared and folded(written).n_unique() == len(written):
        return column, {}
    column = column.cast(pl.String)
    counts = column.drop_nulls().alias("text").value_counts(name="rows")
    stated = pl.DataFrame({"text": pl.Series(list(map(normal_form, declared)), dtype=pl.String)})
    spellings = pl.concat([stated, counts.sort("rows", "text", descending=True).select("text")])
    meant = spellings.with_columns(key=folded(spellings["text"])).select(
        "text", meant=pl.first("text").over("key")
    )
    plain = pl.col("text").str.normalize("NFC").str.strip_chars()
    changed = dict(meant.filter(plain != pl.col("meant"), ~plain.is_in(stated["text"].implode())).rows())
    return column.replace(changed) if changed else column, changed


def plain_ids(ids: pl.Series, *, keep_case: bool = False) -> pl.Series:
    """Without what spreadsheets and editors change: case, outer spaces, composition, and 007 or 7.0 for 7."""
    if len(at := ids.str.contains(_NOT_PLAIN).arg_true()) == 0:
        return ids
    plain = written = ids.gather(at)
    if plain.str.contains("~", literal=True).any():
        plain = plain.str.replace(_RESPELT_PSEUDONYM, "$1" if keep_case else "$2")
    if (plain.str.len_bytes() != plain.str.len_chars()).any():
        plain = plain.str.normalize("NFC")
    plain = plain.str.strip_chars() if keep_case else plain.str.strip_chars().str.to_lowercase()
    if plain.str.contains(r"^0\d|\.0+$").any():
        plain = plain.str.replace(r"^0*(\d+)(?:\.0+)?$", "$1")
    return ids if plain.equals(written) else ids.clone().scatter(at, plain)


def folded(texts: pl.Series) -> pl.Series:
    plain = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\u200b\ufeff]", "")
    return (
        plain.str.strip_chars()
        .str.strip_suffix(".")
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(-?\d+)\.0+$", "$1")
    )
