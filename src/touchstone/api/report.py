"""`report`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, Locations
from touchstone.verify.authenticity import Trust
from touchstone.workflows.report import Reported, report_on


def report(
    bundle: Location,
    out: Location | None = None,
    *,
    sign: Location | None = None,
    examples: bool = False,
    expect: str | None = None,
    signers: Location | None = None,
    identity: str | None = None,
    tsa_cert: Location | None = None,
    inputs: Locations = (),
) -> Reported:
    """Verify a bundle, an archive or a comparison, and write its report beside it.

    The suffix of `out` chooses the format: .html, .pdf or .md. `sign` is an SSH key, and its signature
    of the file goes beside it. `examples` lists some failing items with their traces. The other
    keywords are those of `verify`.
    """
    return report_on(
        Path(bundle), out, sign, Trust.of(expect, signers, identity, tsa_cert), inputs, examples=examples
    )
