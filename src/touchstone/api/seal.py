"""`seal`."""

from pathlib import Path

from touchstone.contracts.arguments import Location
from touchstone.contracts.seal import Sealed
from touchstone.workflows.seal import SealOptions, seal_directory


def seal(
    directory: Location,
    *,
    allow_incomplete: bool = False,
    sign: Location | None = None,
    timestamp: str | None = None,
    archive: bool = False,
    out: Location | None = None,
) -> Sealed:
    """Seal a run, after which nothing writes into it. If any step fails, nothing is written.

    `sign` is an SSH key and `timestamp` the URL of an RFC 3161 authority. With either, or `archive`,
    the bundle may be sealed already. With `out`, a copy of the run's own files is sealed there instead.
    """
    return seal_directory(Path(directory), SealOptions(allow_incomplete, sign, timestamp, archive), out)
