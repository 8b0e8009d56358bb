"""environment.json, all of which follows from the lock and the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from touchstone.bundle.record import RunRecord
from touchstone.contracts.environment import Environment, Isolation, PackCost, RunCost
from touchstone.contracts.ledger import Event, RunFinished, RunStarted, UnitEnded
from touchstone.contracts.lock import Lock, Unit
from touchstone.contracts.money import with_money

_STRONGEST_FIRST: tuple[str, ...] = get_args(Isolation)


def derive_environment(lock: Lock, ledger: Sequence[Event]) -> Environment:
    """Over every session and attempt, so that a resumption cannot hide a downgrade."""
    starts = [event for event in ledger if isinstance(event, RunStarted)]
    attempts = [event for event in ledger if isinstance(event, UnitEnded)]
    isolations = [end.isolation for end in attempts if end.isolation] or [s.isolation for s in starts]
    return Environment(
        touchstone_version=_joined(start.touchstone_version for start in starts),
        python=_joined(start.python for start in starts),
        platform=_joined(start.platform for start in starts),
        backend="+".join(sorted({name for start in starts for name in start.backend.split("+")})),
        isolation=weakest(isolations),
        plan_hash=starts[0].plan_hash,
        image_digests=tuple(sorted({pack.image for pack in lock.packs if pack.image})),
        proxy_digests=tuple(sorted({digest for start in starts for digest in start.proxy_digests})),
        egress_enforced=egress_enforced(attempts),
        cost=_cost(lock, ledger),
        engines={name: version for start in starts for name, version in start.engines.items()},
        user=_joined(start.user or "" for start in starts) or None,
        interpreters={pack: found for start in starts for pack, found in start.interpreters.items()},
        unenforced_limits=tuple(sorted({limit for start in starts for limit in start.unenforced_limits})),
    )


def weakest(isolations: Iterable[str]) -> str:
    known = (isolation if isolation in _STRONGEST_FIRST else "none" for isolation in isolations)
    return max(known, key=_STRONGEST_FIRST.index)


def egress_enforced(ledger: Iterable[Event]) -> bool | None:
    """None until some attempt has said."""
    said = {event.egress_enforced for event in ledger if isinstance(event, UnitEnded)} - {None}
    return all(said) if said else None


def _joined(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values)))


def _cost(lock: Lock, ledger: Sequence[Event]) -> RunCost:
    record = RunRecord(lock=lock, ledger=tuple(ledger))
    jobs: dict[str, list[Unit]] = {pack.id: [] for pack in lock.packs}
    for job in lock.jobs().values():
        jobs[job.pack.id].append(job)
    seconds: defaultdict[str | None, float] = defaultdict(float)
    pack_of = {job.run_id: pack_id for pack_id, its_jobs in jobs.items() for job in its_jobs}
    for attempt in record.attempts:
        seconds[pack_of.get(attempt.run_id)] += attempt.wall_seconds
    merged = {unit.run_id for unit in record.merged}
    packs = []
    for pack in lock.packs:
        harvests = [record.ends[job.run_id][-1].harvest for job in jobs[pack.id] if job.run_id in merged]
        totals = with_money(spent(record, jobs[pack.id]), lock.prices(pack))
        cost = PackCost(
            pack_id=pack.id,
            units=sum(job.run_id in record.finished for job in jobs[pack.id]),
            wall_seconds=round(seconds[pack.id], 3),
            items=sum(harvest.rows for harvest in harvests),
            items_costed=sum(harvest.rows_costed for harvest in harvests),
            totals={name: total for name, total in sorted(totals.items()) if abs(total) < float("inf")},
        )
        packs.append(cost)
    sessions = [event.wall_seconds for event in ledger if isinstance(event, RunFinished)]
    return RunCost(wall_seconds=round(sum(sessions, 0.0), 3), packs=tuple(packs))


def spent(record: RunRecord, units: Iterable[Unit]) -> dict[str, float]:
    """By every attempt. A ledger of format 1 has the costs only of those that finished."""
    totals: defaultdict[str, float] = defaultdict(float)
    for end in (end for unit in units for end in record.ends.get(unit.run_id, ())):
        for name, amount in (end.answers.spent if end.answers else end.harvest.cost).items():
            totals[name] += amount
    return dict(totals)
