"""A log's rows as columns: which metrics are outcomes, and which metadata makes a stratum."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from touchstone.contracts.credentials import holds_a_credential, names_a_credential
from touchstone.contracts.recipe_options import options_for_tables
from touchstone.errors import Problem, TouchstoneError, raise_errors, warning
from touchstone.importers.credential_screen import screened
from touchstone.importers.model import Label, Pack, Request, Row
from touchstone.items.line_reader import column_name, refuse_too_many_names
from touchstone.text import normal_form, suggestion

_MOST_VALUES = 200
_MOST_CHARACTERS = 80
_MOST_WORDS = 8


def check_request(packs: Sequence[Pack], request: Request) -> None:
    """What an option names must be in one of the logs."""
    keys = set(chain.from_iterable(row.metadata for pack in packs for row in pack.rows))
    metrics = {name for pack in packs for name in pack.metrics}
    wanted = [(key, keys, "metadata key") for key in filter(None, (*request.strata, request.cluster))]
    wanted += [(name, metrics, "metric") for name in (*request.outcomes, *request.scores)]
    wanted += [(label, {each for pack in packs for each in pack.labels}, "label") for label in request.values]
    problems = list(options_for_tables(request))
    problems += (
        Problem("import_error", f"No row has a {what} named {name!r}.", suggestion(name, known), subject=name)
        for name, known, what in wanted
        if name not in known
    )
    raise_errors(problems)


def frame_of(pack: Pack, request: Request) -> pl.DataFrame:
    rows = pack.rows
    refuse_too_many_names(pack.metrics)
    columns = [
        pl.Series("item_id", [row.item_id for row in rows], pl.String),
        pl.Series("replicate", [row.replicate for row in rows], pl.Int64),
        pl.Series("error", [row.error for row in rows], pl.Boolean),
        pl.Series("cluster", _clusters(rows, request.cluster or pack.cluster), pl.String),
        pl.Series("fingerprint", [row.fingerprint for row in rows], pl.String),
        *_metrics(pack, request),
        *_strata(pack, request),
    ]
    if any(row.weight is not None for row in rows):
        columns.append(pl.Series("weight", [row.weight for row in rows], pl.Float64))
    for name in dict.fromkeys(chain.from_iterable(row.cost for row in rows)):
        if (costs := pl.Series(f"cost.{name}", [row.cost.get(name) for row in rows], pl.Float64)).count():
            columns.append(costs)
    if twice := [name for name, times in Counter(each.name for each in columns).items() if times > 1]:
        cause = f"Two names differ only in spaces or in how a letter is encoded: {screened(twice[0])!r}."
        raise TouchstoneError.of("log_malformed", cause, "Rename one, and run it again.", path=pack.path)
    return pl.DataFrame(columns).with_row_index("line", 1)


def _metrics(pack: Pack, request: Request) -> Iterator[pl.Series]:
    """Values of 0 and 1 alone do not make an outcome: the scale may go on, and what is missing with it."""
    for name, declared in pack.metrics.items():
        values = pl.Series(
            [None if row.error else row.values.get(name) for row in pack.rows], dtype=pl.Float64
        )
        binary = values.drop_nulls().is_in([0.0, 1.0]).all()
        if name in request.outcomes:
            if not binary:
                cause = f"{name!r} has values other than 0 and 1, so it is no outcome."
                raise TouchstoneError.of("import_error", cause, "Leave it out of --outcome.", path=pack.path)
        elif name in (*request.scores, *request.ranges):
            binary = False
        elif binary and (values.count() or declared.range) and name not in pack.pass_or_fail:
            binary = False
            if not (declared.range or declared.optional):
                message = (
                    f"{screened(name)!r} is a score here: its values are 0 and 1, but its scale is not known."
                )
                remedy = "If it is pass or fail, name it with --outcome. If not, give its --range."
                pack.warnings.append(warning("scale_unknown", message, remedy))
        yield values.alias(column_name("outcome" if binary else "score", name))


def _clusters(rows: list[Row], key: str | None) -> list[str | None]:
    return [_text(row.metadata[key]) if key and key in row.metadata else row.cluster for row in rows]


def _strata(pack: Pack, request: Request) -> Iterator[pl.Series]:
    named = {*pack.strata, *request.strata}
    pairs = dict.fromkeys(chain.from_iterable(row.metadata.items() for row in pack.rows))
    for key, distinct in Counter(key for key, _ in pairs).items():
        if key not in named and not 2 <= distinct <= _MOST_VALUES:
            continue
        stated = [(row.item_id, row.metadata[key]) for row in pack.rows if key in row.metadata]
        by_item = dict(stated)
        values = set(by_item.values())
        has_repeats = len(stated) > len(by_item)
        problem = _unfit(key, values, varies=has_repeats and len(set(stated)) > len(by_item))
        if key in named and problem:
            raise TouchstoneError.of("import_error", problem, "Leave it out.", path=pack.path)
        if key in named or (not problem and _groups_items(key, values, len(by_item))):
            texts = {item: _text(value) for item, value in by_item.items()}
            yield pl.Series(
                column_name("stratum", key), [texts.get(row.item_id) for row in pack.rows], pl.String
            )


def unfit_strata(pack: Pack, keys: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The metadata keys that cannot be strata, each with the reason."""
    for key in keys:
        stated = {(row.item_id, row.metadata[key]) for row in pack.rows if key in row.metadata}
        if problem := _unfit(key, {value for _, value in stated}, varies=len(stated) > len(dict(stated))):
            yield key, problem


def _unfit(key: str, values: set[Label], *, varies: bool) -> str | None:
    if names_a_credential(key) or any(holds_a_credential(each) for each in map(_text, (key, *values))):
        return "A metadata key that was chosen as a stratum holds a credential."
    if any(isinstance(value, bytes) for value in values):
        return f"{key!r} holds lists, objects or long text, so it cannot be a stratum."
    return f"{key!r} differs between repeats of one item, so it cannot be a stratum." if varies else None


def _groups_items(key: str, values: set[Label], items: int) -> bool:
    """A few short labels that items share: not free text, a measurement, a constant or an id."""
    return (
        len(values) <= items / 2
        and key == normal_form(key) != ""
        and not key.startswith("_")
        and all(map(_is_short_label, values))
    )


def _is_short_label(value: Label) -> bool:
    if isinstance(value, str):
        return len(value) <= _MOST_CHARACTERS and len(value.split()) <= _MOST_WORDS and "\n" not in value
    return isinstance(value, int)


def _text(value: Label) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return str(value).lower() if isinstance(value, bool) else str(value)
