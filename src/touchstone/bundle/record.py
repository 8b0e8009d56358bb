"""What a run directory says about itself, short of its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from touchstone.contracts import names
from touchstone.contracts.emitted import Emitted
from touchstone.contracts.environment import Environment
from touchstone.contracts.imported import ImportRecord
from touchstone.contracts.ledger import (
    Event,
    RowsUnreadable,
    RunFinished,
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
    summaries: dict[str, dict[str, float]] = field(default_factory=dict)  # result.json by run id
    emitted: dict[str, list[Emitted]] = field(default_factory=dict)  # by pack id, of its finished units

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
    def finished(self) -> dict[str, UnitFinished]:
        """By run id, the attempt whose rows count."""
        # touchstone-dqi logs a unit as finished whatever its exit code and its rows.
        spoilt = {run_id for e in self.ledger if isinstance(e, RowsUnreadable) for run_id in e.units}
        ended_well = (e for e in self.attempts if isinstance(e, UnitFinished) and e.exit_code == 0)
        return {event.run_id: event for event in ended_well if event.run_id not in spoilt}

    @cached_property
    def unfinished(self) -> list[Unit]:
        return [unit for unit in self.lock.units() if unit.run_id not in self.finished] if self.lock else []

    @cached_property
    def unfinished_packs(self) -> list[str]:
        cut_short = [pack.id for pack in self.imported.packs if not pack.complete] if self.imported else []
        return sorted({*cut_short, *(unit.pack.id for unit in self.unfinished)})

    @property
    def chained(self) -> bool:
        """The ledger is Touchstone's own, and not touchstone-dqi's."""
        return bool(self.ledger) and self.ledger[0].previous is not None

    @property
    def closed(self) -> bool:
        """The harness got as far as merging the rows: it is not still running, and was not killed."""
        return bool(self.ledger) and isinstance(self.ledger[-1], RunFinished)
