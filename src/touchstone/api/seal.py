"""`seal`."""

from pathlib import Path

from touchstone.contracts.arguments import Location, Names
from touchstone.contracts.seal import Sealed
from touchstone.workflows.seal import SealOptions, seal_or_copy


def seal(
    directory: Location,
    *,
    allow_incomplete: bool = False,
    sign: Location | None = None,
    timestamp: str | None = None,
    archive: bool = False,
    register: str | None = None,
    out: Location | None = None,
    withhold: Names = (),
) -> Sealed:
    """Seal a run, after which nothing writes into it. If any step fails, nothing is written.

    `sign` is an SSH key and `timestamp` the URL of an RFC 3161 authority. With either, or `archive`,
    the bundle may be sealed already. With `out`, a copy of the run's own files is sealed there instead.
    A bundle that is derived, or sealed already, is announced only if `register` gives its plan's register.

    With `withhold`, which is "traces", "inputs" or both, a sealed directory or archive is copied to `out`
    without those files. The copy has the same hash and signature, and is an archive if `out` ends in .zip.
    """
    options = SealOptions(allow_incomplete, sign, timestamp, archive, register)
    return seal_or_copy(Path(directory), options, out, withhold)
