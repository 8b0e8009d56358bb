"""One figure in every cell of a grouping."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict

from touchstone.contracts.estimates import Estimate
from touchstone.contracts.figure import PackFigure
from touchstone.estimators.intervals import Bools, Reason, numbers
from touchstone.figures.findings import CATALOGUE
from touchstone.figures.measures import Measure, unmixed
from touchstone.figures.readings import Fit, Fits


def cell_estimates(measure: Measure, fits: Fits) -> list[Estimate]:
    fit = fits.printed
    facts, bracket, sample, counted = measure.facts, fit.bracket, fit.sample, fit.counted
    found, cells = bracket.observed, sample.grouping.cells
    deciding, if_optional = (
        each.bracket.limits() if each and fits.states_limits(each) else [None] * len(cells)
        for each in fits[1:]
    )
    excused = fits.deciding.bracket.missing > fits.if_optional.bracket.missing if fits.if_optional else False
    shared = (*measure.flags, *unmixed(sample.grouping.keys, fits.deciding.estimator))
    of_cells = {"inapplicable": fit.inapplicable, **bracket.flags(*shared), "blanks_excused": excused}
    flags = by_cell(of_cells, len(cells))
    blank = (sample.total(sample.tally.expected == 0) if fits.if_optional else counted.items * 0).tolist()
    parameters, bounds = _parameters(fit), bracket.bounds()
    true = fit.estimator.passes(sample)
    passes = [None] * len(cells) if true is None else true.tolist()
    points, lows, highs = numbers(found.point), numbers(found.low), numbers(found.high)
    rows, items, missing = counted.rows.tolist(), counted.items.tolist(), bracket.missing.tolist()
    unreliable = (counted.items > 0 if _UNRELIABLE & {*measure.flags} else found.unreliable).tolist()
    return [
        Estimate(
            metric=facts.metric,
            pack_id=facts.pack_id,
            kind=facts.kind,
            stratum=cells[at],
            definition=fit.estimator.words,
            estimator=method.estimator,
            method=method.id,
            reference=method.reference,
            parameters=parameters[at],
            flags=flags[at],
            reason=reason_of(flags[at]),
            n=rows[at],
            k=passes[at],
            items=items[at],
            missing=missing[at],
            point=points[at],
            low=lows[at],
            high=highs[at],
            bounds=bounds[at],
            deciding=deciding[at],
            if_optional=if_optional[at],
            excused=blank[at],
            unreliable=unreliable[at],
        )
        for at, method in enumerate(found.method.tolist())
    ]


def shared_fields(figure: PackFigure, *parameters: str, **more: Any) -> dict[str, Any]:
    """For a list of estimates.json that has fields of its own, and records only these parameters."""
    fields = asdict(figure)
    kept = (
        {name: figure.parameters[name] for name in ("confidence", *parameters)}
        if parameters
        else figure.parameters
    )
    return {name: fields[name] for name in PackFigure.__struct_fields__} | {"parameters": kept | more}


def by_cell(flags: Mapping[str, Bools | bool], cells: int) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = [()] * cells
    for code, chosen in flags.items():
        for at in np.flatnonzero(chosen).tolist():
            found[at] += (code,)
    return found


def reason_of(flags: Sequence[str]) -> str | None:
    """The first flag that explains a number which is absent or unreliable."""
    return next((CATALOGUE[code].message for code in flags if code in _EXPLAINING), None) if flags else None


_UNRELIABLE = {"outside_range", "random_gold_sample_violated"}
_EXPLAINING = {"inapplicable", "dominated", *_UNRELIABLE, *(reason.value for reason in Reason)}


def _parameters(fit: Fit) -> list[dict[str, Any]]:
    bracket, counted, gaps = fit.bracket, fit.counted, fit.sample.gaps
    confidence = round(1 - 2 * fit.sample.tail, 12)
    found = [{"confidence": confidence, "effective_n": size} for size in numbers(bracket.observed.effective)]
    for name, column in bracket.observed.parameters.items():
        for each, value in zip(found, column, strict=True):
            if value is not ...:
                each[name] = value
    sizes = np.array([bracket.floor.effective, bracket.ceiling.effective]).T
    sparse = {
        "clusters": (counted.count != counted.items, counted.count),
        "missing_in_any_cell": (np.full(len(found), gaps.unplaced),) * 2,
        "unstated_items": (gaps.unstated,) * 2,
        "effective_n_at_bounds": (bracket.bounded & np.isfinite(sizes).all(axis=1), sizes),
        "values_undeclared": (fit.undeclared,) * 2,
        "inapplicable": (fit.inapplicable,) * 2,
    }
    for name, (chosen, values) in sparse.items():
        for at in chosen.nonzero()[0].tolist():
            found[at][name] = values[at].tolist()
    return found
