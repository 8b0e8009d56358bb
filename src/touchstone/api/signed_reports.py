"""`verify_report`."""

from pathlib import Path

from touchstone.contracts.arguments import Location
from touchstone.workflows.signed_reports import report_signer


def verify_report(report: Location, *, signers: Location, identity: str | None = None) -> str:
    """Who, among `signers`, signed this very file. Raises TouchstoneError if none of them did."""
    return report_signer(Path(report), Path(signers), identity)
