"""How a unit ends, in the same words on every backend."""

from typing import NamedTuple

from touchstone.backends.egress.log import EgressLog
from touchstone.backends.interface import UnitEnd
from touchstone.contracts import limits
from touchstone.contracts.environment import Isolation
from touchstone.contracts.ledger import Termination
from touchstone.contracts.lock import LockedPack


class Breach(NamedTuple):
    """An end that was not the pack's choice."""

    termination: Termination
    detail: str


INTERRUPTED = Breach("interrupted", "The run was stopped.")


def timed_out(pack: LockedPack) -> Breach:
    return Breach("timeout", f"It was still running after its timeout of {pack.timeout_seconds:g} s.")


def out_of_memory(megabytes: int) -> Breach:
    return Breach("out_of_memory", f"It used more than {megabytes:,} MB of memory.")


def too_much_output() -> Breach:
    most = f"{limits.UNIT_OUTPUT_BYTES:,} bytes or {limits.UNIT_OUTPUT_FILES:,} files"
    return Breach("output_limit", f"It wrote more than {most}.")


def unit_end(
    end: Breach | int,
    isolation: Isolation,
    *,
    enforced: bool,
    egress: EgressLog | None = None,
) -> UnitEnd:
    """From the pack's own exit code, or the reason why it has none."""
    cut = egress is not None and not egress.complete
    if cut and not isinstance(end, Breach):
        end = Breach("lost", "Its egress proxy did not shut down cleanly, so its log is not complete.")
    termination, detail = end if isinstance(end, Breach) else Breach("exited", "")
    return UnitEnd(
        termination=termination,
        exit_code=None if isinstance(end, Breach) else end,
        detail=detail,
        isolation=isolation,
        egress_enforced=enforced,
        connections=egress.connections if egress else None,
        egress_log_cut=cut,
        tls_names_checked=egress.names_checked if egress else None,
    )
