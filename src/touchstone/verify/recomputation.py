"""Recomputed: every figure and grade follows from the rows."""

from collections.abc import Iterator, Sequence
from itertools import chain

from touchstone.contracts import limits, names
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.figure import SINCE_FORMAT_2
from touchstone.errors import Problem
from touchstone.figures.editions import numbered
from touchstone.files.reader import read_bytes
from touchstone.text import count
from touchstone.verify.contents import Contents, SourceRun
from touchstone.verify.differences import Comparer
from touchstone.verify.interface import Derivation
from touchstone.verify.levels import LevelResult

_CODES = {
    names.ESTIMATES: "estimate_mismatch",
    names.SCORECARD: "grade_mismatch",
    names.PRIOR: "prior_mismatch",
}


def recomputation(contents: Contents, derived: Derivation) -> LevelResult:
    if contents.foreign_estimates:
        return LevelResult.unchecked(
            "Its figures are in touchstone-dqi's format, which names no versioned method."
        )
    if comparison := contents.stored_comparison:
        problems = _mismatches(contents, contents.comparison_file, comparison, derived.comparison)
        shown = f"{count(len(comparison.differences), 'difference')}, from the rows of the runs."
    elif estimates := contents.stored_estimates:
        scorecard = contents.stored_scorecard
        graded = f" and {count(len(scorecard.indicators), 'verdict')}" if scorecard else ""
        problems = _in_run(contents, derived, estimates)
        shown = (
            f"{count(len(estimates.estimates), 'estimate')}{graded}, from {count(estimates.items, 'row')}."
        )
    else:
        return LevelResult.unchecked("The bundle holds no estimates.")
    found = LevelResult.unless(chain(_wrong_inputs(contents), problems), shown)
    if found.result == "failed":
        return found
    if lacking := contents.sources_not_given:
        return LevelResult.unchecked(f"It draws on {_described(lacking)}. Give each with --input PATH.")
    if contents.withholds_grade:
        return LevelResult.unchecked(
            "The estimates follow from the rows, but the frozen card's grade is not here."
        )
    return found


def _in_run(contents: Contents, derived: Derivation, estimates: Estimates) -> Iterator[Problem]:
    yield from _mismatches(contents, names.ESTIMATES, estimates, derived.estimates)
    if names.ESTIMATES_CSV in contents.paths:
        written = read_bytes(contents.directory / names.ESTIMATES_CSV, limits.JSON_BYTES)
        if written != derived.table(estimates):
            yield Problem(
                "csv_mismatch", f"This is not the table of {names.ESTIMATES}.", path=names.ESTIMATES_CSV
            )
    yield from _mismatches(contents, names.PRIOR, contents.stored_prior, derived.prior)
    yield from _mismatches(contents, names.SCORECARD, contents.stored_scorecard, derived.scorecard)


def _wrong_inputs(contents: Contents) -> Iterator[Problem]:
    for given in contents.inputs if contents.sources else ():
        if not any(map(given.is_source, contents.sources)):
            message = f"The bundle was not drawn from {given.name}, but from {_described(contents.sources)}."
            name = contents.comparison_file if contents.stored_comparison else names.PRIOR
            yield Problem("input_unmatched", message, path=name)


def _described(sources: Sequence[SourceRun]) -> str:
    return " and ".join(
        f"the {role} (bundle {bundle[:12]})" if bundle else f"the {role} (rows {(rows or 'unknown')[:12]})"
        for role, bundle, rows, _ in sources
    )


def _mismatches(contents: Contents, name: str, stored: object, recomputed: object) -> Iterator[Problem]:
    unrecorded = SINCE_FORMAT_2 if numbered(contents.edition).file_format == 1 else ()
    for each in Comparer(unrecorded).departures(stored, recomputed):
        message = f"{each.place} is {each.stored}, and recomputing gives {each.recomputed}."
        yield Problem(_CODES.get(name, "comparison_mismatch"), message, path=name, subject=each.place)
