"""`report`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, Locations
from touchstone.present.options import ReportOptions
from touchstone.verify.authenticity import Trust
from touchstone.workflows.report import Reported, report_on


def report(
    bundle: Location,
    out: Location | None = None,
    *,
    sign: Location | None = None,
    examples: bool = False,
    cover: Location | None = None,
    suppress_below: int = 0,
    conformance: str | None = None,
    expect: str | None = None,
    signers: Location | None = None,
    identity: str | None = None,
    tsa_cert: Location | None = None,
    register: Location | None = None,
    inputs: Locations = (),
) -> Reported:
    """Verify a bundle, an archive or a comparison, and write its report beside it.

    The suffix of `out` chooses the format: .html, .pdf or .md. `sign` is an SSH key, and its signature
    of the file goes beside it. `examples` lists some failing items with their traces, `cover` is a file of the
    author's own words, and `suppress_below` keeps the figures of smaller groups out of print.
    `conformance="nist-ai-800-2"` adds that checklist to any run. The other keywords are those of `verify`.
    """
    options = ReportOptions.of(examples, cover, suppress_below, conformance)
    trust = Trust.of(expect, signers, identity, tsa_cert, register)
    return report_on(Path(bundle), out, sign, trust, inputs, options)
