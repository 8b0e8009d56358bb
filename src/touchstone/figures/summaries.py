"""The figures of a summary-only pack, taken at its word."""

from collections.abc import Iterator
from math import fsum
from typing import Any

import numpy as np
from msgspec.structs import asdict

from touchstone.bundle.record import RunRecord
from touchstone.contracts.estimates import Estimate, MetricFacts
from touchstone.contracts.manifest import MetricDeclaration
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.measures import outside_range
from touchstone.figures.pack_rows import PackRows

_REPORTED = f"summary only: {CATALOGUE['summary_only'].message}"


def summary_figures(record: RunRecord, pack: PackRows) -> Iterator[tuple[MetricFacts, Estimate]]:
    """The mean over the pack's units. A unit that failed or left the metric out is a missing value."""
    assert record.lock is not None  # only a plan can say that a pack has no rows
    run_ids = [unit.run_id for unit in record.lock.units() if unit.pack.id == pack.pack_id]
    results = [
        record.summaries[each] for each in run_ids if each in record.finished and each in record.summaries
    ]
    for name in sorted({*pack.expected.metrics, *(name for result in results for name in result)}):
        values = [result[name] for result in results if name in result]
        declared = pack.expected.metrics.get(name, MetricDeclaration())
        outside = outside_range(np.array(values), declared.range)
        stated: dict[str, Any] = asdict(declared) | ({"range": None} if outside else {})
        facts = MetricFacts(metric=name, pack_id=pack.pack_id, kind="mean", outside_range=outside, **stated)
        estimate = Estimate(
            metric=name,
            pack_id=pack.pack_id,
            kind="mean",
            stratum={},
            estimator="summary_only",
            method="summary-mean/1",
            reference="The pack's own result.json",
            parameters={"units": len(values)},
            reason=_REPORTED if values else "the pack did not report this figure",
            n=0,
            k=None,
            items=0,
            missing=len(run_ids) - len(results if facts.optional else values),
            point=_mean(values) if values else None,
            low=None,
            high=None,
            definition=f"the pack's own figure for {name}",
            flags=("summary_only",),
            summary_only=True,
        )
        yield facts, estimate


def _mean(values: list[float]) -> float:
    return min(max(fsum(value / len(values) for value in values), min(values)), max(values))
