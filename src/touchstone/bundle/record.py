"""What a run directory says about itself, short of its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from touchstone.bundle.manifest import BundleManifest
from touchstone.bundle.withheld import NOTHING, Withheld
from touchstone.contracts import names
from touchstone.contracts.emitted import Emitted
from touchstone.contracts.environment import Environment
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.ledger import (
    LEDGER_FORMAT,
    NOT_NEEDED,
    Event,
    LookTaken,
    RowsUnreadable,
    RunFinished,
    RunStarted,
    UnitEnded,
    UnitFinished,
    UnitStarted,
)
from touchstone.contracts.lock import Lock, Unit

# The first that touchstone-dqi, whose ledger has no chain, cannot run.
FIRST_OWN_LOCK_FORMAT = 6


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """Everything is optional: a directory may hold nothing but items.jsonl, and a frame has no directory."""

    directory: Path | None = None
    lock: Lock | None = None
    plan_hash: str | None = None
    ledger: tuple[Event, ...] = ()
    environment: Environment | None = None
    imported: ImportRecord | None = None
    parent: BundleManifest | None = None  # of the bundle that this one was derived from
    withheld: Withheld = NOTHING
    summaries: dict[str, dict[str, float]] = field(default_factory=dict)  # result.json by run id
    emitted: dict[str, list[Emitted]] = field(
        default_factory=dict
    )  # by pack id, of the attempts that gave its rows
    # Kept here by bundle/roster.py, by pack id, so that each is read once.
    rosters_read: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def attempts(self) -> list[UnitEnded]:
        """How each attempt ended. One that finished is failed later if its rows clash with other units'."""
        return list({(e.run_id, e.attempt): e for e in self.ledger if isinstance(e, UnitEnded)}.values())

    @cached_property
    def latest(self) -> dict[str, int]:
        """By run id, the number of the last attempt that was started."""
        return {e.run_id: e.attempt for e in self.ledger if isinstance(e, UnitStarted)}

    @cached_property
    def open_attempts(self) -> dict[str, UnitStarted]:
        """By run id, those whose end the harness did not see."""
        ended = {(end.run_id, end.attempt) for end in self.attempts}
        starts = (event for event in self.ledger if isinstance(event, UnitStarted))
        return {start.run_id: start for start in starts if (start.run_id, start.attempt) not in ended}

    def attempt_directory(self, end: UnitEnded) -> str:
        if end.attempt == self.latest.get(end.run_id):
            return names.unit_directory(end.run_id)
        return names.earlier_attempt_directory(end.run_id, end.attempt)

    @cached_property
    def ends(self) -> dict[str, list[UnitEnded]]:
        """By run id, `attempts` in order."""
        found: dict[str, list[UnitEnded]] = {}
        for end in self.attempts:
            found.setdefault(end.run_id, []).append(end)
        return found

    @cached_property
    def ledger_format(self) -> int:
        first = self.ledger[0] if self.ledger else None
        return first.ledger_format if isinstance(first, RunStarted) else LEDGER_FORMAT

    @cached_property
    def _done(self) -> dict[str, UnitFinished]:
        # touchstone-dqi logs a unit as finished whatever its exit code and its rows.
        spoilt = {run_id for e in self.ledger if isinstance(e, RowsUnreadable) for run_id in e.units}
        held_back = {(e.run_id, e.attempt) for e in self.ledger if isinstance(e, UnitStarted) and e.held_back}
        return {
            run_id: end
            for run_id, (*_, end) in self.ends.items()
            if isinstance(end, UnitFinished) and (end.exit_code == 0 or end.termination == NOT_NEEDED)
            if run_id not in spoilt and run_id not in self.open_attempts
            if (run_id, end.attempt) not in held_back
        }

    @cached_property
    def finished(self) -> dict[str, UnitFinished]:
        """By run id, the attempt that finished each unit."""
        listings = {names.listing_id(pack_id) for pack_id in self.listed}
        return {run_id: end for run_id, end in self._done.items() if run_id not in listings}

    @cached_property
    def listed(self) -> dict[str, int]:
        """By pack id, the number of items on each roster."""
        listings = self.lock.listings() if self.lock else ()
        return {
            job.pack.id: self._done[job.run_id].harvest.rows for job in listings if job.run_id in self._done
        }

    @cached_property
    def looks(self) -> list[LookTaken]:
        return [event for event in self.ledger if isinstance(event, LookTaken)]

    @property
    def stopped(self) -> bool:
        """A look settled the card, or was the last."""
        return bool(
            self.lock and self.looks and (self.looks[-1].settled or len(self.looks) == self.lock.looks)
        )

    @property
    def look(self) -> int:
        """The one that the run stopped at, or else the one that it is working towards."""
        return len(self.looks) + (not self.stopped)

    @cached_property
    def unfinished(self) -> list[Unit]:
        """The looks after a stop are not owed."""
        owed = (
            u for u in (self.lock.units() if self.lock else ()) if not (self.stopped and u.look > self.look)
        )
        return [unit for unit in owed if unit.run_id not in self.finished]

    @cached_property
    def pending(self) -> list[Unit]:
        """What a resumption would run: the unfinished units, and the others' unanswered items."""
        units = self.lock.units() if self.lock and not self.stopped else ()
        return [
            unit
            for unit in units
            if not self.looks or unit.look > len(self.looks)
            if (end := self.finished.get(unit.run_id)) is None or (end.answers and end.answers.unanswered)
        ]

    @cached_property
    def merged(self) -> list[Unit]:
        """The units that have rows in items.jsonl. With no roster to bound it, one must have finished."""
        return [
            unit
            for unit in (self.lock.units() if self.lock else ())
            if unit.run_id in (self.ends if unit.by_item else self.finished)
            if unit.pack.emits_items and (self.ends[unit.run_id][-1].harvest.rows or not unit.by_item)
        ]

    @cached_property
    def troubled(self) -> list[Unit]:
        """The units that may have written rows which do not stand."""
        some = {run_id for run_id, ends in self.ends.items() if len(ends) > 1 or run_id not in self._done}
        return [unit for unit in self.lock.units() if unit.run_id in some] if self.lock and some else []

    @cached_property
    def row_sources(self) -> list[tuple[str, int]]:
        """In the order of items.jsonl, each attempt's directory and how many rows came from it."""
        sources: list[tuple[str, int]] = []
        for unit in self.merged:
            ends = self.ends[unit.run_id]
            counts = ends[-1].answers.rows_by_attempt if ends[-1].answers else [ends[-1].harvest.rows]
            sources += zip(map(self.attempt_directory, ends[-len(counts) :]), counts, strict=False)
        return sources

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.row_sources)

    @cached_property
    def costs_reported(self) -> dict[str, set[str]]:
        """By the id of each pack that has answered an item, the names of its rows' costs."""
        found: dict[str, set[str]] = {}
        for unit in self.merged:
            ends = self.ends[unit.run_id]
            if (last := ends[-1].answers) and ends[-1].harvest.rows > last.errors:
                costs = (cost for end in ends if end.answers for cost in end.answers.spent)
                found.setdefault(unit.pack.id, set()).update(costs)
        return found

    @cached_property
    def unfinished_packs(self) -> list[str]:
        cut_short = [pack.id for pack in self.imported.packs if not pack.complete] if self.imported else []
        return sorted({*cut_short, *(unit.pack.id for unit in self.unfinished)})

    @property
    def bounded_packs(self) -> list[str]:
        """The unfinished packs whose roster says what is missing."""
        return [pack_id for pack_id in self.unfinished_packs if pack_id in self.listed]

    @property
    def chained(self) -> bool:
        """The ledger is Touchstone's own, and not touchstone-dqi's."""
        return bool(self.ledger) and self.ledger[0].previous is not None

    @property
    def closed(self) -> bool:
        """The harness got as far as merging the rows: it is not still running, and was not killed."""
        return bool(self.ledger) and isinstance(self.ledger[-1], RunFinished)
