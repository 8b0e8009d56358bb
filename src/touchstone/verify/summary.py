"""Putting the findings together, with all that limits them."""

from collections.abc import Iterator, Mapping

from touchstone.bundle import provenance
from touchstone.bundle.manifest import BundleManifest
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.verification import Level, Verification
from touchstone.verify.contents import Contents
from touchstone.verify.fitness import own_caveats
from touchstone.verify.levels import Finding, checks, conclusion, level_reached

_QUALIFICATIONS = {
    "import": "The rows were imported, and nothing ties them to a run.",
    "rows": "The rows are bare, and nothing ties them to a run.",
    "foreign": "It is in touchstone-dqi's format, so no more can be shown.",
}


def summarise(
    findings: Mapping[Level, Finding], manifest: BundleManifest | None, contents: Contents | None
) -> Verification:
    level = level_reached(findings)
    trusted = contents if level else None
    return Verification(
        kind=trusted.kind if trusted else None,
        from_run=trusted is not None and _from_run(trusted),
        plan_sha256=trusted.record.plan_hash if trusted else None,
        files=len(manifest.files) if manifest else 0,
        sha256=manifest.sha256 if manifest and findings["intact"].result == "passed" else None,
        checks=checks(findings),
        level=level,
        conclusion=conclusion(findings, _qualifications(trusted) if trusted else ()),
        problems=tuple(problem for finding in findings.values() for problem in finding.problems),
        caveats=(*_carried(trusted), *own_caveats(trusted)) if trusted else (),
    )


def _from_run(contents: Contents) -> bool:
    given = [each for source in contents.sources if (each := contents.input_for(source))]
    own = contents.kind == "run" or (contents.kind == "comparison" and len(given) == len(contents.sources))
    return own and all(map(_is_sealed_run, given))


def _is_sealed_run(contents: Contents) -> bool:
    return contents.kind == "run" and contents.verification is not None


def _qualifications(contents: Contents) -> Iterator[str]:
    """What the name of the level would otherwise overstate."""
    if contents.kind in _QUALIFICATIONS:
        yield _QUALIFICATIONS[contents.kind]
    for source in contents.sources:
        if (given := contents.input_for(source)) and not _is_sealed_run(given):
            yield f"Nothing ties the {source.role}'s rows to a run."
    if contents.record.unfinished_packs:
        yield "The run is incomplete."
    if any(caveat.code == "card_replaced_after_run" for caveat in contents.stored_caveats):
        yield "The grade is by another card than the one frozen with the plan."
    if contents.record.summaries:
        yield "Summary-only figures are as their pack stated them."


def _carried(contents: Contents) -> tuple[Caveat, ...]:
    """As recomputed, so that the wording is this program's and not the bundle's."""
    if contents.comparison:
        return contents.comparison.caveats
    if contents.stored_estimates and (latest := contents.scorecard or contents.estimates):
        return latest.caveats
    return tuple(provenance.caveats(contents.record))
