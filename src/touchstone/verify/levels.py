"""From the results of the four checks to the level reached, with all that limits it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal, Self

from msgspec.structs import replace

from touchstone.bundle import provenance
from touchstone.bundle.withheld import Withheld
from touchstone.contracts import names
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.verification import LEVELS, Check, Level, Verification
from touchstone.errors import Problem, TouchstoneError
from touchstone.text import count, listing
from touchstone.verify.contents import Contents
from touchstone.verify.interface import Derivation

UPGRADE = "It was made under a later edition of the methods: upgrade Touchstone to check the rest."
_PROBLEMS_NAMED = 50

_SHOWN: dict[Level, str] = {
    "intact": "the files match their manifest",
    "consistent": "the files match their manifest and each other",
    "recomputed": "every figure and grade follows from the rows",
    "authentic": "every figure and grade follows from the rows, and this is the bundle you were told to trust",
}
_QUALIFICATIONS = {
    "import": "The rows were imported, and nothing ties them to a run.",
    "rows": "The rows are bare, and nothing ties them to a run.",
    "foreign": "It is in touchstone-dqi's format, so no more can be shown.",
}


@dataclass(frozen=True)
class LevelResult:
    result: Literal["passed", "failed", "not_checked"]
    detail: str
    problems: tuple[Problem, ...] = ()

    @classmethod
    def unchecked(cls, why: str) -> Self:
        return cls("not_checked", why)

    @classmethod
    def unless(cls, problems: Iterable[Problem], shown: str) -> Self:
        """Passed, having shown `shown`, unless there are problems."""
        named = tuple(islice(with_those_raised(problems), _PROBLEMS_NAMED + 1))
        if not named:
            return cls("passed", shown)
        if len(named) > _PROBLEMS_NAMED:
            detail = f"More than {_PROBLEMS_NAMED} problems; the first are named."
            return cls("failed", detail, named[:_PROBLEMS_NAMED])
        return cls("failed", f"{count(len(named), 'problem')}.", named)


def with_those_raised(problems: Iterable[Problem]) -> Iterator[Problem]:
    """A file that cannot be read fails the check that needed it."""
    try:
        yield from problems
    except TouchstoneError as error:
        yield from (problem for problem in error.problems if problem.severity == "error")


def summarise(results: Mapping[Level, LevelResult], files: int, sha256: str | None) -> Verification:
    """The level is the highest that passed along with all below it, and none if any check failed."""
    failed = [name for name in LEVELS if results[name].result == "failed"]
    passed = list(takewhile(lambda name: results[name].result == "passed", LEVELS))
    level = None if failed else passed[-1]
    if level is None:
        conclusion = f"Level reached: none. Do not rely on this bundle (failed: {', '.join(failed)})."
    else:
        only = "" if level in ("recomputed", "authentic") else " only"
        conclusion = f"Level reached: {level}{only} ({_SHOWN[level]})."
    checks = tuple(Check(name=name, result=each.result, detail=each.detail) for name, each in results.items())
    problems = tuple(problem for each in results.values() for problem in each.problems)
    return Verification(
        files=files, sha256=sha256, checks=checks, level=level, conclusion=conclusion, problems=problems
    )


def qualified(passed: Verification, contents: Contents, derived: Derivation) -> Verification:
    """Adds what the bundle says of itself, which is believed only once no check has failed."""
    superseded = [Caveat("grade_superseded", each) for each in derived.superseded()]
    sentences = [passed.conclusion, *_qualifications(contents)]
    sentences += ["Today's rules would not award all that it was awarded."] * bool(superseded)
    if passed.checks[-1].result != "passed":
        sentences.append("Without a trusted hash or signature, a wholly fabricated bundle would also pass.")
    read_otherwise = [
        Caveat(
            "log_read_otherwise", f"This version reads the log in {each.folder} otherwise: {each.difference}"
        )
        for each in derived.misreadings
    ]
    own_rows = contents.kind == "run" or (contents.kind == "comparison" and not contents.sources_not_given)
    return replace(
        passed,
        kind=contents.kind,
        from_run=own_rows and not any(_not_from_runs(contents)),
        plan_sha256=contents.record.plan_hash,
        conclusion=" ".join(sentences),
        caveats=(*superseded, *_carried(contents, derived), *read_otherwise, *own_caveats(contents)),
    )


def _not_from_runs(contents: Contents) -> Iterator[str]:
    """The role of each input that is not a sealed run."""
    for source in contents.sources:
        given = contents.input_for(source)
        if given and (given.kind != "run" or given.verification is None):
            yield source.role


def _qualifications(contents: Contents) -> Iterator[str]:
    """What the name of the level would otherwise overstate."""
    if contents.kind in _QUALIFICATIONS:
        yield _QUALIFICATIONS[contents.kind]
    yield from (f"Nothing ties the {role}'s rows to a run." for role in _not_from_runs(contents))
    for each in (each for each in (contents, *contents.inputs) if each.record.withheld):
        yield f"{'This copy' if each is contents else each.name} withholds {each.record.withheld}."
        if "traces" in each.record.withheld.kinds and each.record.emitted:
            yield "Its rows were made from logs, and could not be checked against them."
    if contents.record.unfinished_packs:
        yield "The run is incomplete."
    if any(caveat.code == "card_replaced_after_run" for caveat in contents.stored_caveats):
        yield "The grade is by another card than the one frozen with the plan."
    if contents.record.summaries:
        yield "Summary-only figures are as their pack stated them."


def _carried(contents: Contents, derived: Derivation) -> tuple[Caveat, ...]:
    """As recomputed, so that the wording is this program's and not the bundle's."""
    if derived.comparison:
        return derived.comparison.caveats
    if contents.stored_estimates and (latest := derived.scorecard or derived.estimates):
        return latest.caveats
    return tuple(provenance.caveats(contents.record))


def own_caveats(contents: Contents) -> Iterator[Caveat]:
    """What only the bundle as a whole shows."""
    if contents.withholds_grade:
        yield Caveat("frozen_card_not_graded", "The plan froze a score card, and the bundle holds no grade.")
    attached = [path for path in contents.paths if path.startswith(f"{names.ATTACHMENTS}/")]
    if extra := sorted([*attached, *contents.unaccounted(contents.paths)]):
        message = (
            f"Nothing was checked but the hash of {count(len(extra), 'further file')}: {listing(extra, 5)}."
        )
        yield Caveat("files_unchecked", message)
    yield from withheld_caveats(contents.record.withheld)


def withheld_caveats(withheld: Withheld) -> list[Caveat]:
    message = f"This copy withholds {withheld}. No figure reads them, and the manifest lists their hashes."
    return [Caveat("files_withheld", message)] * bool(withheld)
