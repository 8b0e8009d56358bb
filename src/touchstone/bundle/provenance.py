"""What weakens a run, whatever is later computed from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from touchstone.bundle.record import RunRecord
from touchstone.contracts.caveats import Caveat
from touchstone.contracts.ledger import UnitEnded, UnitFailed, UnitFinished
from touchstone.contracts.lock import Lock, LockedPack, Unit
from touchstone.text import count, listing

# A finding is a caveat's code, and the rest of a sentence that starts with the pack's name.
_Findings = Iterator[tuple[str, str]]


class _History(NamedTuple):
    attempts: list[UnitEnded]
    finished: list[tuple[Unit, UnitFinished]]
    unfinished: list[str]


def caveats(record: RunRecord) -> list[Caveat]:
    found = list(_origin(record))
    if record.lock and not record.lock.imports:
        histories = _histories(record, record.lock)
        for pack in record.lock.packs:
            history = histories[pack.id]
            findings = (
                *_completeness(history, pack),
                *_containment(history),
                *_evidence(history, pack, record),
                *_declarations(pack, record.lock),
            )
            found += [Caveat(code, f"Pack {pack.id} {text}", pack.id) for code, text in findings]
            found += dict.fromkeys(each for log in record.emitted.get(pack.id, ()) for each in log.findings)
    return found


def _origin(record: RunRecord) -> Iterator[Caveat]:
    if imported := record.imported:
        producers = ", ".join(dict.fromkeys(source.producer for source in imported.sources))
        yield Caveat(
            "imported",
            f"The rows were imported from {producers}. Touchstone did not run or contain this evaluation, "
            + (
                "so only a timestamp or an earlier copy of the plan's hash can show that the plan came first."
                if record.lock
                else "and no plan was frozen before it."
            ),
        )
        for pack in imported.packs:
            if not pack.complete:
                yield Caveat(
                    "incomplete", f"Pack {pack.id} is incomplete: its source stopped early.", pack.id
                )
        yield from imported.findings
    elif not record.ledger:
        yield Caveat("unknown_origin", "There is no record of the run that produced these rows.")
    elif not record.chained:
        yield Caveat(
            "foreign_run",
            "This run was made by touchstone-dqi, whose ledger has no hash chain "
            "and whose merged rows include those of failed units.",
        )
    if record.ledger and not record.closed:
        yield Caveat("run_not_closed", "The run is still going, or was killed before it merged its rows.")
    if record.environment and record.environment.unenforced_limits:
        limits = ", ".join(record.environment.unenforced_limits)
        yield Caveat("limits_unenforced", f"The machine could not enforce these limits on packs: {limits}.")


def _histories(record: RunRecord, lock: Lock) -> dict[str, _History]:
    histories = {pack.id: _History([], [], []) for pack in lock.packs}
    units = {unit.run_id: unit for unit in lock.units()}
    for attempt in record.attempts:
        if unit := units.get(attempt.run_id):
            histories[unit.pack.id].attempts.append(attempt)
    for run_id, unit in units.items():
        if run_id in record.finished:
            histories[unit.pack.id].finished.append((unit, record.finished[run_id]))
        else:
            histories[unit.pack.id].unfinished.append(run_id)
    return histories


def _completeness(history: _History, pack: LockedPack) -> _Findings:
    if left := history.unfinished:
        share = f"{len(left):,} of {count(len(pack.seeds) * pack.shards, 'unit')}"
        yield "incomplete", f"is incomplete: {share} did not finish ({listing(left, 5)})."
    failures = Counter(attempt.run_id for attempt in history.attempts if isinstance(attempt, UnitFailed))
    if retried := [unit.run_id for unit, _ in history.finished if unit.run_id in failures]:
        earlier = count(sum(failures[run_id] for run_id in retried), "earlier attempt")
        yield (
            "units_retried",
            f"needed more than one attempt for {listing(retried, 5)}. The figures leave out "
            f"{earlier} that failed or stopped; the ledger and runs/ keep every one.",
        )


def _containment(history: _History) -> _Findings:
    if any(attempt.isolation == "none" for attempt in history.attempts):
        yield "uncontained", "ran uncontained, with the operator's own files and network in reach."
    if any(attempt.egress_enforced is False for attempt in history.attempts):
        yield "egress_unenforced", "ran with its allowlist unenforced, so it could reach any host unlogged."
    if any(attempt.isolation == "pod" for attempt in history.attempts):
        yield (
            "node_reachable",
            "ran in a pod. NetworkPolicies often leave a pod's own node in reach, and that was not probed.",
        )
    denied: Counter[str] = Counter()
    for attempt in history.attempts:
        denied.update(attempt.denied)
    if denied:
        yield (
            "egress_denied",
            f"was denied {count(denied.total(), 'connection')}: {listing(sorted(denied), 5)}.",
        )


def _evidence(history: _History, pack: LockedPack, record: RunRecord) -> _Findings:
    if dangling := sum(end.harvest.dangling_traces for _, end in history.finished):
        yield (
            "dangling_traces",
            f"has {count(dangling, 'trace_ref')} for which there is no file in its output.",
        )
    if left_out := sum(end.left_out for _, end in history.finished):
        yield (
            "output_left_out",
            f"wrote {count(left_out, 'link or special file', 'links or special files')}, left out of the run.",
        )
    observed: defaultdict[int, list[str | None]] = defaultdict(list)
    for unit, end in history.finished:
        observed[unit.replicate].append(end.harvest.observations_sha256)
    whole = [tuple(hashes) for hashes in observed.values() if len(hashes) == pack.shards and all(hashes)]
    if len(whole) > 1 and len(set(whole)) == 1:
        yield (
            "replicates_identical",
            f"gave identical results in all {len(whole):,} replicates (a cache, or a deterministic "
            "system), so the repeats add no evidence.",
        )
    if any(not each.log for each in record.emitted.get(pack.id, ())):
        yield "log_not_kept", "has confidential inputs, so the log that its rows were made from was not kept."
    if pack.directory and history.attempts:
        interpreter = record.environment.interpreters.get(pack.id) if record.environment else None
        name = f" ({interpreter.version or interpreter.program})" if interpreter else ""
        yield (
            "interpreter_unpinned",
            f"ran from a directory: its interpreter{name} and packages were not pinned.",
        )


def _declarations(pack: LockedPack, lock: Lock) -> _Findings:
    if pack.stand_in:
        yield "stand_in", "answers with a stand-in, so its figures describe no real system."
    if not pack.emits_items:
        yield "summary_only", "reports only a summary, which has no interval and cannot be recomputed."
    if pack.narrowed:
        scope = "; ".join(f"{key} is {listing(pack.strata.get(key) or ())}" for key in pack.narrowed)
        yield "scope_narrowed", f"covers only part of what it declares: {scope}."
    if in_argv := lock.argv_secrets(pack):
        yield "secret_in_argv", f"took {listing(in_argv)} in its arguments, which other processes can read."
    has_secrets = in_argv or lock.secrets(pack)
    if has_secrets and (plain := [f"{to.host}:{to.port}" for to in pack.destinations if not to.tls]):
        yield "cleartext", f"held secrets and could reach {listing(plain)} over plain http://."
