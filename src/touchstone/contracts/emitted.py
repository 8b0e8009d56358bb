"""emitted.json: how the harness read the log that a pack left in place of rows."""

from touchstone.contracts.base import Model, Positive
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.manifest import MetricDeclaration

# The findings that say why a log is not complete.
BROKE_OFF = ("source_stopped", "samples_absent")


class Emitted(Model, frozen=True, kw_only=True):
    reading: Positive  # the revision of the importers that made the rows
    producer: str
    log: tuple[str, ...]  # its files, from the attempt's directory; none where an input is confidential
    complete: bool
    uneven_repeats: bool
    metrics: dict[str, MetricDeclaration]
    findings: tuple[Caveat, ...]
