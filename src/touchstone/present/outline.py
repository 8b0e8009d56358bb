"""The report's parts, in the order that a reader needs them."""

from msgspec.structs import replace

from touchstone import __version__
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.estimates import Estimates
from touchstone.items.table import Items
from touchstone.present.evidence import Evidence
from touchstone.present.model import Report, Section
from touchstone.present.sections import (
    checks,
    diagnostics,
    differences,
    examples,
    results,
    subject,
    verdicts,
)
from touchstone.present.sections.checklist import Practice, checklist


def run_report(
    evidence: Evidence, estimates: Estimates, items: Items | None, practices: list[Practice]
) -> Report:
    lock, scorecard = evidence.record.lock, evidence.scorecard
    overall = results.overall(evidence, estimates)
    lead = verdicts.verdicts(scorecard) if scorecard else replace(overall, title="Results, not graded")
    sections = [
        *([verdicts.thresholds(scorecard), overall] if scorecard else []),
        *([examples.errors(evidence, items)] if items else []),
        results.strata(evidence, estimates),
        diagnostics.calibration(evidence, estimates),
        diagnostics.replicates(evidence, estimates),
        diagnostics.cost(evidence, estimates),
        *([examples.failing_items(evidence, items)] if items else []),
        diagnostics.assumptions(evidence, estimates),
        checklist(practices),
        subject.setup(evidence.record),
    ]
    title = lock.plan_name if lock else evidence.name
    return _report(evidence, "Evaluation report", title, subject.facts(evidence), lead, sections)


def comparison_report(evidence: Evidence, comparison: Comparison) -> Report:
    title = differences.title(comparison)
    sections = [differences.differences(comparison), differences.changed_items(comparison)]
    return _report(
        evidence,
        "Comparison report",
        title,
        differences.sides(evidence, comparison),
        differences.findings(comparison),
        sections,
    )


def _report(
    evidence: Evidence,
    kind: str,
    title: str,
    facts: list[tuple[str, str]],
    lead: Section,
    sections: list[Section],
) -> Report:
    verification = evidence.verification
    bundle = f" from the bundle {verification.sha256}" if verification else ""
    if verification and verification.signer:
        facts = [*facts, ("Signed by", verification.signer)]
    return Report(
        kind=kind,
        title=title,
        facts=facts,
        caveats=[caveat.message for caveat in evidence.caveats],
        verdicts=lead,
        sections=[section for section in (*sections, checks.how_to_check(evidence)) if section.blocks],
        level=checks.level(evidence),
        conclusion=verification.conclusion if verification else checks.UNSEALED,
        footer=f"Made by Touchstone {__version__}{bundle}.",
    )
