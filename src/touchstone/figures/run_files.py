"""Estimates for a run directory, with nothing written."""

from touchstone.bundle.record import RunRecord
from touchstone.contracts import names
from touchstone.contracts.estimates import Estimates, Settings
from touchstone.errors import TouchstoneError
from touchstone.figures.compute import compute_estimates
from touchstone.figures.editions import Edition
from touchstone.figures.gold import Gold, read_gold
from touchstone.items.reader import read_items
from touchstone.items.table import Items


def estimate_run(record: RunRecord, settings: Settings, edition: Edition | None = None) -> Estimates:
    return compute_estimates(rows_of(record), record, settings, kept_gold(record), edition=edition)


def rows_of(record: RunRecord, *, keep_written: bool = False) -> Items:
    assert record.directory is not None
    path = record.directory / names.ITEMS
    if not path.exists():
        remedy = (
            "Run the plan first, or finish it with `touchstone run --resume`."
            if record.lock
            else "Give a run's directory, or make one from other results with `touchstone import`."
        )
        raise TouchstoneError.of(
            "estimate_error", f"There is no {names.ITEMS} here.", remedy, path=record.directory
        )
    return read_items(path, keep_written=keep_written)


def kept_gold(record: RunRecord) -> Gold | None:
    """Labels that were given once stay in use, so that a correction cannot quietly fall away."""
    if record.directory is None or not (record.directory / names.GOLD).exists():
        return None
    return read_gold(record.directory / names.GOLD)
