"""The `data` input: a CSV file, with each feature typed as the model learned it."""

import csv
import unicodedata
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from data import Table


def read_table(path: Path, params: dict, fitted_on: list[str], categories: dict[str, list]) -> Table:
    """`fitted_on` names the model's own columns, and `categories` the values that it knows in some of them."""
    decimal = params.get("decimal", ".")
    if decimal not in (".", ","):
        raise SystemExit('`decimal` must be "." or ",".')
    written = _read(path, dtype=str, keep_default_na=False).apply(
        lambda column: column.str.normalize("NFC").str.strip()
    )
    written = written[(written != "").any(axis="columns")]
    if written.empty:
        raise SystemExit("The `data` input has no rows below its header.")
    typed = _read(path, decimal=decimal, float_precision="round_trip", low_memory=False).loc[written.index]

    label, groups, header = params.get("label", "label"), params.get("groups", []), list(written)
    others = [name for name in header if name not in (label, *groups) and not name.startswith("Unnamed: ")]
    wanted = fitted_on or params.get("features") or others
    if absent := [name for name in (label, *groups, *wanted) if name.strip() not in header]:
        raise SystemExit(f"The `data` input has no column {absent[0]!r}. Its first line names {header}.")

    texts = [name for name, known in categories.items() if any(isinstance(each, str) for each in known)]
    place = partial(_place, path, written.index)
    features = pd.DataFrame(
        {
            name: _as_learned(
                written[name.strip()], typed[name.strip()], categories.get(name, []), decimal, place
            )
            for name in wanted
        }
    )
    return Table(
        "data",
        features if fitted_on else features.to_numpy(),
        written[label.strip()].to_numpy(str),
        {name: written[name.strip()].to_numpy(str) for name in groups},
        place,
        partial(_suspects, written[[name.strip() for name in wanted if name not in texts]], decimal),
        written[
            sorted(name for name in header if name != label.strip() and not name.startswith("Unnamed: "))
        ].to_numpy(),
    )


def _read(path: Path, **options) -> pd.DataFrame:
    try:
        # pandas only warns when it drops the cells that lie beyond the header.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            table = pd.read_csv(path, sep=_separator(path), index_col=False, skipinitialspace=True, **options)
    except UnicodeDecodeError:
        raise SystemExit('The `data` input is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (ValueError, pd.errors.ParserWarning) as error:
        raise SystemExit(
            f"The `data` input must be CSV, with its header first and no row longer than that: {error}"
        ) from None
    table = table.rename(columns=str.strip)
    return table.loc[:, ~table.columns.duplicated()]


def _separator(path: Path) -> str:
    with path.open(encoding="utf-8") as lines:
        return max(",;\t", key=next(filter(str.strip, lines), "").count)


def _as_learned(written: pd.Series, typed: pd.Series, known: list, decimal: str, place) -> pd.Series:
    """Left to itself, pandas reads the category "None" as missing, and the code "001" as 1."""
    words = {unicodedata.normalize("NFC", each).strip(): each for each in known if isinstance(each, str)}
    # Where none matches, an earlier step of the model makes the categories from this column.
    if written.isin(words).any():
        column = written.astype(object).map(words).fillna(written.where(typed.notna())).astype(object)
        return column.where(column.notna(), None) if None in known else column
    if known and not words and not pd.api.types.is_numeric_dtype(typed):
        # One stray word has made text of every number, which an encoder may then ignore.
        numbers = _is_number(written, decimal)
        if numbers.any() and (stray := np.flatnonzero(typed.notna() & ~numbers)).size:
            value = written.iloc[stray[0]]
            raise SystemExit(f"{place(stray[0])}: {written.name} is {value!r}, which is no number.")
    return typed


def _is_number(written: pd.Series, decimal: str) -> pd.Series:
    marked = written.str.translate(str.maketrans(",.", ".,")) if decimal == "," else written
    return np.isfinite(pd.to_numeric(marked, errors="coerce")) | written.str.lower().isin(["true", "false"])


def _suspects(written: pd.DataFrame, decimal: str, row: int) -> str:
    """The row's features that are neither numbers nor categories."""
    cells = written.iloc[row].astype(str)
    odd = cells[~_is_number(cells, decimal)].head(5)
    said = "".join(f" {name} is {value!r}." if value else f" {name} is blank." for name, value in odd.items())
    commas = decimal == "." and _is_number(odd, ",").any()
    return said + ' If the file has decimal commas, add the parameter decimal: ",".' * bool(commas)


def _place(path: Path, records: pd.Index, row: int) -> str:
    """Blank lines, and line breaks inside quotes, put a row further down than its number."""
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8", newline="") as lines:
        reader = csv.reader(lines, delimiter=_separator(path), skipinitialspace=True)
        ends = (reader.line_num for cells in reader if len(cells) > 1 or "".join(cells).strip())
        return f"data, line {next(islice(ends, records[row] + 1, None))}"
