"""The evidence that each source of a card gives."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from touchstone.cards.references import Use
from touchstone.contracts.base import Cell
from touchstone.contracts.comparison import Difference
from touchstone.contracts.estimates import ReplicateVariance
from touchstone.contracts.figure import Figure
from touchstone.contracts.prior import Movement
from touchstone.contracts.scorecard import Measured
from touchstone.figures.decision import UNKNOWN, Known, Span
from touchstone.figures.findings import WIDENS
from touchstone.grade.evidence import Basis, Evidence
from touchstone.grade.figure_index import CellKey, FigureIndex, cell_key
from touchstone.text import cell_label, count, listing

Movements = Mapping[tuple[str | None, str, CellKey, bool], Difference]  # by pack, metric, cell and `optional`
_NO_INTERVAL: dict[str, Any] = dict.fromkeys(("low", "high", "bounds", "deciding", "if_optional")) | {
    "flags": ()
}
_RECORDED = ("low", "high", "items", "missing", "bounds", "deciding", "flags", "is_rate", "stratum")
# With these, the deciding limits are of another reading of the rows, and so are shown in place of the printed ones.
_REREAD = (
    "blanks_excused",
    "extra_copies",
    "labels_decide",
    "independent_items_violated",
    "steady_replicates_violated",
)


def evidence_of(use: Use, index: FigureIndex, figure: Figure, subject: str, **measured: Any) -> Evidence:
    """`measured` adds to what the verdict records of the figure."""
    optional, prior = use.ref.optional, " in the prior run" * (use.ref.bundle == "prior")
    if optional and figure.if_optional:
        flags = tuple(code for code in figure.flags if code != "blanks_excused")
        figure = structs.replace(figure, deciding=figure.if_optional, flags=flags)
    known, limits = Known.of(figure, index.blockers(use, figure)), figure.limits()
    widening = index.edition.findings((code for code in figure.flags if code in _REREAD), WIDENS)
    recorded: dict[str, Any] = {name: getattr(figure, name) for name in _RECORDED}
    recorded |= {
        "definition": _within(figure.definition or subject, figure.stratum) + prior,
        "n": getattr(figure, "n", 0),
    }
    record = Measured(
        ref=use.ref, variable=use.variable, pack_id=index.pack(use), value=figure.point, **recorded | measured
    )
    noisy = use.ref.source == "calibration" or "noisy" in figure.flags
    way_out = [each.sentence for each in widening]
    if optional and limits.missing and not index.is_optional(use):
        way_out.append(f"Its blanks were counted as missing. {index.estimate_again('--optional', use.name)}")
    return Evidence(
        subject=subject + ", corrected with trusted labels," * ("labels_decide" in figure.flags) + prior,
        value=limits.point,
        # Even a perfectly calibrated system shows an error, so only the interval can show that one is too large.
        point=Span(min(known.interval.low, known.point.low), known.point.high) if noisy else known.point,
        interval=known.interval,
        assured=known.assured,
        shown=None if widening else Known.of(structs.replace(figure, deciding=None)).interval,
        blockers=known.blockers,
        measured=(record,),
        sample=Basis(figure.items, cell=figure.stratum),
        is_rate=record.is_rate,
        is_proportion=record.is_rate and not isinstance(figure, Difference),
        noisy=noisy,
        missing=limits.missing,
        obstacle=_obstacle(figure, record) if known.interval == UNKNOWN else None,
        needs="more trusted labels" if "labels_decide" in figure.flags else None,
        aside=f"{figure.items:,} of {count(figure.items + figure.excused, 'item')}"
        if optional and figure.excused
        else "",
        way_out=" ".join(way_out),
    )


def _obstacle(figure: Figure, record: Measured) -> str | None:
    if record.summary_only:
        return "the pack reports only a summary"
    if figure.unreliable:
        return "there are too few items to trust an interval"
    if figure.limits().missing:
        return None
    if "labels_decide" in figure.flags:
        return "no item here has a trusted label"
    return "there are too few items, or they are all alike" if figure.items else "there are no items"


def _within(name: str, cell: Cell) -> str:
    return f"{name} for {cell_label(cell)}" if cell else name


def estimate(use: Use, index: FigureIndex) -> Evidence:
    cell = index.cell(use)
    return evidence_of(use, index, cell, _within(use.name, cell.stratum), summary_only=cell.summary_only)


def calibration(use: Use, index: FigureIndex) -> Evidence:
    hint = index.estimate_again("--calibrate", use.name)
    figure = index.among(use, index.estimates.calibration, "calibration of", hint)
    return evidence_of(use, index, figure, f"the calibration error of {use.name}")


def _replicates(use: Use, index: FigureIndex) -> ReplicateVariance:
    hint = "It needs an outcome with two replicates or more."
    return index.among(use, index.estimates.replicate_variance, "repeated outcome", hint)


def replicate_variance(use: Use, index: FigureIndex) -> Evidence:
    repeats = _replicates(use, index)
    counts: dict[str, Any] = {"items": repeats.repeated_items, "missing": repeats.missing}
    figure = Figure(metric=use.name, method=repeats.method, point=repeats.spread, **counts | _NO_INTERVAL)
    rows = sum(observed for _, observed in repeats.rates.values())
    found = evidence_of(use, index, figure, f"the spread of {use.name} between replicates", n=rows)
    if not use.ref.optional and "blanks_excused" in index.cell(use).flags:
        found = replace(found, point=UNKNOWN, missing=index.cell(use).limits().missing)
    return replace(found, obstacle="a spread has none", is_proportion=False)


def tries(use: Use, index: FigureIndex) -> Evidence:
    if use.ref.k == 1 and index.cell(use).k is not None:
        return estimate(use, index)
    by_k = {each.k: each for each in _replicates(use, index).pass_at_k}
    if use.ref.k not in by_k:
        cause = f"{use.name!r} was not estimated for {use.ref.k} tries."
        remedy = f"Choose from {listing(map(str, by_k))}, or run more replicates."
        raise use.mistake("k", "metric_not_found", cause, remedy if by_k else "Run more replicates.")
    found, any_one = by_k[use.ref.k], use.ref.source == "pass_at_k"
    subject = f"the chance of {use.name} in {'at least one' if any_one else 'all'} of {found.k} tries"
    return evidence_of(use, index, found.any_passes if any_one else found.all_pass, subject)


def judge_corrected(use: Use, index: FigureIndex) -> Evidence:
    hint = index.estimate_again("--gold", "LABELS.csv")
    figure = index.among(use, index.estimates.judged, "judge-corrected outcome", hint)
    found = evidence_of(use, index, figure, f"{use.name}, corrected for the judge's errors,")
    if figure.unreliable:
        # The point is as biased as the interval, so a plain comparison is left open too.
        found = replace(found, point=UNKNOWN, obstacle=figure.reason, needs="labels drawn at random")
    return replace(found, sample=Basis(figure.gold_items, "trusted label"))


def cost(use: Use, index: FigureIndex) -> Evidence:
    figure, statistic = index.among(use, index.estimates.costs, "cost"), use.ref.statistic or "mean"
    if quantile := figure.quantile_figures.get(statistic):
        return evidence_of(use, index, quantile, f"the {statistic} of {use.name}")
    if statistic != "total" and figure.error_rows:
        # What a failure cost was spent, but it is not what an answer would have cost.
        figure = structs.replace(
            figure, missing=figure.missing + figure.error_rows, bounds=None, deciding=None, if_optional=None
        )
    if statistic == "mean":
        return evidence_of(use, index, figure, f"the mean {use.name}")
    if "blanks_excused" in figure.flags and not use.ref.optional:
        figure = structs.replace(figure, missing=max(figure.limits().missing, figure.missing))
    value = figure.total if statistic == "total" else figure.quantiles.get(statistic)
    figure = structs.replace(figure, point=value, definition="", **_NO_INTERVAL)
    return replace(
        evidence_of(use, index, figure, f"the {statistic} of {use.name}"), obstacle=f"a {statistic} has none"
    )


def keyed(movements: Iterable[Movement]) -> Movements:
    return {
        (
            each.pack_id,
            each.difference.metric,
            cell_key(each.difference.stratum),
            each.optional,
        ): each.difference
        for each in movements
    }


def movement(use: Use, index: FigureIndex, earlier: FigureIndex, movements: Movements) -> Evidence:
    now, before = index.cell(use), earlier.cell(use)
    since = f"from {use.ref.base_pack_id}" if use.ref.base_pack_id else "since the prior run"
    subject = f"the change in {_within(use.name, now.stratum)} {since}"
    if now.summary_only or before.summary_only:
        change = None if now.point is None or before.point is None else now.point - before.point
        figure = structs.replace(
            now, point=change, missing=now.missing + before.missing, definition="", **_NO_INTERVAL
        )
        return evidence_of(use, index, figure, subject, summary_only=True, is_rate=False)
    found = movements.get((now.pack_id, use.name, cell_key(now.stratum), use.ref.optional))
    if found is None:
        cause = f"{use.name!r} cannot be compared between the two runs."
        raise use.mistake("name", "metric_not_found", cause, "Give `--prior` a run that measures it alike.")
    evidence = evidence_of(
        use, index, found, subject, n=now.n, stratum=now.stratum, difference=found.method_record()
    )
    return replace(
        evidence,
        sample=Basis(found.items),
        aside=evidence.aside if found.paired else "unpaired, as the runs' items differ",
    )
