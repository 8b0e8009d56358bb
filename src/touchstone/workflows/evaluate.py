"""`evaluate`: every step in one call."""

import dataclasses
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.bundle.record_reader import read_record
from touchstone.cards.reader import read_audit, read_card
from touchstone.cards.scope import check_against_lock, cost_quantiles, groupings, optional_metrics
from touchstone.contracts import names
from touchstone.contracts.arguments import Location
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.lock import Lock
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.seal import Sealed
from touchstone.contracts.tabular import Tabular
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, TouchstoneError, raise_errors
from touchstone.figures.choices import normal_names, settings_for
from touchstone.files.atomic import PARTIAL_SUFFIX, is_sealed, refuse_sealed
from touchstone.files.digest import walk
from touchstone.files.reader import read_text, require_file
from touchstone.grade.gate import check_requirement
from touchstone.plan.continuation import continued_budgets
from touchstone.plan.freeze import pin_plan, write_lock
from touchstone.present.destinations import report_path
from touchstone.present.options import ReportOptions
from touchstone.run.failures import resume_command
from touchstone.run.run_lock import RunResult, run_units
from touchstone.run.run_session import Options
from touchstone.verify.contents import Contents
from touchstone.workflows.grade import GradeOptions, grade_run
from touchstone.workflows.seal import SealOptions, seal_directory
from touchstone.workflows.sealed_runs import already_sealed, as_sealed, derived_copy
from touchstone.workflows.signed_reports import refuse_signed
from touchstone.workflows.verify import opened


class Steps(NamedTuple):
    """The options of each step."""

    run: Options
    resume: bool = False
    estimate: Mapping[str, Any] = {}  # keywords of `estimate_in_full`
    grade: GradeOptions = GradeOptions()
    seal: SealOptions = SealOptions()
    report: Location | None = None
    report_options: ReportOptions = ReportOptions()


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    path: Path
    run: RunResult | None  # None where the run was there already
    estimates: Estimates
    scorecard: Scorecard | None  # None without a score card
    sealed: Sealed
    verification: Verification
    report: Path
    report_signature: Path | None
    caveats: tuple[Caveat, ...]
    problems: tuple[Problem, ...]  # warnings, and with `allow_incomplete` the errors of failed units

    def __repr__(self) -> str:
        return f"Evaluation in {self.path}, with its report in {self.report}\n{self._shown()!r}"

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()

    def _shown(self) -> Tabular:
        return replace(self.scorecard or self.estimates, caveats=self.caveats)


def evaluate_source(source: Path, out: Location | None, steps: Steps) -> Evaluation:
    if out is not None and _is_bundle(source) and Path(out).resolve() != source.resolve():
        with derived_copy(source, Path(out), steps.estimate, steps.grade) as (estimate, grade):
            return _evaluate(Path(out), None, steps._replace(estimate=estimate, grade=grade, resume=False))
    place = source if out is None else Path(out)
    if not is_sealed(place):
        return _evaluate(source, out, steps)
    if not steps.resume or (source.is_file() and continued_budgets(_pinned(source, steps)[0], place) is None):
        raise already_sealed(place)
    return _report_only(place, steps)


def _is_bundle(source: Path) -> bool:
    return is_sealed(source) or (source.is_file() and source.suffix == names.ARCHIVE_SUFFIX)


def _pinned(plan: Path, steps: Steps) -> tuple[Lock, list[Problem]]:
    return pin_plan(plan, "podman" if steps.run.backend == "podman" else "docker")


def _report_only(directory: Path, steps: Steps) -> Evaluation:
    """For a run that was killed after it was sealed."""
    from touchstone.workflows.report import write_report

    report_file, sign = report_path(directory, steps.report), steps.seal.sign
    if sign is None:
        refuse_signed(report_file)
    with opened(directory, inputs=[steps.grade.prior] if steps.grade.prior else []) as contents:
        sealed = as_sealed(contents, steps.estimate, steps.grade, steps.seal)
        reported = write_report(
            contents,
            Path(sealed.archive or directory).resolve().name,
            report_file,
            steps.report_options,
            sign,
        )
        assert reported.verification and contents.estimates
        return Evaluation(
            path=directory,
            run=None,
            estimates=contents.estimates,
            scorecard=contents.scorecard,
            sealed=sealed,
            verification=reported.verification,
            report=report_file,
            report_signature=reported.signature,
            caveats=reported.caveats,
            problems=tuple(reported.warnings),
        )


def _evaluate(source: Path, out: Location | None, steps: Steps) -> Evaluation:
    sign, prior = steps.seal.sign, steps.grade.prior
    directory = _check_destination(source, out)
    report_file = report_path(directory, steps.report)
    if sign is None:
        refuse_signed(report_file)
    run = None
    problems: list[Problem] = []
    if source.is_dir():
        record = read_record(directory)
        grading = _check_late_steps(steps, record.lock)
        if (record.lock and record.lock.imports and not record.imported) or (steps.resume and record.ledger):
            run = run_units(directory, directory, steps.run, resume=bool(record.ledger))
            problems += run.problems
    else:
        lock, problems = _pinned(source, steps)
        grading = _check_late_steps(steps, lock)
        frozen = lock.imports and (directory / names.LOCK).exists()
        if frozen and read_record(directory).lock != lock:
            cause = "The plan or its card has changed since it was frozen here."
            remedy = f"To use what was frozen: touchstone evaluate {shlex.quote(str(directory))}"
            raise TouchstoneError.of("lock_changed", cause, remedy, path=directory)
        # A resumed run, or an import that was frozen earlier, keeps the timestamp that came before it.
        timestamp = None if frozen or (directory / names.LEDGER).exists() else steps.seal.timestamp
        if (budgets := continued_budgets(lock, directory)) is None:
            write_lock(lock, source.parent, directory, timestamp=timestamp)
        options = dataclasses.replace(
            steps.run, plan_dir=source.parent, budget={**(budgets or {}), **steps.run.budget}
        )
        run = run_units(directory, directory, options, resume=steps.resume)
        problems += run.problems

    # These load Polars and NumPy, which is better done while the packs run than before.
    from touchstone.figures.run_files import rows_of
    from touchstone.workflows.estimate import estimate_in_full
    from touchstone.workflows.report import write_report

    record = read_record(directory)
    left_open = record.unfinished_packs and not steps.seal.allow_incomplete
    graded = not left_open or (
        record.bounded_packs == record.unfinished_packs and record.closed and record.rows > 0
    )
    if graded:
        optional = (*normal_names(steps.estimate.get("optional", ())), *grading.optional)
        keywords = {**steps.estimate, "optional": optional}
        rows = rows_of(record, keep_written=True)  # for the figures, and then for verifying them
        estimated = estimate_in_full(
            directory, rows=rows, also_by=grading.groupings, quantiles=grading.quantiles, **keywords
        )
        scorecard = grade_run(directory, steps.grade) if grading.has_card else None
    if left_open:
        with opened(directory) as contents:
            write_report(contents, directory.resolve().name, report_file, steps.report_options)
        # `run` has said so too, with a remedy for its own command.
        causes = (each for each in problems if each.code != "run_incomplete")
        # A budget has its own advice, without which resuming would ask nothing.
        resumable = bool(record.ledger) and not any(each.code.startswith("budget_") for each in problems)
        raise TouchstoneError(*causes, _incomplete(directory, report_file, resumable, graded))
    sealed = seal_directory(directory, steps.seal)
    with opened(directory, inputs=[prior] if prior else [], rows=rows) as contents:
        reported = write_report(
            contents,
            Path(sealed.archive or directory).resolve().name,
            report_file,
            steps.report_options,
            sign,
        )
    assert reported.verification
    return Evaluation(
        path=directory,
        run=run,
        estimates=estimated.estimates,
        scorecard=scorecard,
        sealed=sealed,
        verification=reported.verification,
        report=report_file,
        report_signature=reported.signature,
        caveats=reported.caveats,
        problems=(*problems, *estimated.warnings, *sealed.problems, *reported.warnings),
    )


def _incomplete(directory: Path, report: Path, resumable: bool, graded: bool) -> Problem:
    resume = f"To ask only the rest: {resume_command(directory)}\nAfter changing the plan, choose a new -o.\n"
    bounded = (
        f"is not sealed. Its report, {report}, allows for any answer to the items that were not reached."
    )
    as_it_is = f"To seal it as it is: touchstone evaluate {shlex.quote(str(directory))} --allow-incomplete"
    return Problem(
        "run_incomplete",
        "The run is incomplete, so it "
        + (bounded if graded else f"has no grade and is not sealed. Its report, {report}, says so."),
        resume + as_it_is if resumable else as_it_is,
        path=str(directory),
    )


class _Grading(NamedTuple):
    has_card: bool
    groupings: tuple[tuple[str, ...], ...] = ()
    optional: tuple[str, ...] = ()
    quantiles: tuple[str, ...] = ()


def _check_destination(source: Path, out: Location | None) -> Path:
    """The directory that will become the bundle."""
    if source.is_dir() and out is not None and Path(out).resolve() != source.resolve():
        cause = "This is a run, and a run is sealed where it lies."
        raise TouchstoneError.of("usage", cause, "Leave out -o, or copy the run first.", path=source)
    if not source.is_dir() and out is None:
        raise TouchstoneError.of("usage", "A plan needs a place for its bundle.", "Add -o DIR.", path=source)
    directory = source if out is None else Path(out)
    refuse_sealed(directory)
    if not source.is_dir() and directory.is_dir() and _holds_other_files(directory):
        cause = "This directory holds other files, and it would become the bundle."
        raise TouchstoneError.of("directory_not_empty", cause, "Choose a new one with -o.", path=directory)
    return directory


def _check_late_steps(steps: Steps, lock: Lock | None) -> _Grading:
    """Checked first, so that a mistake in a late step's options costs no run."""
    choices = steps.grade
    settings_for(RunRecord(), figures=steps.estimate.get("figures", ()))
    for path in filter(None, (steps.estimate.get("gold"), steps.seal.sign)):
        require_file(Path(path))
    text = read_text(Path(choices.score_card)) if choices.score_card else lock.score_card if lock else None
    if text is None:
        if choices.audit or choices.prior or choices.require:
            cause = "--audit, --prior and --require apply to a grade, and there is no score card."
            raise TouchstoneError.of(
                "score_card_missing", cause, "Name one in the plan's `score_card`, or with -s."
            )
        return _Grading(has_card=False)
    card = read_card(text, str(choices.score_card or names.LOCK))
    audit = (
        read_audit(read_text(Path(choices.audit)), str(choices.audit), card.value) if choices.audit else None
    )
    raise_errors(
        [
            *card.problems,
            *(check_against_lock(card, lock) if lock else ()),
            *(audit.problems if audit else ()),
        ]
    )
    if choices.require is not None:
        check_requirement(choices.require, card.value.levels)
    if choices.prior:
        with opened(choices.prior):
            pass
    return _Grading(
        True,
        groupings(card.value, lock.access_tier if lock else None),
        optional_metrics(card.value),
        cost_quantiles(card.value),
    )


def _holds_other_files(directory: Path) -> bool:
    if not (directory / names.LEDGER).exists():
        lock_files = (
            names.LOCK,
            names.PLAN_HASH,
            names.PLAN_ORIGIN,
            names.ANCHORS,
            names.INPUTS,
            names.ATTACHMENTS,
        )
        present = (entry.name for entry in directory.iterdir())
        return any(name not in lock_files and not name.endswith(PARTIAL_SUFFIX) for name in present)
    files = [path for path in walk(directory).regular if not path.endswith(PARTIAL_SUFFIX)]
    outside_units = [path for path in files if not path.startswith(f"{names.RUNS}/")]
    return any(Contents(directory, ()).unaccounted(outside_units))
