"""The lists of estimates.json that describe a whole pack: costs, calibration, replicates and trusted labels.

Each holds figures like any other, with what only it can show beside them.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from touchstone.contracts.definitions import Definition
from touchstone.contracts.estimates import (
    TRIES,
    Bin,
    Calibration,
    Cost,
    Judged,
    PassChances,
    ReplicateVariance,
    VarianceComponents,
)
from touchstone.contracts.figure import PackFigure
from touchstone.estimators.calibration import EDGES
from touchstone.estimators.intervals import number
from touchstone.estimators.replicates import COMPONENTS, variance_components
from touchstone.figures.cell_figures import shared_fields
from touchstone.figures.measures import Measure
from touchstone.figures.pack_figures import PackFigures

_QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}


def cost(figures: PackFigures, name: str) -> Cost:
    """The mean weighs each item alike; the total and the quantiles are over rows, errors included.

    The total also has what was spent on rows that do not stand.
    """
    mean, reading = figures.whole(figures.measure(Definition(name, "mean", (f"cost.{name}",))))
    (column,) = reading.estimator.columns
    shared = shared_fields(mean, **({"error_rows": column.error_rows} if column.error_rows else {}))
    # Only when asked: with replicates or clusters, they take longer than all other figures together.
    if name in figures.settings.quantiles and "quantile" in figures.edition.functions:
        shared["quantile_figures"] = dict(_quantiles(figures, name))
    # Sorting makes the total the same in any row order, and puts the blanks last.
    ordered = np.sort(column.values)[: mean.n]
    if len(ordered) == 0:
        return Cost(**shared, total=None, quantiles={})
    position = np.array(list(_QUANTILES.values())) * (len(ordered) - 1)
    below, above, part = (
        ordered[position.astype(np.intp)],
        ordered[np.ceil(position).astype(np.intp)],
        position % 1,
    )
    quantiles = np.clip(below * (1 - part) + above * part, below, above)
    if (weight := figures.pack.weight) is not None:
        by_row = np.nan_to_num(weight[figures.pack.item])[np.argsort(column.values)[: mean.n]]
        reached = np.cumsum(by_row)
        quantiles = ordered[np.searchsorted(reached, np.array(list(_QUANTILES.values())) * reached[-1])]
        quantiles[-1] = ordered[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        total = number(ordered.sum() + figures.pack.expected.superseded.get(name, 0.0))
    return Cost(**shared, total=total, quantiles=dict(zip(_QUANTILES, quantiles.tolist(), strict=True)))


def _quantiles(figures: PackFigures, name: str) -> Iterator[tuple[str, PackFigure]]:
    for label, q in _QUANTILES.items():
        if q < 1:
            found, _ = figures.whole(figures.measure(Definition(name, "quantile", (f"cost.{name}", str(q)))))
            yield label, PackFigure(**shared_fields(found))


def calibration(figures: PackFigures, like: Measure) -> Calibration:
    """`like` is the rate of confident mistakes, which needs the same two columns."""
    outcome = like.estimator.columns[0].name
    error, reading = figures.whole(
        figures.measure(Definition(outcome, "calibration", (f"outcome.{outcome}",)), like=like)
    )
    (found,), (passed, confidence) = reading.bracket.observed.details, reading.estimator.columns
    return Calibration(
        **shared_fields(error, "bins"),
        unscored=int((np.isnan(confidence.values) & ~np.isnan(passed.values)).sum()),
        ece=error.point,
        noise_floor=number(found.noise_floor),
        bins=tuple(
            Bin(
                low=float(EDGES[at]),
                high=float(EDGES[at + 1]),
                n=int(found.rows[at]),
                mean_confidence=number(found.confidence[at]),
                accuracy=number(found.accuracy[at]),
            )
            for at in np.flatnonzero(found.rows)
        ),
    )


def judged(figures: PackFigures, measure: Measure) -> Judged:
    rate, reading = figures.whole(figures.corrected(measure.facts.metric))
    (found,) = reading.bracket.observed.details
    return Judged(
        **shared_fields(rate, "effective_n", "judge_weight"),
        judged_rate=float(np.nanmean(measure.tally.mean)),
        gold_items=found.gold_items,
        agreement=found.agreement,
        kappa=number(found.kappa),
    )


def replicate_variance(figures: PackFigures, measure: Measure) -> ReplicateVariance:
    def chance(function: str, k: int) -> PackFigure:
        definition = Definition(measure.facts.metric, function, (outcome, str(k)))
        found, _ = figures.whole(figures.measure(definition, like=measure))
        rows = int(tally.observed[tally.observed >= k].sum())
        return PackFigure(**shared_fields(replace(found, n=rows), "confidence", k=k))

    tally, values, pack = measure.tally, measure.estimator.values, figures.pack
    chosen, replicates = (values == 1, ~np.isnan(values)), len(pack.replicates)
    passed, tried = passes, rows = [
        np.bincount(pack.replicate[each], minlength=replicates) for each in chosen
    ]
    if pack.weight is not None:
        weight = np.nan_to_num(pack.weight)[pack.item]
        passed, tried = (np.bincount(pack.replicate, each * weight, replicates) for each in chosen)
    shares = passed[tried > 0] / tried[tried > 0]
    repeated = tally.observed > 1
    most, outcome = int(tally.observed.max(initial=0)), f"outcome.{measure.facts.metric}"
    return ReplicateVariance(
        metric=measure.facts.metric,
        pack_id=pack.pack_id,
        method=COMPONENTS.id,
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
            PassChances(k=k, any_passes=chance("pass_at_k", k), all_pass=chance("pass_all_k", k))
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
        estimator=COMPONENTS.estimator,
        reference=COMPONENTS.reference,
    )
