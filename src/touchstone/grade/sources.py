"""The evidence that each source of a card gives."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from touchstone.cards.references import Use
from touchstone.contracts.base import Cell
from touchstone.contracts.comparison import Difference
from touchstone.contracts.estimates import ReplicateVariance
from touchstone.contracts.figure import PackFigure
from touchstone.contracts.scorecard import DifferenceMethod, Measured
from touchstone.grade.evidence import UNKNOWN, Evidence, Sample, Span
from touchstone.grade.figures import CellKey, Figures, cell_key
from touchstone.text import cell_label, listing

Movements = Mapping[tuple[str | None, str, CellKey], Difference]  # by pack, metric and cell
_SUMMARY = "the pack reports only a summary"


def spans(value: float | None, figure: PackFigure | Measured) -> tuple[Span, Span]:
    """The point and the interval, whichever way the missing values would have gone."""
    if bounds := figure.bounds:
        return Span(bounds.point_low, bounds.point_high), Span(bounds.low, bounds.high)
    if figure.missing:
        return UNKNOWN, UNKNOWN
    return Span.of(value, value), Span.of(figure.low, figure.high)


def evidence_of(subject: str, measured: Measured, obstacle: str | None = None) -> Evidence:
    """`obstacle` says why the figure's interval may not be relied on."""
    point, interval = spans(measured.value, measured)
    if measured.summary_only:
        obstacle = _SUMMARY
    elif not obstacle and interval == UNKNOWN and not measured.missing:
        obstacle = (
            "there are too few items, or they are all alike" if measured.items else "there are no items"
        )
    return Evidence(
        subject=subject + (" in the prior run" if measured.ref.bundle == "prior" else ""),
        value=measured.value,
        point=point,
        interval=UNKNOWN if obstacle else interval,
        measured=(measured,),
        sample=Sample(measured.items),
        is_rate=measured.is_rate,
        missing=measured.missing,
        obstacle=obstacle,
    )


def measure(
    use: Use, figures: Figures, figure: PackFigure | Difference, rows: int, *, is_rate: bool
) -> Measured:
    return Measured(
        ref=use.ref,
        pack_id=figures.pack(use),
        value=figure.point,
        low=figure.low,
        high=figure.high,
        n=rows,
        items=figure.items,
        missing=figure.missing,
        bounds=figure.bounds,
        is_rate=is_rate,
    )


def unreliability(figure: PackFigure) -> str | None:
    return "there are too few items to trust an interval" if figure.unreliable else None


def _within(name: str, cell: Cell) -> str:
    return f"{name} for {cell_label(cell)}" if cell else name


def _proportion(subject: str, use: Use, figures: Figures, figure: PackFigure) -> Evidence:
    measured = measure(use, figures, figure, figure.n, is_rate=True)
    return replace(evidence_of(subject, measured, unreliability(figure)), is_proportion=True)


def estimate(use: Use, figures: Figures) -> Evidence:
    cell = figures.cell(use)
    is_rate = cell.kind == "rate"
    measured = measure(use, figures, cell, cell.n, is_rate=is_rate)
    measured = structs.replace(measured, stratum=cell.stratum, summary_only=cell.summary_only)
    found = evidence_of(_within(use.name, cell.stratum), measured, unreliability(cell))
    return replace(found, is_proportion=is_rate, sample=Sample(cell.items, cell=cell.stratum))


def calibration(use: Use, figures: Figures) -> Evidence:
    hint = figures.estimate_again("--calibrate", use.name)
    figure = figures.among(use, figures.estimates.calibration, "calibration of", hint)
    measured = Measured(
        ref=use.ref,
        pack_id=figure.pack_id,
        value=figure.ece,
        low=figure.low,
        high=figure.high,
        n=figure.n,
        items=figure.items,
        missing=figure.missing,
    )
    found = evidence_of(f"the calibration error of {use.name}", measured)
    # Even a perfectly calibrated system shows an error, so only the interval can show that one is too large.
    return replace(found, point=Span(min(found.interval.low, found.point.low), found.point.high), noisy=True)


def _replicates(use: Use, figures: Figures) -> ReplicateVariance:
    hint = "It needs an outcome with two replicates or more."
    return figures.among(use, figures.estimates.replicate_variance, "repeated outcome", hint)


def replicate_variance(use: Use, figures: Figures) -> Evidence:
    figure = _replicates(use, figures)
    measured = Measured(
        ref=use.ref,
        pack_id=figure.pack_id,
        value=figure.spread,
        low=None,
        high=None,
        n=sum(observed for _, observed in figure.rates.values()),
        items=figure.repeated_items,
        missing=figure.missing,
        is_rate=True,
    )
    return evidence_of(f"the spread of {use.name} between replicates", measured, "a spread has none")


def tries(use: Use, figures: Figures) -> Evidence:
    if use.ref.k == 1 and figures.cell(use).kind == "rate":
        return estimate(use, figures)
    by_k = {each.k: each for each in _replicates(use, figures).pass_at_k}
    if use.ref.k not in by_k:
        cause = f"{use.name!r} was not estimated for {use.ref.k} tries."
        remedy = f"Choose from {listing(map(str, by_k))}, or run more replicates."
        raise use.mistake("k", "metric_not_found", cause, remedy if by_k else "Run more replicates.")
    found, any_one = by_k[use.ref.k], use.ref.source == "pass_at_k"
    subject = f"the chance of {use.name} in {'at least one' if any_one else 'all'} of {found.k} tries"
    return _proportion(subject, use, figures, found.any_passes if any_one else found.all_pass)


def judge_corrected(use: Use, figures: Figures) -> Evidence:
    hint = figures.estimate_again("--gold", "LABELS.csv")
    figure = figures.among(use, figures.estimates.judged, "judge-corrected outcome", hint)
    found = _proportion(f"{use.name}, corrected for the judge's errors,", use, figures, figure)
    if figure.unreliable:
        # The point is as biased as the interval, so a plain comparison is left open too.
        found = replace(found, point=UNKNOWN, obstacle=figure.reason, needs="labels drawn at random")
    return replace(found, sample=Sample(figure.gold_items, "trusted label"))


def cost(use: Use, figures: Figures) -> Evidence:
    figure, statistic = figures.among(use, figures.estimates.costs, "cost"), use.ref.statistic or "mean"
    measured = measure(use, figures, figure, figure.n, is_rate=False)
    if statistic != "total" and (errors := figure.parameters.get("error_rows")):
        # What a failure cost was spent, but it is not what an answer would have cost.
        measured = structs.replace(measured, missing=measured.missing + errors, bounds=None)
    if statistic == "mean":
        return evidence_of(f"the mean {use.name}", measured, unreliability(figure))
    value = figure.total if statistic == "total" else figure.quantiles.get(statistic)
    measured = structs.replace(measured, value=value, low=None, high=None, bounds=None)
    return evidence_of(f"the {statistic} of {use.name}", measured, f"a {statistic} has none")


def movement(use: Use, figures: Figures, earlier: Figures, movements: Movements) -> Evidence:
    now, before = figures.cell(use), earlier.cell(use)
    subject = f"the change in {_within(use.name, now.stratum)} since the prior run"
    if now.summary_only or before.summary_only:
        change = None if now.point is None or before.point is None else now.point - before.point
        measured = measure(use, figures, now, now.n, is_rate=False)
        unknown = {"low": None, "high": None, "bounds": None, "missing": now.missing + before.missing}
        return evidence_of(subject, structs.replace(measured, value=change, summary_only=True, **unknown))
    found = movements.get((now.pack_id, use.name, cell_key(now.stratum)))
    if found is None:
        cause = f"{use.name!r} cannot be compared between the two runs."
        raise use.mistake("name", "metric_not_found", cause, "Give `--prior` a run that measures it alike.")
    method = DifferenceMethod(
        comparison="paired" if found.paired else "unpaired",
        reason=found.reason or ("The runs share their items." if found.paired else "The runs' items differ."),
        estimator=found.method,
        parameters=found.parameters,
        reference=str(found.parameters.get("reference", "")),
    )
    measured = measure(use, figures, found, now.n, is_rate=found.kind == "rate")
    evidence = evidence_of(subject, structs.replace(measured, stratum=now.stratum, difference=method))
    return replace(evidence, aside="" if found.paired else "unpaired, as the runs' items differ")
