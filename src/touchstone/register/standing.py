"""What a register's history shows of one run: whether it is there, and which other runs are.

- A run is a start that was sealed, or that nothing resumed from where it stopped. So each copy of a directory is a run.
- Bundles with the same start and rows, such as a derived one, are of one run.
- A run is of this plan if it has its hash, or two of its name, a system and a pack.
- Whoever can push can write anything, so an entry that cannot be placed may be another run.
"""

import base64
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits
from touchstone.contracts.ledger import RunStarted
from touchstone.contracts.register import AnnouncedRun, RunStanding, SealEntry, StartEntry, StopEntry
from touchstone.errors import Problem
from touchstone.notary.signatures import signs
from touchstone.register.entries import SIGNED_AS, receipt_of, start_entry
from touchstone.register.repository import RegisterHistory
from touchstone.text import count, listing

_Entry = StartEntry | StopEntry | SealEntry
_DECODER = msgspec.json.Decoder(_Entry)
_ASK = "Ask the bundle's author, and whoever hosts the register."


class _Run(NamedTuple):
    entry: str
    start: StartEntry
    bundles: tuple[str, ...]
    files: tuple[bytes, ...]  # of its entries


@dataclass
class Register:
    address: str
    history: RegisterHistory

    def __post_init__(self) -> None:
        starts: dict[str, StartEntry] = {}
        seals: dict[str, dict[str | None, dict[bytes, str]]] = defaultdict(lambda: defaultdict(dict))
        stops: dict[str, set[str | None]] = defaultdict(set)
        self.unplaced = self.history.misfiled
        for name, content in self.history.files.items():
            entry = _decoded(content)
            if isinstance(entry, StartEntry):
                starts[name] = entry
            elif isinstance(entry, StopEntry) and entry.start in starts:
                stops[entry.start].add(entry.ledger)
            elif isinstance(entry, SealEntry) and entry.start in starts:
                seals[entry.start][entry.items_sha256][content] = entry.bundle_sha256
            else:
                self.unplaced += 1
        # A start of another plan continues nothing, whatever it says.
        resumed = {
            (start.resumes, start.plan_sha256)
            for start in starts.values()
            if stops[str(start.resumes)] <= {start.ledger}
        }
        self.runs = [
            _Run(name, start, tuple(dict.fromkeys(sealed.values())), (self.history.files[name], *sealed))
            for name, start in starts.items()
            if name in seals or (name, start.plan_sha256) not in resumed
            for sealed in (seals[name].values() if name in seals else [{}])
        ]

    def problems(self, record: RunRecord, bundle: str, subject: str) -> Iterator[Problem]:
        """Why the register does not bear this bundle out."""
        if altered := self.history.altered:
            message = f"The register's history shows entries deleted or changed: {listing(altered, 3)}."
            yield Problem("register_altered", message, _ASK)
        receipt, named = receipt_of(record), record.lock and record.lock.register
        own = [run for run in self.runs if receipt and run.entry == receipt.entry]
        if not (named and receipt):
            yield Problem("run_unannounced", f"The {subject} was not announced in any register.", _ASK)
        elif receipt.entry not in self.history.files:
            why = "It was removed." if named == self.address else f"Its plan names the register at {named}."
            yield Problem("run_unannounced", f"The {subject}'s entry is not in this register. {why}", _ASK)
        elif receipt.commit not in self.history.commits:
            message = f"The register's history was rewritten after the {subject} was announced."
            yield Problem("register_altered", message, _ASK)
        elif not any(bundle in run.bundles and _describes(run.start, record) for run in own):
            message = f"The {subject} was announced, but the register does not have its bundle, {bundle}."
            yield Problem("bundle_unannounced", message, _ASK)

    def standing(self, record: RunRecord, bundle: str, subject: str) -> RunStanding:
        runs = tuple(self._related(record, bundle)) if record.lock else ()
        total = sum(run.number is not None for run in runs)
        this = next((run for run in runs if run.this), None)
        where = f"the register at {self.address}, as read on {time.strftime('%Y-%m-%d', time.gmtime())}"
        if not (this and record.lock):
            return RunStanding(subject=subject, statement=f"The {subject} is not in {where}.", runs=runs)
        others, named = len(self.runs) - total, record.lock.register
        place = f"run {this.number:,} of {total:,}"
        resumptions = sum(isinstance(event, RunStarted) for event in record.ledger) - 1
        opening = "This" if subject == "run" else f"The {subject}"
        sentences = {
            f"{opening} is {place} in {where}.": True,
            f"It was resumed {count(resumptions, 'time')}.": resumptions > 0,
            f"It was sealed as {len(this.bundles):,} different bundles.": len(this.bundles) > 1,
            f"The register also has {count(others, 'run')} of other plans.": others,
            f"{count(self.unplaced, 'entry', 'entries')} could not be read, and may be of other runs.": self.unplaced,
            f"The plan names another address, {named}, which may hold more.": named != self.address,
            "Runs that were never announced, or came later, are not counted.": True,
        }
        statement = " ".join(sentence for sentence, applies in sentences.items() if applies)
        return RunStanding(
            subject=subject,
            statement=statement,
            place=place,
            alone=total == 1 and not self.unplaced,
            runs=runs,
        )

    def _related(self, record: RunRecord, bundle: str) -> Iterator[AnnouncedRun]:
        ours, receipt = start_entry(record), receipt_of(record)
        own = [run for run in self.runs if receipt and run.entry == receipt.entry and bundle in run.bundles]
        keys = {_claimed_key(file) for run in own for file in run.files} - {None}
        number, checks = 0, limits.REGISTER_SIGNATURES
        for run in self.runs:
            alike = {
                "name": run.start.plan_name.casefold() == ours.plan_name.casefold(),
                "system": not set(run.start.systems).isdisjoint(ours.systems),
                "pack": not set(run.start.packs).isdisjoint(ours.packs),
            }
            shares = ["plan"] if run.start.plan_sha256 == ours.plan_sha256 else [k for k in alike if alike[k]]
            counted = shares == ["plan"] or len(shares) > 1
            signed = {key: file for file in run.files if (key := _claimed_key(file))}
            shares += ["signer"] * (not keys.isdisjoint(signed))
            if not shares:
                continue
            number, checks = number + counted, checks - len(signed)
            yield AnnouncedRun(
                number=number if counted else None,
                this=run in own[:1],
                utc=run.start.utc,
                plan_name=run.start.plan_name,
                plan_sha256=run.start.plan_sha256,
                shares=tuple(shares),
                signer=next((key for key, file in signed.items() if checks >= 0 and _is_signed(file)), None),
                bundles=run.bundles,
            )


def _decoded(content: bytes) -> _Entry | None:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        entry: _Entry = _DECODER.decode(content.partition(b"\n")[0])
        return entry
    return None


def _describes(start: StartEntry, record: RunRecord) -> bool:
    own = start_entry(record)
    return all(
        getattr(start, key) == getattr(own, key) for key in ("plan_sha256", "plan_name", "systems", "packs")
    )


def _claimed_key(content: bytes) -> str | None:
    """As `ssh-keygen -l` prints it. The key follows a signature's magic, its version and the key's length."""
    with suppress(IndexError, ValueError):
        blob = base64.b64decode(content.partition(b"\n")[2].split(b"-----")[2])
        key = blob[14 : 14 + int.from_bytes(blob[10:14])]
        return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")
    return None


def _is_signed(content: bytes) -> bool:
    line, end, signature = content.partition(b"\n")
    return signs(signature, line + end, SIGNED_AS)
