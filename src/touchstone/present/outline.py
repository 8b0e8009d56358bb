"""The report's parts, in the order that a reader needs them."""

from datetime import UTC, datetime

from touchstone import __version__
from touchstone.contracts.comparison_kinds import AnyComparison
from touchstone.contracts.estimates import Estimates
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.trend import Trend
from touchstone.items.table import Items
from touchstone.present.dossier import Dossier
from touchstone.present.model import Report, Section
from touchstone.present.sections import (
    checks,
    diagnostics,
    differences,
    disparities,
    examples,
    history,
    methods,
    results,
    standings,
    subject,
    verdicts,
)
from touchstone.present.sections.checklist import Practice, checklist
from touchstone.present.sections.classifier import classifier
from touchstone.present.suppression import SmallCells, caveats, without_small_cells
from touchstone.present.wording import Glossary

_MOST_ROWS = 400


def run_report(
    dossier: Dossier, estimates: Estimates, items: Items | None, practices: list[Practice]
) -> Report:
    small, scorecard = SmallCells(estimates, dossier.options.suppress_below), dossier.scorecard
    graded = (
        [(small.disparity(each), bars) for each, bars in disparities.graded(estimates, scorecard)]
        if scorecard
        else []
    )
    glossary, scorecard = Glossary(small.estimates()), scorecard and small.scorecard(scorecard)
    lead = verdicts.verdicts(scorecard) if scorecard else results.overall(glossary, "Results, not graded")
    sections = [
        *([verdicts.clauses(scorecard), verdicts.thresholds(scorecard)] if scorecard else []),
        disparities.disparities(glossary, graded),
        *([results.overall(glossary)] if scorecard else []),
        *([examples.errors(glossary, items, quoted=dossier.options.examples)] if items else []),
        *([classifier(glossary, dossier.record, items)] if items else []),
        *diagnostics.further_figures(glossary, _MOST_ROWS, every_k=True),
        results.strata(glossary, scorecard),
        *([examples.failing_items(glossary, dossier, items)] if items else []),
        methods.methods(methods.used(estimates, scorecard, graded)),
        diagnostics.assumptions(glossary),
        checklist(practices),
        subject.setup(dossier.record),
    ]
    return _report(
        dossier, "Evaluation report", subject.title(dossier), subject.facts(dossier), lead, sections
    )


def comparison_report(dossier: Dossier, comparison: AnyComparison) -> Report:
    comparison = without_small_cells(comparison, dossier.options.suppress_below)
    runs = ("Runs", differences.runs_by_level(comparison))
    figures = comparison.systems if isinstance(comparison, Ranking) else comparison.differences
    defined = methods.methods((each.kind, each) for each in figures)
    if isinstance(comparison, Ranking):
        title = f"{len(comparison.systems):,} systems by {comparison.metric}"
        facts = [("Ranked by", standings.ranked_by(comparison)), runs]
        parts = [standings.leads(comparison), standings.costs(comparison), defined]
        return _report(dossier, "Ranking report", title, facts, standings.standings(comparison), parts)
    if isinstance(comparison, Trend):
        first, last = (comparison.runs[at].side.name for at in (0, -1))
        facts = [("Base", first), ("Latest", last), runs]
        return _report(
            dossier,
            "Trend report",
            f"{first} to {last}",
            facts,
            history.latest(comparison),
            [*history.series(comparison), defined],
        )
    title = differences.title(comparison)
    sections = [
        differences.differences(comparison),
        differences.changed_items(comparison, named=dossier.options.examples),
        defined,
    ]
    return _report(
        dossier,
        "Comparison report",
        title,
        differences.sides(dossier, comparison),
        differences.findings(comparison),
        sections,
    )


def _report(
    dossier: Dossier,
    kind: str,
    title: str,
    facts: list[tuple[str, str]],
    lead: Section,
    sections: list[Section],
) -> Report:
    verification, today = dossier.verification, datetime.now(UTC)
    bundle = f" from the bundle {verification.sha256}" if verification else ""
    if verification and verification.signer:
        facts = [*facts, ("Signed by", verification.signer)]
    return Report(
        kind=kind,
        title=title,
        cover=dossier.options.cover,
        facts=[*facts, ("Report made", f"{today.day} {today:%B %Y}")],
        caveats=caveats(dossier),
        verdicts=lead,
        sections=[section for section in (*sections, checks.how_to_check(dossier)) if section.blocks],
        level=checks.level(dossier),
        conclusion=verification.conclusion if verification else checks.UNSEALED,
        footer=f"Made by Touchstone {__version__}{bundle}.",
    )
