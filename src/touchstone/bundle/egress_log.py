"""<run_id>.egress.log: one line for each connection, as `time host port decision`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from touchstone.contracts import limits
from touchstone.files.reader import numbered_lines


def egress_log_bytes(connections: Iterable[tuple[str, str, int, str]]) -> bytes:
    # The pack chooses the host names, so they are quoted to stay in their own column and line.
    lines = (
        f"{utc} {quote(host, safe=':[]', errors='replace') or '-'} {port} {decision}\n"
        for utc, host, port, decision in connections
    )
    return "".join(lines).encode()


def denials(path: Path) -> dict[str, int]:
    """Refused connections by host:port. None, where no proxy ran and there is no log."""
    if not path.is_file():
        return {}
    lines = (line for _, line in numbered_lines(path, limits.ROW_BYTES) if line.endswith(b" denied\n"))
    refused = (line.decode("ascii", "replace").split()[1:3] for line in lines)
    return dict(sorted(Counter(map(":".join, refused)).items()))
