from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from touchstone.cli.commands.verify import verifying_options
from touchstone.cli.frame import EXISTING, EXISTING_FILE, FILE, Outcome, framed, shared
from touchstone.cli.terminal import Heading, caveat_lines
from touchstone.errors import warning

_CHECKLIST = "nist-ai-800-2"
reporting_options = shared(
    click.option(
        "--cover", type=EXISTING_FILE, help="Your title, scope, opinion, sign-off and logo, for the report."
    ),
    click.option(
        "--suppress-below",
        type=click.IntRange(0),
        default=0,
        metavar="N",
        help="Print no figure of a group with fewer than N items in the report. Grades still count it.",
    ),
    click.option(
        "--examples",
        is_flag=True,
        help="Name some failing items, and quote traces and errors, in the report.",
    ),
)


def conformance_option(*short: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """In `evaluate`, -c is --calibrate."""
    words = "Add this checklist to the report. A language model's has it already."
    return click.option(*short, "--conformance", type=click.Choice([_CHECKLIST]), help=words)


@click.command("report")
@click.argument("bundle", type=EXISTING)
@click.option(
    "-o", "--out", type=FILE, help="A .html, .pdf or .md file outside the bundle. Default: BUNDLE.html."
)
@click.option(
    "--sign", type=EXISTING_FILE, metavar="KEY", help="Sign the report with this SSH key, into FILE.sig."
)
@reporting_options
@conformance_option("-c")
@verifying_options
@framed
def command(bundle: Path, out: Path | None, **options: Any) -> Outcome:
    """Verify a bundle, an archive or a comparison, and write its report."""
    from touchstone.api.report import report

    done = report(bundle, out, **options)
    unmet = [each for each in done.practices if each.status == "not met"]
    result = {
        "path": done.path,
        "signature": done.signature,
        "profile": _CHECKLIST,
        "met": sum(each.status == "met" for each in done.practices),
        "not_met": len(unmet),
        "verified": done.verification is not None,
        "level": done.verification.level if done.verification else None,
        "practices": {each.code: each.status for each in done.practices},
        "caveats": done.caveats,
    }
    findings = [
        warning("practice_not_met", f"Not met: {each.title}. {each.evidence}", subject=each.code)
        for each in unmet
        if done.checklist
    ]
    lines = [f"Wrote {path}" for path in (done.path, done.signature) if path]
    if findings:
        lines.append(f"Its checklist has {len(unmet)} of {len(done.practices)} practices as not met.")
    lines += [*caveat_lines(done.caveats), "", Heading(done.conclusion)]
    return Outcome(result, lines, done.warnings, findings=findings)
