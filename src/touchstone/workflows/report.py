"""`report`."""

from pathlib import Path
from typing import NamedTuple

from touchstone.contracts import names
from touchstone.contracts.arguments import Location, Locations
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.verification import Verification
from touchstone.errors import Problem
from touchstone.files.atomic import write_bytes
from touchstone.present.destinations import report_path
from touchstone.present.dossier import Dossier
from touchstone.present.options import ReportOptions
from touchstone.present.outline import comparison_report, run_report
from touchstone.present.renderers import RENDERERS
from touchstone.present.sections.checklist import Practice, applies, practices
from touchstone.present.suppression import SmallCells
from touchstone.verify.authenticity import Trust
from touchstone.workflows.derivation import Recomputed
from touchstone.workflows.signed_reports import refuse_signed, write_signed
from touchstone.workflows.verify import opened


class Reported(NamedTuple):
    path: Path
    verification: Verification | None  # None for a run that is not sealed
    conclusion: str
    practices: list[Practice]
    caveats: tuple[Caveat, ...]
    warnings: tuple[Problem, ...]
    signature: Path | None
    checklist: bool  # whether the report prints the practices

    def __repr__(self) -> str:
        shown = f"caveats={len(self.caveats)}, warnings={len(self.warnings)}"
        return f"Reported(path={str(self.path)!r}, conclusion={self.conclusion!r}, {shown})"


def report_on(
    bundle: Path,
    out: Location | None,
    sign: Location | None,
    trust: Trust,
    inputs: Locations,
    options: ReportOptions,
) -> Reported:
    destination = report_path(bundle, out)
    if sign is None:
        refuse_signed(destination)
    with opened(bundle, trust, inputs) as contents:
        return write_report(contents, bundle.resolve().name, destination, options, sign)


def write_report(
    contents: Recomputed,
    name: str,
    destination: Path,
    options: ReportOptions,
    sign: Location | None = None,
) -> Reported:
    dossier = _dossier(contents, name, None if sign is None else destination.name, options)
    found: list[Practice] = []
    checklist = options.checklist or applies(contents.record)
    if dossier.estimates:
        items = contents.items if (contents.directory / names.ITEMS).is_file() else None
        found = practices(dossier, dossier.estimates)
        model = run_report(dossier, dossier.estimates, items, found if checklist else [])
    else:
        assert dossier.comparison
        model = comparison_report(dossier, dossier.comparison)
    rendered = RENDERERS[destination.suffix.lower()](model)
    signature = None
    if sign is None:
        write_bytes(destination, rendered.content)
    else:
        signature = write_signed(destination, rendered.content, Path(sign))
    warnings = (*(contents.verification.problems if contents.verification else ()), *rendered.warnings)
    if dossier.estimates:
        warnings += tuple(SmallCells(dossier.estimates, options.suppress_below).warnings())
    return Reported(
        destination,
        contents.verification,
        model.conclusion,
        found,
        dossier.caveats,
        warnings,
        signature,
        checklist,
    )


def _dossier(contents: Recomputed, name: str, signed_as: str | None, options: ReportOptions) -> Dossier:
    """Figures and their wording are the recomputed ones, so an edited sentence in a file never reaches a reader."""
    parts = (contents.comparison, contents.scorecard or contents.estimates, contents.verification)
    return Dossier(
        name=name,
        options=options,
        signed_as=signed_as,
        verification=contents.verification,
        record=contents.record,
        estimates=contents.estimates,
        scorecard=contents.scorecard,
        comparison=contents.comparison,
        compared=tuple(run.record if run else None for run in map(contents.input_for, contents.sources)),
        caveats=tuple(dict.fromkeys(caveat for part in parts if part for caveat in part.caveats)),
    )
