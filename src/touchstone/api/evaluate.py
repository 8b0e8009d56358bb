"""`evaluate`: every step in one call."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from touchstone.api.arguments import Location
from touchstone.api.grade import grade
from touchstone.api.plan import pin_plan
from touchstone.api.preflight import Choices, check_choices, check_destination
from touchstone.api.run import RunResult, run_lock
from touchstone.api.seal import seal
from touchstone.api.signed_reports import refuse_signed
from touchstone.api.verify import opened
from touchstone.bundle.record_reader import read_record
from touchstone.contracts import names
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.scorecard import Scorecard
from touchstone.contracts.seal import Sealed
from touchstone.contracts.tabular import Tabular
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem, TouchstoneError
from touchstone.plan.freeze import write_lock
from touchstone.present.destinations import report_path

if TYPE_CHECKING:
    from touchstone.run.scheduler import Progress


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


def evaluate(
    source: Location,
    out: Location | None = None,
    *,
    score_card: Location | None = None,
    audit: Location | None = None,
    prior: Location | None = None,
    require: str | None = None,
    by: Sequence[str] | None = None,
    calibrate: Sequence[str] = (),
    optional: Sequence[str] = (),
    gold: Location | None = None,
    backend: str | None = None,
    jobs: int | None = None,
    resume: bool = False,
    uncontained: bool = False,
    allow_unenforced_egress: bool = False,
    allow_incomplete: bool = False,
    sign: Location | None = None,
    timestamp: str | None = None,
    archive: bool = False,
    report: Location | None = None,
    progress: "Callable[[Progress], object] | None" = None,
) -> Evaluation:
    """From a plan to a sealed, verified bundle in `out`, with its report beside it.

    `source` may instead be an unsealed run, which is taken on from `estimate` where it lies.
    Each keyword is that of the step that uses it, and `sign` signs the report too. If a unit fails, this
    raises TouchstoneError and leaves a run that `resume` completes, unless `allow_incomplete` is set.
    """
    source = Path(source)
    directory = check_destination(source, out)
    report_file = report_path(directory, report)
    if sign is None:
        refuse_signed(report_file)
    choices = Choices(score_card, audit, prior, require, gold, sign)
    run = None
    problems: list[Problem] = []
    if source.is_dir():
        grading = check_choices(choices, read_record(directory).lock)
    else:
        lock, problems = pin_plan(source, "podman" if backend == "podman" else "docker")
        grading = check_choices(choices, lock)
        # A resumed run keeps the timestamp that came before it.
        write_lock(
            lock,
            source.parent,
            directory,
            timestamp=None if (directory / names.LEDGER).exists() else timestamp,
        )
        run = run_lock(
            directory,
            directory,
            backend=backend,
            jobs=jobs,
            resume=resume,
            uncontained=uncontained,
            allow_unenforced_egress=allow_unenforced_egress,
            progress=progress,
        )
        problems += run.problems

    # These load Polars and NumPy, which is better done while the packs run than before.
    from touchstone.api.estimate import estimate_in_full
    from touchstone.api.report import write_report

    if not allow_incomplete and read_record(directory).unfinished_packs:
        with opened(directory) as contents:
            write_report(contents, directory.resolve().name, report_file)
        # `run` has said so too, with a remedy for its own command.
        causes = (each for each in problems if each.code != "run_incomplete")
        raise TouchstoneError(*causes, _incomplete(directory, report_file, resumable=run is not None))
    estimated = estimate_in_full(
        directory, by=by, also_by=grading.groupings, calibrate=calibrate, optional=optional, gold=gold
    )
    scorecard = (
        grade(directory, score_card, audit=audit, prior=prior, require=require) if grading.has_card else None
    )
    sealed = seal(
        directory, allow_incomplete=allow_incomplete, sign=sign, timestamp=timestamp, archive=archive
    )
    with opened(directory, inputs=[prior] if prior else []) as contents:
        reported = write_report(contents, Path(sealed.archive or directory).resolve().name, report_file, sign)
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


def _incomplete(directory: Path, report: Path, *, resumable: bool) -> Problem:
    resume = "Add --resume to redo what did not finish, or after changing the plan choose a new -o. "
    as_it_is = f"To seal it as it is: touchstone evaluate {shlex.quote(str(directory))} --allow-incomplete"
    return Problem(
        "run_incomplete",
        f"The run is incomplete, so it has no grade and is not sealed. Its report, {report}, says so.",
        resume + as_it_is if resumable else as_it_is,
        path=str(directory),
    )
