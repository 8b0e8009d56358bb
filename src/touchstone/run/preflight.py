"""Everything that is checked before a unit starts or a file is written into the run."""

import os
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path

from touchstone import __version__
from touchstone.backends.interface import BackendFacts
from touchstone.bundle.credentials import credentials_in
from touchstone.bundle.environment import weakest
from touchstone.bundle.record import FIRST_OWN_LOCK_FORMAT, RunRecord
from touchstone.contracts.ledger import RunStarted
from touchstone.contracts.lock import Lock
from touchstone.errors import Problem
from touchstone.files.digest import directory_sha256, walk
from touchstone.files.json_documents import canonical_json
from touchstone.run.pins import PackCopies
from touchstone.run.secret_search import Search
from touchstone.run.secrets import PLACEHOLDER_HINT, Secrets
from touchstone.verify.ledger_entries import sequence_problems


def opening_entry(
    record: RunRecord,
    lock: Lock,
    facts: Mapping[str, BackendFacts],
    label: str,
    budgets: dict[str, dict[str, float]],
) -> RunStarted:
    """A session with nothing left to run has no backend, and repeats what the one before it said."""
    earlier = last_start(record)
    each = facts.values()
    return RunStarted(
        plan_hash=str(record.plan_hash),
        plan_name=lock.plan_name,
        access_tier=lock.access_tier,
        backend=earlier.backend if earlier and not facts else "+".join(sorted(facts)),
        isolation=earlier.isolation if earlier and not facts else weakest(f.isolation for f in each),
        units=len(lock.units()),
        run_label=label,
        touchstone_version=__version__,
        python=platform.python_version(),
        platform=f"{platform.system()}-{platform.release()}-{platform.machine()}",
        engines={name: found.version for name, found in facts.items()},
        user=", ".join(sorted({found.user for found in each})) or None,
        proxy_digests=tuple(digest for found in each for digest in found.proxy_digests),
        interpreters={pack: program for found in each for pack, program in found.interpreters.items()},
        unenforced_limits=tuple(sorted({limit for found in each for limit in found.unenforced_limits})),
        ledger_format=record.ledger_format,
        budgets=budgets,
    )


def last_start(record: RunRecord) -> RunStarted | None:
    return next((event for event in reversed(record.ledger) if isinstance(event, RunStarted)), None)


def secrets_in_evidence(lock: Lock, copies: Mapping[str, PackCopies], secrets: Secrets) -> Iterator[Problem]:
    """The lock and the inputs go into the bundle as they are."""
    if lock.lock_format < FIRST_OWN_LOCK_FORMAT:
        yield from credentials_in(lock)
    if not secrets.values:
        return
    if name := secrets.found_in(canonical_json(lock)):
        remedy = f"Take it out of the plan and freeze again. {PLACEHOLDER_HINT}"
        yield Problem("secret_in_plan", f"The value of {name} is written in the lock.", remedy, subject=name)
    published = {
        copy: pack.inputs[input_name].path
        for pack in lock.packs
        for input_name, copy in (copies[pack.id].inputs.items() if pack.id in copies else ())
        if not pack.inputs[input_name].confidential and copy.exists()
    }
    for copy, path in published.items():
        search = Search(secrets)
        files = [f"/{name}" for name in walk(copy).regular] if copy.is_dir() else [""]
        found = (secrets.found_in(os.fsencode(file)) or search.secret_in(f"{copy}{file}") for file in files)
        if name := next(filter(None, found), None):
            remedy = f"Take it out, or mark the input confidential, and freeze again. {PLACEHOLDER_HINT}"
            message = f"This input holds the value of {name}, and would be copied into the bundle."
            yield Problem("secret_in_input", message, remedy, path=path, subject=name)
        elif search.exhausted:
            message = "This input is too large, once unpacked, to be searched for secrets."
            yield Problem("too_large", message, "Mark it confidential, and freeze again.", path=path)


def damage_so_far(record: RunRecord, lock: Lock, out: Path) -> list[Problem]:
    """A run that could never verify is not worth paying to complete."""
    remedy = "Restore it, or run the plan again into a new directory."
    return list(sequence_problems(record, lock, closed=False)) or [
        Problem("unit_output_changed", "This has changed since its unit ran.", remedy, path=str(directory))
        for end in (record.attempts if record.ledger_format > 1 else record.finished.values())
        if directory_sha256(directory := out / record.attempt_directory(end)) != end.output_sha256
    ]
