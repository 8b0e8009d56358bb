"""`evaluate`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from touchstone.backends.interface import Permissions
from touchstone.contracts.arguments import Location, Ranges, optional_path
from touchstone.contracts.definitions import Definitions
from touchstone.present.options import ReportOptions
from touchstone.run.progress import Progress
from touchstone.run.run_session import Options
from touchstone.workflows.evaluate import Evaluation, Steps, evaluate_source
from touchstone.workflows.grade import GradeOptions
from touchstone.workflows.seal import SealOptions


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
    figures: Definitions = (),
    ranges: Ranges = (),
    disparities: Sequence[str] = (),
    reference: Mapping[str, str] | Sequence[str] = (),
    exclude: Sequence[str] = (),
    exclude_below: float = 0.0,
    gold: Location | None = None,
    backend: str | None = None,
    jobs: int | None = None,
    resume: bool = False,
    budget: Mapping[str, float] | None = None,
    uncontained: bool = False,
    allow_unenforced_egress: bool = False,
    allow_incomplete: bool = False,
    sign: Location | None = None,
    timestamp: str | None = None,
    archive: bool = False,
    register: str | None = None,
    report: Location | None = None,
    examples: bool = False,
    cover: Location | None = None,
    suppress_below: int = 0,
    conformance: str | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Evaluation:
    """From a plan to a sealed, verified bundle in `out`, with its report beside it.

    `source` may instead be an unsealed run, which is taken on from `estimate` where it lies, or a
    sealed bundle, from which a new one is derived in `out`.
    Each keyword is that of the step that uses it, and `sign` signs the report too. If a unit fails, this
    raises TouchstoneError and leaves a run that `resume` completes, unless `allow_incomplete` is set.
    """
    permissions = Permissions(uncontained, allow_unenforced_egress)
    groups = {
        "disparities": disparities,
        "reference": reference,
        "exclude": exclude,
        "exclude_below": exclude_below,
    }
    steps = Steps(
        run=Options(
            backend=backend,
            jobs=jobs,
            permissions=permissions,
            plan_dir=None,
            progress=progress,
            budget=budget or {},
            sign=optional_path(sign),
            register=register,
        ),
        resume=resume,
        estimate={
            "by": by,
            "calibrate": calibrate,
            "optional": optional,
            "figures": figures,
            "ranges": ranges,
            "gold": gold,
            **groups,
        },
        grade=GradeOptions(score_card, audit, prior, require),
        seal=SealOptions(allow_incomplete, sign, timestamp, archive, register),
        report=report,
        report_options=ReportOptions.of(examples, cover, suppress_below, conformance),
    )
    return evaluate_source(Path(source), out, steps)
