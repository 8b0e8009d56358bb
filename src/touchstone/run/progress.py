"""How far a session has got: from the ledger, and from the rows that running packs have written so far."""

import os
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from touchstone.bundle.record import RunRecord
from touchstone.contracts import limits
from touchstone.contracts.ledger import UnitEnded
from touchstone.contracts.lock import Lock, Unit
from touchstone.contracts.money import with_money

_REPORT_SECONDS = 0.5
_FEWEST_FOR_A_FORECAST = 5


class PackPlan(NamedTuple):
    """What a pack will be asked. A call is one item in one replicate."""

    pack_id: str
    items: int
    calls: int
    answered: int  # calls, in earlier sessions
    looks: int
    budget: Mapping[str, float]


class Progress(NamedTuple):
    """The first four count units. Work of earlier sessions is included. No result is given away."""

    total: int
    finished: int
    failed: int = 0
    running: int = 0
    stopping: bool = False
    plan: tuple[PackPlan, ...] = ()  # empty until the packs have listed their items
    calls: int | None = None  # None unless every pack's items are known
    done: int = 0  # calls that have a row
    errors: int = 0  # among those
    spent: Mapping[str, float] = {}  # by the name of a cost
    seconds_left: float | None = None  # if every look is needed
    seconds_silent: float = 0.0  # since the last row, or since the work began
    look: int | None = None


class _Row(msgspec.Struct, gc=False):
    error: object = None
    cost: dict[str, object] | None = None


_ROW = msgspec.json.Decoder(_Row)


@dataclass
class _Follower:
    """A glance at a file that a pack is writing. Nothing in the evidence depends on it."""

    path: Path
    pack_id: str
    offset: int = 0
    rows: int = 0
    errors: int = 0
    cost: dict[str, float] = field(default_factory=dict)

    def catch_up(self) -> None:
        content = b""
        # The pack may have put a link or a pipe there.
        with suppress(OSError), open(self.path, "rb", opener=_without_following) as stream:
            if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                stream.seek(self.offset)
                content = stream.read(limits.ROW_BYTES + 1)
        content = content[: content.rfind(b"\n") + 1]
        self.offset += len(content)
        for line in filter(None, content.split(b"\n")):
            self.rows += 1
            try:
                row = _ROW.decode(line)
            except (ValueError, RecursionError):
                continue
            self.errors += bool(row.error)
            for name, amount in (row.cost or {}).items():
                if isinstance(amount, float) or (type(amount) is int and amount.bit_length() < 64):
                    self.cost[name] = self.cost.get(name, 0.0) + amount


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


class Meter:
    """Keeps the counts, and hands them to `listener`, one call at a time. Safe to share between threads."""

    def __init__(self, lock: Lock, before: RunRecord, listener: Callable[[Progress], object] | None) -> None:
        self._plan_lock, self._listener = lock, listener
        self._lock = threading.RLock()
        self._now = Progress(len(lock.units()), len(before.finished))
        self._finished, self._failed = set(before.finished), set[str]()
        self._followers: dict[str, _Follower] = {}
        self._standing: dict[str, tuple[int, int]] = {}  # by run id: rows, and the errors among them
        self._done = self._errors = 0
        self._spent = {pack.id: Counter[str]() for pack in lock.packs}
        self._prices = {pack.id: lock.prices(pack) for pack in lock.packs}
        self._total = Counter[str]()  # of all packs, with money
        self._began = self._last_row = self._reported = time.monotonic()
        self._new_rows = 0
        for unit in lock.units() if before.attempts else ():
            for end in before.ends.get(unit.run_id, ()):
                self._count(unit, end)
        self.update()

    def plan(self, record: RunRecord, budgets: Mapping[str, Mapping[str, float]]) -> None:
        lock, answered = self._plan_lock, Counter[str]()
        for unit in lock.units():
            rows, errors = self._standing.get(unit.run_id, (0, 0))
            answered[unit.pack.id] += rows - errors
        plans = tuple(
            PackPlan(
                pack.id,
                items,
                items * len(pack.seeds),
                answered[pack.id],
                pack.looks,
                budgets.get(pack.id, {}),
            )
            for pack in lock.packs
            if (items := record.listed.get(pack.id) or pack.items)
        )
        known = len(plans) == sum(pack.emits_items for pack in lock.packs)
        self._began = self._last_row = time.monotonic()
        self.update(plan=plans, calls=sum(plan.calls for plan in plans) if plans and known else None)

    def started(self, unit: Unit, rows: Path) -> None:
        with self._lock:
            self._finished.discard(unit.run_id)
            self._failed.discard(unit.run_id)
            # The errors are being asked again.
            standing, errors = self._standing.get(unit.run_id, (0, 0))
            self._stand(unit.run_id, standing - errors, 0)
            self._followers[unit.run_id] = _Follower(rows, unit.pack.id)
            self.update()

    def ended(self, unit: Unit, end: UnitEnded, *, finished: bool, failed: bool) -> None:
        with self._lock:
            before = self._done
            self._count(unit, end)
            follower = self._followers.pop(unit.run_id, None)
            self._arrived(self._done - before - follower.rows if follower else 0)
            self._finished.update([unit.run_id] * finished)
            self._failed.update([unit.run_id] * failed)
            self.update()

    def spent(self, pack_id: str) -> dict[str, float]:
        with self._lock:
            totals = self._spent[pack_id].copy()
            for follower in self._followers.values():
                totals.update(follower.cost if follower.pack_id == pack_id else {})
        return with_money(totals, self._prices[pack_id])

    def tick(self, *, urgent: bool) -> None:
        """`urgent` is for a budget, which needs the rows whether or not anybody is told."""
        due = self._listener is not None and time.monotonic() - self._reported >= _REPORT_SECONDS
        with self._lock:
            for follower in self._followers.values() if due or urgent else ():
                before = follower.rows
                follower.catch_up()
                self._arrived(follower.rows - before)
            if due:
                self.update()

    def update(self, **changes: object) -> None:
        with self._lock:
            self._now = now = self._now._replace(**changes)  # type: ignore[arg-type]
            if self._listener is None:
                return
            self._reported = moment = time.monotonic()
            done = self._done + sum(follower.rows for follower in self._followers.values())
            spent, seconds_left = self._total.copy(), None
            for follower in self._followers.values():
                spent.update(with_money(follower.cost, self._prices[follower.pack_id]))
            if now.calls is not None and self._new_rows >= _FEWEST_FOR_A_FORECAST:
                seconds_left = max(now.calls - done, 0) * (moment - self._began) / self._new_rows
            current = now._replace(
                finished=len(self._finished),
                failed=len(self._failed),
                running=len(self._followers),
                done=done,
                errors=self._errors + sum(follower.errors for follower in self._followers.values()),
                spent=dict(spent),
                seconds_left=seconds_left,
                seconds_silent=moment - self._last_row,
            )
            self._listener(current)

    def _arrived(self, rows: int) -> None:
        if rows > 0:
            self._new_rows += rows
            self._last_row = time.monotonic()

    def _count(self, unit: Unit, end: UnitEnded) -> None:
        costs = end.answers.spent if end.answers else end.harvest.cost
        self._spent[unit.pack.id].update(costs)
        self._total.update(with_money(costs, self._prices[unit.pack.id]))
        # Any other pack starts again from its first item.
        if unit.by_item or end.exit_code == 0:
            self._stand(unit.run_id, end.harvest.rows, end.answers.errors if end.answers else 0)

    def _stand(self, run_id: str, rows: int, errors: int) -> None:
        earlier = self._standing.get(run_id, (0, 0))
        self._standing[run_id] = rows, errors
        self._done += rows - earlier[0]
        self._errors += errors - earlier[1]
