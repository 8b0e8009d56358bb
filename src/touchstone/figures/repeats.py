"""What an outcome's replicates show: their rates, unstable items, and pass@k and pass^k."""

from collections.abc import Callable

import numpy as np

from touchstone.contracts.estimates import TRIES, PassAtK, ReplicateVariance, VarianceComponents
from touchstone.contracts.figure import PackFigure
from touchstone.estimators.intervals import Floats, Ints
from touchstone.estimators.methods import Method
from touchstone.estimators.rates import rates
from touchstone.estimators.replicates import all_pass, any_passes, variance_components
from touchstone.estimators.units import to_units
from touchstone.figures.cells import Grouping
from touchstone.figures.figures import bounds_of, number
from touchstone.figures.gaps import at_extreme, find_gaps
from touchstone.figures.measures import Measure
from touchstone.figures.missing import PackRows

Chance = Callable[[Floats, Ints, int], Floats]


def replicate_variance(pack: PackRows, measure: Measure, whole: Grouping) -> ReplicateVariance:
    tally = measure.tally
    seen = ~np.isnan(measure.values)
    passes = np.bincount(pack.replicate, measure.values == 1, len(pack.replicates)).astype(np.int64)
    rows = np.bincount(pack.replicate, seen, len(pack.replicates)).astype(np.int64)
    shares = passes[rows > 0] / rows[rows > 0]
    repeated = tally.observed > 1
    most = int(tally.observed.max(initial=0))
    return ReplicateVariance(
        metric=measure.facts.metric,
        pack_id=pack.pack_id,
        method=Method.COMPONENTS.id,
        rates={
            str(each): (k, n)
            for each, k, n in zip(pack.replicates, passes.tolist(), rows.tolist(), strict=True)
        },
        mean=float(shares.mean()) if len(shares) else None,
        sd=float(shares.std(ddof=1)) if len(shares) > 1 else None,
        spread=float(np.ptp(shares)) if len(shares) > 1 else None,
        missing=pack.missing(tally),
        unstable_items=int(((tally.total > 0) & (tally.total < tally.observed)).sum()),
        always_failing_items=int((repeated & (tally.total == 0)).sum()),
        repeated_items=int(repeated.sum()),
        components=_components(measure),
        pass_at_k=tuple(
            PassAtK(
                k=k,
                any_passes=_chance(pack, measure, whole, any_passes, k),
                all_pass=_chance(pack, measure, whole, all_pass, k),
            )
            for k in sorted({*TRIES, most})
            if 2 <= k <= most
        ),
    )


def _components(measure: Measure) -> VarianceComponents | None:
    found = variance_components(measure.tally.total, measure.tally.observed)
    if found is None:
        return None
    return VarianceComponents(
        completion=found.completion / found.trials,
        item=found.item,
        total=found.completion / found.trials + found.item,
        trials=found.trials,
        items=found.items,
        estimator=Method.COMPONENTS.estimator,
        reference=Method.COMPONENTS.reference,
    )


def _chance(pack: PackRows, measure: Measure, whole: Grouping, chance: Chance, k: int) -> PackFigure:
    """Over the items that have at least k observed rows."""
    tally, missing = measure.tally, pack.missing(measure.tally)
    units = to_units(chance(tally.total, tally.observed, k), cells=1, cluster=pack.cluster)
    found = rates(units)
    bounds = None
    # A stray row could lift any item to k rows, and so bring it into the figure.
    if missing and not pack.shortfall.stray:
        gaps = find_gaps(pack, tally, whole)
        filled = (tally.total + end * (tally.expected - tally.observed) for end in (0, 1))
        floor, ceiling = (
            at_extreme(
                pack,
                whole,
                gaps,
                chance(passes, tally.expected, k),
                None,
                span=(0, 1),
                value=end,
                estimate=rates,
            )
            for end, passes in enumerate(filled)
        )
        bounds = bounds_of(floor, ceiling)[0]
    return PackFigure(
        metric=measure.facts.metric,
        pack_id=pack.pack_id,
        estimator=Method.PASS_AT_K.estimator,
        method=Method.PASS_AT_K.id,
        reference=Method.PASS_AT_K.reference,
        parameters={"confidence": 0.95, "k": k},
        n=int(tally.observed[tally.observed >= k].sum()),
        items=int(units.items[0]),
        missing=missing,
        point=number(found.point[0]),
        low=number(found.low[0]),
        high=number(found.high[0]),
        bounds=bounds,
    )
