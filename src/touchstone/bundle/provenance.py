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
                *_completeness(history, pack, record),
                *_containment(history),
                *_evidence(history, pack, record),
                *_declarations(pack, record.lock),
            )
            found += [Caveat(code, f"Pack {pack.id} {text}", pack.id) for code, text in findings]
            found += dict.fromkeys(each for log in record.emitted.get(pack.id, ()) for each in log.findings)
    return found


def _origin(record: RunRecord) -> Iterator[Caveat]:
    if record.parent:
        yield Caveat(
            "derived",
            f"This bundle was derived from the sealed bundle {record.parent.sha256}. "
            "Its rows are the same, and its analysis was chosen after that one's results were known.",
        )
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
    jobs = lock.jobs()
    for attempt in record.attempts:
        if unit := jobs.get(attempt.run_id):
            histories[unit.pack.id].attempts.append(attempt)
    for run_id, unit in jobs.items():
        if run_id in record.finished:
            histories[unit.pack.id].finished.append((unit, record.finished[run_id]))
    for unit in record.unfinished:
        histories[unit.pack.id].unfinished.append(unit.run_id)
    return histories


def _completeness(history: _History, pack: LockedPack, record: RunRecord) -> _Findings:
    if left := history.unfinished:
        closing = record.ledger[-1] if record.ledger else None
        share = f"{len(left):,} of {count(pack.unit_count, 'unit')} did not finish ({listing(left, 5)})"
        cause = "it stopped at its budget" if pack.id in getattr(closing, "over_budget", ()) else share
        if pack.id in record.bounded_packs:
            yield (
                "incomplete_bounded",
                f"is incomplete: {cause}. Its figures allow for any answer to the rest.",
            )
        else:
            yield "incomplete", f"is incomplete: {share}."
    failures = Counter(attempt.run_id for attempt in history.attempts if isinstance(attempt, UnitFailed))
    if retried := [unit.run_id for unit, _ in history.finished if unit.run_id in failures]:
        earlier = count(sum(failures[run_id] for run_id in retried), "earlier attempt")
        rule = (
            f"Each item's first valid answer stands, including those of {earlier}"
            if record.ledger_format > 1 and pack.emits_items
            else f"The figures leave out {earlier}"
        )
        yield (
            "units_retried",
            f"needed more than one attempt for {listing(retried, 5)}. {rule} "
            "that failed or stopped; the ledger and runs/ keep every one.",
        )
    if replaced := _errors_replaced(history.attempts):
        yield (
            "errors_retried",
            f"was asked again after {count(replaced, 'error')}. The figures use the later rows; runs/ keeps both.",
        )
    enforced = (end for end in history.attempts if end.egress_enforced)
    lost = [end for end in enforced if end.termination == "lost" or end.egress_log_cut]
    if pack.destinations and any(end.answers and end.answers.rows_by_attempt[-1] for end in lost):
        yield (
            "egress_log_lost",
            "has rows from an attempt that ended before its whole egress log was written.",
        )
    if void := sum(end.answers.void for end in history.attempts if end.answers):
        yield (
            "rows_void",
            f"wrote {count(void, 'line')} that did not count: not valid rows, or of items not asked.",
        )
    if pack.looks > 1 and record.stopped and record.look < pack.looks:
        asked = sum(end.harvest.rows + _absent(end) for _, end in history.finished) // len(pack.seeds)
        listed = record.listed[pack.id]
        yield (
            "stopped_at_look",
            f"stopped early, at look {record.look} of {pack.looks}, when the score card was settled. It was asked "
            f"{asked:,} of {count(listed, 'item')}, which saved {max(1 - asked / listed, 0):.0%}. "
            "The intervals allow for the looks. The points do not, and may flatter a little.",
        )


def _errors_replaced(attempts: list[UnitEnded]) -> int:
    """A row that once stood, and no longer does, was an error."""
    counts = [(end.run_id, end.answers.rows_by_attempt) for end in attempts if end.answers]
    return sum(rows[-1] for _, rows in counts) - sum(map(sum, dict(counts).values()))


def _absent(end: UnitEnded) -> int:
    return (end.answers.unanswered or 0) - end.answers.errors if end.answers else 0


def _containment(history: _History) -> _Findings:
    if any(attempt.isolation == "none" for attempt in history.attempts):
        yield "uncontained", "ran uncontained, with the operator's own files and network in reach."
    if any(attempt.egress_enforced is False for attempt in history.attempts):
        yield "egress_unenforced", "ran with its allowlist unenforced, so it could reach any host unlogged."
    if any(attempt.tls_names_checked is False for attempt in history.attempts):
        yield (
            "tls_names_unchecked",
            "had a proxy that cannot read TLS server names, so other sites at a declared address were in reach.",
        )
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
    each = pack.shards * (record.look if pack.looks > 1 else 1)
    whole = [tuple(hashes) for hashes in observed.values() if len(hashes) == each and all(hashes)]
    if len(whole) > 1 and len(set(whole)) == 1:
        yield (
            "replicates_identical",
            f"gave identical results in all {len(whole):,} replicates (a cache, or a deterministic "
            "system), so the repeats add no evidence.",
        )
    prices = record.lock.prices(pack) if record.lock and pack.id in record.costs_reported else {}
    # A system may serve several packs, each with costs of its own.
    if unused := [
        cost for cost in prices if not any(cost in each for each in record.costs_reported.values())
    ]:
        yield (
            "price_unused",
            f"has a price for {listing(unused)}, which no row reports. Its cost in money may be too low.",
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
    for name, pin in pack.inputs.items():
        if pin.parent:
            yield (
                "parent_run",
                f"took its {name} from an earlier run, with the bundle hash {pin.parent}. "
                "This plan was written when that run's results were known.",
            )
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
    if has_secrets and (plain := [f"{to.host}:{to.port}" for to in pack.destinations if to.in_clear]):
        yield "cleartext", f"held secrets and could reach {listing(plain)} over plain http://."
