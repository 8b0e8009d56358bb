"""What `bundle` and `verify` print."""

from collections.abc import Iterator

from touchstone.cli.terminal import Heading, caveat_lines, table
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
    yield from (f"{label}: {path}" for label, path in written.items() if path)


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
    yield from caveat_lines(verification.caveats)
    yield from ("", Heading(verification.conclusion))
