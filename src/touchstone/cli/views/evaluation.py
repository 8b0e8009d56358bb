"""What `evaluate` and `demo` print."""

from collections.abc import Iterator

from msgspec.structs import replace

from touchstone.cli.frame import Outcome
from touchstone.cli.views.run import run_lines
from touchstone.cli.views.verification import seal_lines
from touchstone.present.plain import Heading, caveat_lines, lines
from touchstone.present.sections.overview import estimates_digest
from touchstone.present.sections.verdicts import scorecard_digest
from touchstone.workflows.evaluate import Evaluation

_CELLS_SHOWN = 24


def evaluation_outcome(evaluation: Evaluation) -> Outcome:
    scorecard = evaluation.scorecard
    gate = scorecard.gate if scorecard else None
    result = {
        "path": evaluation.path,
        "report": evaluation.report,
        "report_signature": evaluation.report_signature,
        "sha256": evaluation.sealed.sha256,
        "archive": evaluation.sealed.archive,
        "level": evaluation.verification.level,
        "complete": not evaluation.estimates.unfinished_packs,
        "items": evaluation.estimates.items,
        "packs": evaluation.estimates.packs,
        "estimates": len(evaluation.estimates.estimates),
        "grades": scorecard.rows() if scorecard else None,
        "gate": gate,
        "caveats": evaluation.caveats,
    }
    return Outcome(result, _lines(evaluation), evaluation.problems, gate.result if gate else None)


def _figures(evaluation: Evaluation) -> Iterator[str]:
    """Many cells would bury the grades, and the report has them."""
    estimates = evaluation.estimates
    overall = [each for each in estimates.estimates if not each.stratum]
    cells = len(estimates.estimates) - len(overall)
    if evaluation.scorecard is None or cells <= _CELLS_SHOWN:
        yield from lines(estimates_digest(estimates))
    else:
        yield from lines(estimates_digest(replace(estimates, estimates=tuple(overall))))
        yield from ("", f"Not shown: {cells:,} figures by stratum. See the report, or estimates.json.")


def _lines(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.scorecard:
        yield from lines(scorecard_digest(evaluation.scorecard))
    else:
        yield "Not graded: there is no score card."
    yield from (*caveat_lines(evaluation.caveats), "")
    if evaluation.run:
        yield from (*run_lines(evaluation.run), "")
    yield from (*_figures(evaluation), "", *seal_lines(evaluation.sealed))
    yield evaluation.verification.conclusion
    if evaluation.report_signature:
        yield "Whoever has your public key reaches authentic, with `touchstone verify --signers`."
        yield f"Signature of the report: {evaluation.report_signature}"
    yield Heading(f"Report: {evaluation.report}")
