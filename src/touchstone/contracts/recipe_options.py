"""A recipe's options: their mistakes, and how the command line spells them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import fields

from touchstone.contracts import limits
from touchstone.contracts.arguments import distinct_names
from touchstone.contracts.credentials import holds_a_credential
from touchstone.contracts.recipe import Recipe
from touchstone.errors import Problem
from touchstone.text import listing, normal_form

ID_LENGTH = 32
FOR_TABLES = (
    *("id", "costs", "confidence", "replicate", "repeats", "system", "errors", "where", "asked", "replies"),
    *("truth", "predicted", "risk", "weight", "ignore", "blank_rows", "sheet", "decimal", "encoding"),
)
_FLAGS = {each.name: f"--{each.encode_name.replace('_', '-')}" for each in fields(Recipe)}
_FLAGS |= {"ranges": "--range", "values": "--value"}


def _mistake(message: str, remedy: str) -> Problem:
    return Problem("import_error", message, remedy)


def mistaken_options(recipe: Recipe) -> Iterator[Problem]:
    """What is wrong whatever the source holds."""
    if recipe.pack is not None and not re.fullmatch(f"[a-z0-9_]{{1,{ID_LENGTH}}}", recipe.pack):
        yield _mistake(f"{recipe.pack!r} cannot be a pack's id.", "Use 1 to 32 of a-z, 0-9 and _.")
    if recipe.decimal not in (None, ".", ","):
        yield _mistake(f"{recipe.decimal!r} is not a decimal mark.", "Give '.' or ','.")
    if recipe.blank_rows not in (None, "missing", "skip"):
        yield _mistake(f"Blank rows cannot be {recipe.blank_rows!r}.", "Give 'missing' or 'skip'.")
    if recipe.items is not None and not (
        type(recipe.items) is int and 1 <= recipe.items <= limits.LARGEST_COUNT
    ):
        yield _mistake(f"There cannot be {recipe.items!r} items.", f"Give 1 to {limits.LARGEST_COUNT:,}.")
    for name, (low, high) in recipe.ranges.items():
        if not -math.inf < low < high < math.inf:
            yield _mistake(f"The range of {name!r} is empty or endless.", "Give LOW, then HIGH.")
    if not all(map(math.isfinite, recipe.values.values())):
        yield _mistake("A label's value is not a finite number.", "Give one, as in --value pass=1.")
    yield from _clashes(recipe)
    if any(map(holds_a_credential, command_options(recipe))):
        yield _mistake(
            "An option holds a credential, and the options are stored with the run.", "Leave it out."
        )
    try:
        b"\0".decode(recipe.encoding or "utf-8", "ignore")
    except (LookupError, ValueError):
        yield _mistake(
            f"{recipe.encoding!r} is not an encoding.", "Give one such as cp1252, utf-16 or shift_jis."
        )


def _clashes(recipe: Recipe) -> Iterator[Problem]:
    if both := sorted({*recipe.higher_is_better}.intersection(recipe.lower_is_better)):
        yield _mistake(f"Both directions are given for {listing(both)}.", "Keep one.")
    for name in {*recipe.outcomes}.intersection(recipe.scores):
        yield _mistake(f"{name!r} is given as an outcome and as a score.", "Keep one.")
    if recipe.truth and not (recipe.predicted or recipe.risk):
        yield _mistake(
            "--truth is what a prediction or a risk is held against.", "Add --predicted or --risk."
        )
    if recipe.risk and not recipe.truth:
        yield _mistake("A risk is held against what happened.", "Add --truth.")
    if recipe.repeats and recipe.replicate:
        yield _mistake("--repeats numbers the repeats, and so does --replicate.", "Keep one.")
    if recipe.replies and not recipe.traces:
        yield _mistake("--reply names what --traces copies.", "Add --traces.")
    if recipe.traces and recipe.pseudonyms:
        yield _mistake(
            "Prompts and replies can name the people whom --pseudonyms hides.", "Leave out --traces."
        )
    if recipe.confidence and recipe.scores and not recipe.outcomes:
        yield _mistake("Confidence is a claim about an outcome.", "Add --outcome.")


def declared_values(given: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    return {normal_form(key): distinct_names(values) for key, values in given.items()}


def options_for_tables(recipe: Recipe) -> Iterator[Problem]:
    for name in FOR_TABLES:
        if getattr(recipe, name):
            yield _mistake(f"{_FLAGS[name]} is for a table, and these are logs.", "Leave it out.")


def command_options(recipe: Recipe) -> list[str]:
    return list(chain.from_iterable(_arguments(flag, getattr(recipe, name)) for name, flag in _FLAGS.items()))


def _arguments(flag: str, value: object) -> Sequence[str]:
    if isinstance(value, dict):
        if flag == "--value":
            return _arguments(flag, tuple(f"{label}={number}" for label, number in value.items()))
        parts = (map(str, each) if flag == "--range" else [",".join(each)] for each in value.values())
        return [word for name, each in zip(value, parts, strict=True) for word in (flag, name, *each)]
    if isinstance(value, tuple):
        return [word for each in value for word in _arguments(flag, each)]
    if value is None or isinstance(value, bool):
        return [flag] * bool(value)
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
