"""The order of a session's work: the listings, then the units look by look, and within a budget batch by batch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.ledger import UnitEnded, UnitFinished, UnitStarted
from touchstone.contracts.lock import Unit
from touchstone.run.attempts import Attempts
from touchstone.run.budget import Budgets
from touchstone.run.progress import Meter
from touchstone.run.scheduler import work_through


class _Task(NamedTuple):
    unit: Unit
    attempt: int
    most: int | None = None  # items, under a budget


@dataclass(kw_only=True)
class Rounds:
    attempts: Attempts
    meter: Meter
    budgets: Budgets
    jobs: int
    _alive: dict[str, UnitStarted] = field(default_factory=dict)
    _had_their_turn: set[str] = field(default_factory=set)  # only a resumption runs these again

    def run(self, before: RunRecord) -> None:
        lock, stop = self.attempts.lock, self.attempts.stop
        self._take_stock(before)
        record = self.attempts.record()
        unlisted = [job for job in lock.listings() if job.pack.id not in record.listed]
        if unlisted and not record.looks:
            self._work(_Task(job, record.latest.get(job.run_id, 0) + 1) for job in unlisted)
        self.meter.plan(self.attempts.record(), self.budgets.limits)
        while not stop.is_set():
            record = self.attempts.record()
            self.meter.update(look=record.look if lock.looks > 1 else None)
            if tasks := self._next(record):
                self._work(tasks)
            elif (
                lock.looks > 1 and not record.stopped and all(u.look > record.look for u in record.unfinished)
            ):
                from touchstone.run.look import take_look

                self.attempts.ledger.append(take_look(record, self.attempts.looked_at))
            else:
                return

    def _take_stock(self, before: RunRecord) -> None:
        """Settle what an earlier session left open, unless it is still running."""
        attempts, left_open = self.attempts, before.open_attempts
        label, jobs = attempts.workspace.label, attempts.lock.jobs()
        survivors = {
            found for backend in attempts.engines.backends if left_open for found in backend.survivors(label)
        }
        self._alive = {
            run_id: start
            for run_id, start in left_open.items()
            if (run_id, start.attempt) in survivors
            and attempts.same_secrets(jobs[run_id], start.attempt)
            and not attempts.workspace.scratch(run_id, start.attempt).read_receipt()
        }
        if before.ledger and not self._alive:
            attempts.warnings.extend(attempts.engines.clean_up(label))
        for run_id, start in left_open.items():
            if run_id not in self._alive:
                end = attempts.recover(jobs[run_id], start)
                if not jobs[run_id].listing:
                    finished = isinstance(end, UnitFinished) and not start.held_back
                    self.meter.ended(jobs[run_id], end, finished=finished, failed=False)

    def _next(self, record: RunRecord) -> list[_Task]:
        """Survivors come first: they are running already, whatever the jobs and the budget."""
        due = [
            _Task(unit, record.latest.get(unit.run_id, 0) + 1)
            for unit in record.pending
            if unit.run_id not in self._had_their_turn and unit.look <= record.look
            if not unit.by_item or unit.pack.id in record.listed
        ]
        tasks = [task for task in due if task.unit.run_id in self._alive]
        busy = {task.unit.pack.id for task in tasks}
        due = [task for task in due if task.unit.run_id not in self._alive]
        tasks += (task for task in due if task.unit.pack.id not in self.budgets.limits)
        for pack_id in sorted(self.budgets.limits.keys() - busy):
            # Those that have had the fewest attempts go first, so that the replicates keep level.
            waiting = sorted((task for task in due if task.unit.pack.id == pack_id), key=lambda t: t.attempt)
            done = [task for task in waiting if _nothing_left(record, task.unit)]
            if done or not waiting or self.budgets.stop_for(pack_id).is_set():
                tasks += done
                continue
            each, odd = divmod(self.budgets.batch(pack_id, record), len(waiting))
            shares = (task._replace(most=each + (at < odd)) for at, task in enumerate(waiting))
            tasks += (task for task in shares if task.most)
        return tasks

    def _work(self, tasks: Iterable[_Task]) -> None:
        jobs = max(self.jobs, len(self._alive))
        work_through(tasks, self._attempt, jobs, self.attempts.stop, _load_the_reader, self._tick)

    def _tick(self) -> None:
        self.meter.tick(urgent=bool(self.budgets.limits))
        self.budgets.watch()

    def _attempt(self, task: _Task) -> None:
        unit, attempts = task.unit, self.attempts
        stop = self.budgets.stop_for(unit.pack.id)
        if task.most is not None and stop.is_set():
            return
        start = self._alive.pop(unit.run_id, None) or attempts.start(unit, task.attempt, task.most)
        if unit.listing:
            attempts.see_through(unit, start, attempts.stop)
            return
        self.meter.started(unit, attempts.workspace.scratch(unit.run_id, start.attempt).output / names.ITEMS)
        end: UnitEnded = attempts.see_through(unit, start, stop)
        failed = not isinstance(end, UnitFinished)
        if failed or not start.held_back:
            self._had_their_turn.add(unit.run_id)
        self.meter.ended(unit, end, finished=not (failed or start.held_back), failed=failed)


def _nothing_left(record: RunRecord, unit: Unit) -> bool:
    answers = record.ends[unit.run_id][-1].answers if unit.run_id in record.ends else None
    return bool(answers and answers.unanswered == 0)


def _load_the_reader() -> None:
    """Polars loads while the first jobs run."""
    import_module("touchstone.bundle.answers")
