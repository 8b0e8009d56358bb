"""Keeping packs within their budgets.

Items are handed out in batches that the costs so far show to be affordable, so that a pack ends by itself
with no request in flight. If a batch costs more than was foreseen, the pack is stopped where it is.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from threading import Event

from touchstone.bundle.record import RunRecord
from touchstone.contracts.ledger import RunStarted
from touchstone.contracts.lock import Lock
from touchstone.contracts.money import MONEY, with_money
from touchstone.errors import Problem
from touchstone.run.progress import Meter
from touchstone.text import amount, count, listing

Limits = dict[str, dict[str, float]]  # by pack id, then by the name of a cost

_FIRST_BATCH = 4  # nothing is known yet of what an item costs
_GROWTH = 10
_SHARE_OF_THE_REST = 0.75
_HEADROOM = 1.2  # of an advised budget, over what the whole pack seems to need


def budgets_in_force(
    lock: Lock, before: RunRecord, changes: Mapping[str, float]
) -> tuple[Limits, list[Problem]]:
    """Those of the last session, or the lock's. A change is named COST, for all selectable packs, or PACK.COST.

    It takes the place of any budget in a cost that the pack's rows turned out not to report.
    """
    starts = [event.budgets for event in before.ledger if isinstance(event, RunStarted)]
    earlier = starts[-1] if starts else {pack.id: pack.budget for pack in lock.packs}
    limits = {pack.id: dict(earlier.get(pack.id, {})) for pack in lock.packs if pack.selectable}
    changed: Limits = {}
    problems = []
    for name, most in changes.items():
        pack_id, _, cost = name.partition(".")
        named, cost = ([pack_id], cost) if cost and lock.pack(pack_id) else (list(limits), name)
        if not named or named[0] not in limits:
            cause = "A budget needs a pack that declares `selectable: true`."
            problems.append(Problem("pack_not_selectable", cause, "Leave out --budget.", subject=name))
        elif not 0 <= most < math.inf:
            problems.append(Problem("budget_invalid", f"The budget for {name} is {most}.", "Give 0 or more."))
        else:
            for each in named:
                changed.setdefault(each, {})[cost] = float(most)
    for pack_id, budget in changed.items():
        kept = {
            cost: most for cost, most in limits[pack_id].items() if not _unreported(before, pack_id, cost)
        }
        limits[pack_id] = kept | budget
    return {pack_id: budget for pack_id, budget in limits.items() if budget}, problems


def _unreported(record: RunRecord, pack_id: str, cost: str) -> bool:
    """The pack has answered items, and their rows do not give this cost."""
    if (reported := record.costs_reported.get(pack_id)) is None:
        return False
    absent = cost not in with_money(dict.fromkeys(reported, 0), _prices(record, pack_id))
    return absent or (cost == MONEY and bool(_mispriced(record, pack_id)))


def _prices(record: RunRecord, pack_id: str) -> dict[str, float]:
    pack = record.lock.pack(pack_id) if record.lock else None
    assert record.lock and pack
    return record.lock.prices(pack)


def _mispriced(record: RunRecord, pack_id: str) -> list[str]:
    """Prices that match no cost, while some tokens have no price. The money would be counted far too low."""
    prices, reported = _prices(record, pack_id), record.costs_reported[pack_id]
    unpriced = any(cost.endswith("tokens") and cost not in prices for cost in reported)
    return [cost for cost in prices if unpriced and cost not in reported]


class Budgets:
    def __init__(self, limits: Limits, meter: Meter, stop: Event) -> None:
        self.limits = limits
        self._meter, self._stop = meter, stop
        self._stops = {pack_id: Event() for pack_id in limits}

    @property
    def reached(self) -> tuple[str, ...]:
        """The packs that were stopped. An interruption stops them all, and is no matter of budget."""
        stopped = (pack_id for pack_id, stop in self._stops.items() if stop.is_set())
        return () if self._stop.is_set() else tuple(stopped)

    def stop_for(self, pack_id: str) -> Event:
        return self._stops.get(pack_id, self._stop)

    def watch(self) -> None:
        for pack_id, limit in self.limits.items():
            spent = self._meter.spent(pack_id)
            if self._stop.is_set() or any(spent.get(cost, 0) > most for cost, most in limit.items()):
                self._stops[pack_id].set()

    def batch(self, pack_id: str, record: RunRecord) -> int:
        """How many items the pack may be given now. With none, it is stopped."""
        rows = Counter[str]()
        for unit in (unit for unit in record.merged if unit.pack.id == pack_id):
            end = record.ends[unit.run_id][-1]
            rows.update(all=end.harvest.rows, costed=end.harvest.rows_costed)
        spent, batch = self._meter.spent(pack_id), max(_FIRST_BATCH, _GROWTH * rows["all"])
        for cost, most in self.limits[pack_id].items():
            used = spent.get(cost, 0.0)
            if used >= most or _unreported(record, pack_id, cost):
                batch = 0
            elif used > 0:
                affordable = (most - used) * max(rows["costed"], 1) / used
                batch = int(min(batch, max(affordable * _SHARE_OF_THE_REST, affordable >= 1)))
        if not batch:
            self._stops[pack_id].set()
        return batch

    def problems(self, record: RunRecord, resume: str) -> Iterator[Problem]:
        for pack_id in (each for each in self.reached if each in record.unfinished_packs):
            spent, limit = self._meter.spent(pack_id), self.limits[pack_id]
            if unreported := [cost for cost in limit if _unreported(record, pack_id, cost)]:
                yield _unmeasured(pack_id, unreported[0], record, resume)
                continue
            cost = max(limit, key=lambda name: spent.get(name, 0) / limit[name] if limit[name] else math.inf)
            rows = sum(record.ends[u.run_id][-1].harvest.rows for u in record.merged if u.pack.id == pack_id)
            used, larger, outlook = spent.get(cost, 0), 2 * limit[cost] or 1, ""
            if rows and used and record.lock and (pack := record.lock.pack(pack_id)):
                calls = record.listed[pack_id] * len(pack.seeds)
                whole = max(used * calls / rows, used, limit[cost])
                larger = float(f"{whole * _HEADROOM:.2g}")
                outlook = f" At this rate, all {count(calls, 'call')} would take about {amount(used * calls / rows)}."
            yield Problem(
                "budget_reached",
                f"Pack {pack_id} stopped at its budget after {count(rows, 'call')}, with "
                f"{amount(used)} of {amount(limit[cost])} {cost} spent. The rest count as missing.{outlook}",
                f"To go on with a larger one: {resume} --budget {pack_id}.{cost}={larger:.12g}",
                subject=pack_id,
            )


def _unmeasured(pack_id: str, cost: str, record: RunRecord, resume: str) -> Problem:
    reported = sorted(record.costs_reported[pack_id])
    wrong = _mispriced(record, pack_id) if cost == MONEY else []
    lacking = f"{listing(wrong)}, which its `prices` name" if wrong else "that cost"
    cause = f"Pack {pack_id} was stopped: its budget is in {cost!r}, and its rows do not report {lacking}."
    remedy = "They give no cost at all. Remove the budget, and start a new run."
    if reported:
        pricing = " To budget in money, give its system `prices` for those, and start a new run."
        remedy = (
            f"They give {listing(reported)}.{pricing if cost == MONEY else ''} "
            f"To go on with a budget in one of them: {resume} --budget {pack_id}.{reported[0]}=AMOUNT"
        )
    return Problem("budget_unmeasured", cause, remedy, subject=pack_id)
