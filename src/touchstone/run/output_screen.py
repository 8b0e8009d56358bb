"""Taking from a pack's output, which is not trusted, what may enter the run directory."""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

from touchstone.backends.interface import Connection
from touchstone.bundle.egress_log import egress_log_bytes
from touchstone.contracts import limits, names
from touchstone.files.atomic import PARTIAL_SUFFIX
from touchstone.run.secret_search import Search
from touchstone.run.secrets import PLACEHOLDER_HINT, Secrets
from touchstone.text import listing

# Control characters, a backslash and bytes that are not UTF-8 survive neither a manifest nor an archive.
_UNPORTABLE = re.compile("[\x00-\x1f\x7f\\\\\udc80-\udcff]")
_MODE = 0o644
_EGRESS_LOG_SUFFIX = names.egress_log("")


@dataclass
class Screened:
    left_out: list[str] = field(default_factory=list)
    leaks: dict[str, list[str]] = field(default_factory=dict)  # by secret, where it was found
    too_large: bool = False

    @property
    def refusal(self) -> str | None:
        """Why the unit fails, whatever its rows say."""
        if self.leaks:
            found = "; ".join(f"{name} in {listing(places, 3)}" for name, places in self.leaks.items())
            return (
                f"The output held a secret's value, and that part was destroyed: {found}. {PLACEHOLDER_HINT}"
            )
        if self.too_large:
            return (
                f"The output is over the limit of {limits.UNIT_OUTPUT_BYTES // limits.GIB} GiB, "
                f"{limits.ARCHIVE_BYTES // limits.GIB} GiB unpacked or {limits.UNIT_OUTPUT_FILES:,} files. "
                "What lay past the limit was not kept."
            )
        if essential := {names.ITEMS, names.RESULT}.intersection(self.left_out):
            return f"{min(essential)} is a link or a special file. Only regular files are read."
        return None


def screen(output: Path, kept: Path, secrets: Secrets) -> Screened:
    """Move the regular files that hold no secret from `output` to `kept`. The pack must have stopped."""
    screened, search = Screened(), Search(secrets)
    kept.mkdir(exist_ok=True)
    make_folder = cache(lambda name: (kept / name).mkdir(parents=True, exist_ok=True))
    size = 0
    for number, (path, status) in enumerate(_entries(output), 1):
        portable, source = _portable(path), f"{output}/{path}"
        regular = stat.S_ISREG(status.st_mode) and _fits(portable)
        if secret := secrets.found_in(os.fsencode(path)):
            screened.leaks.setdefault(secret, []).append("a file's name")
        elif not regular or (
            portable != path and any(os.path.lexists(root / portable) for root in (output, kept))
        ):
            screened.left_out.append(path)
        elif number > limits.UNIT_OUTPUT_FILES or size + status.st_size > limits.UNIT_OUTPUT_BYTES:
            screened.too_large = True
        else:
            size += status.st_size
            if stat.S_IMODE(status.st_mode) != _MODE:
                Path(source).chmod(_MODE)
            if secret := search.secret_in(source):
                screened.leaks.setdefault(secret, []).append(path)
            elif search.exhausted:
                screened.too_large = True
            else:
                make_folder(portable.rpartition("/")[0])
                # Whoever holds a hard link's other name could change it later.
                (shutil.copyfile if status.st_nlink > 1 else os.rename)(source, f"{kept}/{portable}")
    return screened


def write_egress_log(
    path: Path, connections: Sequence[Connection], secrets: Secrets, screened: Screened
) -> None:
    """A pack can spell a secret into the name of a host that it asks for."""
    hosts = {connection.host for connection in connections}
    telling = {host: name for host in hosts if (name := secrets.found_in(os.fsencode(host)))}
    for name in sorted(set(telling.values())):
        screened.leaks.setdefault(name, []).append("a host name")
    shown = (c._replace(host="(withheld)") if c.host in telling else c for c in connections)
    path.write_bytes(egress_log_bytes(shown))


def _entries(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Everything but the directories that are entered. A pack's own egress log is passed over."""
    pending = [""] if root.is_dir() and not root.is_symlink() else []
    while pending:
        prefix = pending.pop()
        (root / prefix).chmod(0o700)
        for entry in sorted(os.scandir(root / prefix), key=lambda entry: entry.name):
            path = prefix + entry.name
            if not prefix and entry.name.lower().endswith(_EGRESS_LOG_SUFFIX):
                continue
            if entry.is_dir(follow_symlinks=False) and _fits(path):
                pending.append(f"{path}/")
            else:
                yield path, entry.stat(follow_symlinks=False)


def _portable(path: str) -> str:
    escaped = _UNPORTABLE.sub(lambda found: quote(os.fsencode(found[0])), path)
    # Sealing would take such a file for one that a kill had cut short.
    return escaped.replace(PARTIAL_SUFFIX, PARTIAL_SUFFIX.replace(".", "%2E"))


def _fits(path: str) -> bool:
    encoded = os.fsencode(path)
    parts = encoded.split(b"/")
    return (
        len(encoded) <= limits.OUTPUT_PATH_BYTES
        and len(parts) <= limits.NESTING
        and max(map(len, parts)) <= limits.OUTPUT_NAME_BYTES
    )
