"""What `bundle` and `verify` print."""

from collections.abc import Iterator

from touchstone.cli.terminal import Heading, caveat_lines, table
from touchstone.contracts.register import RunStanding
from touchstone.contracts.seal import Sealed
from touchstone.contracts.verification import Verification
from touchstone.text import count

_RESULTS = {"passed": "yes", "failed": "NO", "not_checked": "not shown"}


def seal_lines(sealed: Sealed) -> Iterator[str]:
    """Without the caveats."""
    done = "Already sealed:" if sealed.already_sealed else "Sealed"
    done = f"A copy without {' and '.join(sealed.withheld)}:" if sealed.withheld else done
    yield f"{done} {count(sealed.files, 'file')} in {sealed.path}"
    yield f"Bundle hash: {sealed.sha256}"
    written = {"Signature": sealed.signature, "Timestamp": sealed.timestamp, "Archive": sealed.archive}
    yield from (f"{label}: {path}" for label, path in written.items() if path not in (None, sealed.path))


def verification_lines(verification: Verification) -> Iterator[str]:
    """The last line names the level reached."""
    rows = ((check.name, _RESULTS[check.result], check.detail) for check in verification.checks)
    yield from table(("Check", "Result", "Detail"), rows)
    if verification.ok:
        yield from ("", f"Bundle hash: {verification.sha256}")
        if verification.plan_sha256:
            yield f"Plan hash: {verification.plan_sha256}"
    times = verification.timestamps
    if "lock" in times:
        yield f"The plan existed by {times['lock']}. That does not show that it had not been run before."
    if "bundle" in times:
        yield f"The bundle existed by {times['bundle']}."
        if "lock" not in times and verification.kind == "run":
            yield "The plan has no timestamp of its own."
    for standing in verification.standings:
        yield from _announced_runs(standing)
    yield from caveat_lines(verification.caveats)
    yield from ("", Heading(verification.conclusion))


def _announced_runs(standing: RunStanding) -> Iterator[str]:
    if standing.runs:
        yield from ("", Heading(f"Announced in the register, beside this {standing.subject}"))
    for run in standing.runs:
        label = f"Run {run.number:,}" if run.number else "Another plan"
        likeness = "this one" if run.this else f"same {', '.join(run.shares)}"
        signed = f", signed by {run.signer}" if run.signer else ""
        yield f"{label} ({likeness}): {run.plan_name!r}, plan {run.plan_sha256[:12]}, {run.utc}{signed}"
        yield from (f"  {bundle}" for bundle in [f"Bundle {each}" for each in run.bundles] or ["No bundle"])
