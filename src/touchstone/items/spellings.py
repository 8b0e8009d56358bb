"""One spelling for each group. Failures under `Yo` would otherwise leave the cell `yo` flawless."""

from collections.abc import Sequence

import polars as pl

from touchstone.text import normal_form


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


def folded(texts: pl.Series) -> pl.Series:
    plain = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\u200b\ufeff]", "")
    return (
        plain.str.strip_chars()
        .str.strip_suffix(".")
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(-?\d+)\.0+$", "$1")
    )
