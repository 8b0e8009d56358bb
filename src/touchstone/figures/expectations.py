"""What each pack was expected to hold, from the lock or the import record."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl
from msgspec.structs import replace

from touchstone.bundle.record import RunRecord
from touchstone.contracts.classifier import Classifier
from touchstone.contracts.emitted import Emitted
from touchstone.contracts.lock import LockedPack
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.estimators.interface import Mix
from touchstone.estimators.intervals import TAIL
from touchstone.figures import rostered


@dataclass(frozen=True, kw_only=True)
class Expected:
    """From the lock or the import record. Of bare rows nothing is expected."""

    items: int | None = None  # in each replicate
    replicates: int = 1
    uneven_repeats: bool = False  # an item that has rows is due no others
    merged_replicates: int | None = None  # one past the last planned replicate whose rows we numbered
    open_ended: bool = False  # it did not finish, and nothing says how many rows it would have had
    emits_items: bool = True
    calibrates: str | None = None
    classifier: Classifier | None = None
    metrics: Mapping[str, MetricDeclaration] = field(default_factory=dict)
    figures: Mapping[str, str] = field(default_factory=dict)  # definitions by name
    strata: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    roster: pl.DataFrame | None = field(default=None, compare=False)  # the items that are due
    tail: float = TAIL  # smaller in a pack that has looks
    prices: Mapping[str, float] = field(default_factory=dict)
    superseded: Mapping[str, float] = field(default_factory=dict)  # the costs of rows that do not stand
    mix: Mix | None = None

    def with_ranges(self, ranges: Mapping[str, tuple[float, float]], names: Collection[str]) -> "Expected":
        """For those of these names that have no declared range."""
        declared = {name: self.metrics.get(name, MetricDeclaration()) for name in ranges if name in names}
        stated = {name: replace(each, range=each.range or ranges[name]) for name, each in declared.items()}
        return dataclasses.replace(self, metrics={**self.metrics, **stated}) if stated else self


def expectations(record: RunRecord) -> dict[str | None, Expected]:
    """For each pack that the record names. Any other pack takes `Expected()`."""
    if record.lock and not record.lock.imports:
        return {pack.id: _planned(pack, record) for pack in record.lock.packs}
    return {
        pack.id: Expected(
            items=pack.items,
            replicates=pack.replicates or 1,
            uneven_repeats=pack.uneven_repeats,
            open_ended=not pack.complete and pack.items is None,
            calibrates=pack.calibrates,
            classifier=pack.classifier,
            metrics=pack.metrics,
            figures=planned.figures if record.lock and (planned := record.lock.pack(pack.id)) else {},
            strata=pack.strata,
            mix=_mix(record, pack.id),
        )
        for pack in (record.imported.packs if record.imported else ())
    }


def _mix(record: RunRecord, pack_id: str) -> Mix | None:
    """The plan's, if the pack declares its key."""
    if not (record.lock and (pack := record.lock.pack(pack_id))):
        return None
    return next(
        (Mix(key, shares) for key, shares in record.lock.analysis.mix.items() if key in pack.strata), None
    )


def _planned(pack: LockedPack, record: RunRecord) -> Expected:
    failures = Counter(unit.replicate for unit in record.unfinished if unit.pack.id == pack.id)
    with_rows = [number for number in range(len(pack.seeds)) if failures[number] < pack.shards]
    logs = record.emitted.get(pack.id, [])
    expected = Expected(
        items=pack.items,
        replicates=len(pack.seeds),
        uneven_repeats=not failures and any(log.uneven_repeats for log in logs),
        merged_replicates=with_rows[-1] + 1 if with_rows and record.chained else None,
        open_ended=pack.items is None and len(failures) == len(pack.seeds),
        emits_items=pack.emits_items,
        calibrates=pack.calibrates,
        classifier=pack.classifier,
        metrics=_with_logged(pack.metrics, logs),
        figures=pack.figures,
        strata=pack.strata,
        prices=record.lock.prices(pack) if record.lock else {},
        superseded=rostered.superseded_costs(record, pack),
        mix=_mix(record, pack.id),
    )
    return dataclasses.replace(expected, **rostered.from_roster(record, pack))


def _with_logged(
    declared: Mapping[str, MetricDeclaration], logs: list[Emitted]
) -> dict[str, MetricDeclaration]:
    """What a pack's logs agree on fills in what its manifest and its plan leave unsaid."""
    found = dict(declared)
    for name in dict.fromkeys(name for log in logs for name in log.metrics):
        own, logged = (
            declared.get(name, MetricDeclaration()),
            [log.metrics[name] for log in logs if name in log.metrics],
        )
        ranges, directions = {each.range for each in logged}, {each.higher_is_better for each in logged}
        direction = directions.pop() if len(directions) == 1 else None
        found[name] = replace(
            own,
            range=own.range or (ranges.pop() if len(ranges) == 1 else None),
            higher_is_better=direction if own.higher_is_better is None else own.higher_is_better,
            optional=own.optional or all(each.optional for each in logged),
        )
    return found
