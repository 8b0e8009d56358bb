"""`verify`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, Locations
from touchstone.contracts.verification import Verification
from touchstone.verify.authenticity import Trust
from touchstone.workflows.verify import verify_bundle


def verify(
    bundle: Location,
    *,
    expect: str | None = None,
    signers: Location | None = None,
    identity: str | None = None,
    tsa_cert: Location | None = None,
    register: Location | None = None,
    inputs: Locations = (),
) -> Verification:
    """Check a sealed directory or an archive. One that fails is a result with `.ok` false.

    Nothing is contacted but `register`, a git repository. `.standings` then lists the runs announced there.
    """
    return verify_bundle(Path(bundle), Trust.of(expect, signers, identity, tsa_cert, register), inputs)
