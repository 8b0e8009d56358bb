from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import click

from touchstone.cli.frame import (
    DIRECTORY,
    EXISTING,
    EXISTING_DIRECTORY,
    EXISTING_FILE,
    Outcome,
    framed,
    shared,
)
from touchstone.contracts import names
from touchstone.errors import warning
from touchstone.present.plain import caveat_lines, lines

grading_options = shared(
    click.option(
        "-s", "--score-card", type=EXISTING_FILE, help="The card. Default: the one frozen with the plan."
    ),
    click.option(
        "-a", "--audit", type=EXISTING_FILE, help="An assessor's responses to the card's questions."
    ),
    click.option("-p", "--prior", type=EXISTING, help="An earlier run or bundle to measure change from."),
    click.option(
        "--require",
        metavar="LEVEL",
        help="Exit 3 if an indicator is below LEVEL, and 4 if that is not settled.",
    ),
)


@click.command("grade")
@click.argument("run", metavar="DIR", type=EXISTING_DIRECTORY)
@grading_options
@click.option("-o", "--out", type=DIRECTORY, help="Where to write scorecard.json. Default: DIR.")
@framed
def command(run: Path, audit: Path | None, out: Path | None, **options: Any) -> Outcome:
    """Hold the estimates of the run in DIR against a score card."""
    from touchstone.api.grade import grade
    from touchstone.present.sections.verdicts import scorecard_digest
    from touchstone.workflows.grade import estimates_path

    scorecard = grade(run, audit=audit, out=out, **options)
    destination = out or run
    verdicts = Counter(each.verdict for each in scorecard.indicators)
    findings = [
        warning("indeterminate", f"The evidence does not settle the grade of {each.id}.", subject=each.id)
        for each in scorecard.indicators
        if each.verdict == "indeterminate"
    ]
    problems = []
    if audit is None and (destination / names.AUDIT).exists():
        cause = f"{destination / names.AUDIT} was not used for this grade."
        problems.append(warning("audit_unused", cause, "Give it with --audit, or remove it."))
    result = {
        "path": destination / names.SCORECARD,
        "estimates": estimates_path(run, destination),
        "indicators": len(scorecard.indicators),
        "access_tier": scorecard.access_tier,
        "verdicts": verdicts,
        "grades": scorecard.rows(),
        "score_card_frozen": scorecard.score_card_frozen,
        "gate": scorecard.gate,
        "caveats": scorecard.caveats,
    }
    shown = chain(
        lines(scorecard_digest(scorecard)), ("", f"Wrote {result['path']}"), caveat_lines(scorecard.caveats)
    )
    return Outcome(result, shown, problems, scorecard.gate.result if scorecard.gate else None, findings)
