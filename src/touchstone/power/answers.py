"""Choosing the calculation that fits a question, from stated rates or from pilots."""

from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from touchstone.contracts.power import SampleSize
from touchstone.estimators.planned_samples import Tries, solved
from touchstone.power import rates, spreads
from touchstone.power.pilots import Pilot
from touchstone.power.rates import Design
from touchstone.power.request import PowerQuestion, check, refused
from touchstone.text import count

if TYPE_CHECKING:
    from touchstone.items.table import Items


def from_rates(request: PowerQuestion) -> SampleSize:
    check(request, pilots=0)
    design = _design(request, 1, None)
    if request.threshold is not None:
        return rates.for_threshold(request, design, request.threshold, request.rate)
    base = _first(request.base, request.rate, 0)
    return rates.for_difference(request, design, base, _candidate(request, base))


def from_pilot(request: PowerQuestion, pilot: Pilot) -> SampleSize:
    is_rate = pilot.is_binomial
    check(request, pilots=1, is_rate=is_rate)
    request = _directed(request, pilot)
    design = _for_rate(request, pilot) if is_rate else _as_piloted(request, pilot)
    if (threshold := request.threshold) is None:
        base = _first(request.base, request.rate, pilot.level(request.sign))
        candidate = _candidate(request, base)
        if is_rate:
            return _credited(rates.for_difference(request, design, base, candidate), pilot)
        return _credited(spreads.score_difference(request, design, pilot, candidate - base), pilot)

    def answer(assumed: float) -> SampleSize:
        if is_rate:
            return rates.for_threshold(request, design, threshold, assumed)
        return spreads.score_threshold(request, design, pilot, threshold, assumed)

    value, limit = pilot.worse_end(request.sign)
    if request.rate is not None or limit is None:
        return _credited(answer(_first(request.rate, value)), pilot, counted=request.rate is None)
    return _credited(_with_caution(answer(value), answer(limit).items), pilot)


def from_two_pilots(
    request: PowerQuestion, base: Pilot, candidate: Pilot, rows: "tuple[Items, Items]"
) -> SampleSize:
    from touchstone.compare.compute import differences_for

    check(request, pilots=2, is_rate=base.is_binomial)
    for name in ("rate", "base", "candidate", "paired", "discordant"):
        if getattr(request, name) is not None:
            cause = f"--{name} cannot be given with two pilots, because it is taken from them."
            raise refused(cause, "Leave it out. To assume another difference, give --difference.")
    request = _directed(request, candidate)
    (seen,) = differences_for(
        base.record,
        candidate.record,
        base_pack=base.figure.pack_id,
        candidate_pack=candidate.figure.pack_id,
        wanted=[(base.figure.metric, {})],
        chosen=base.estimates.settings,
        items=rows,
    )
    if seen is None or seen.point is None:
        cause = f"The two pilots cannot be compared on {base.figure.metric!r}."
        raise refused(cause, "Name a metric that both measure alike, with --metric.")
    design = replace(_as_piloted(request, candidate), missing=max(base.missing, candidate.missing))
    found = spreads.seen_difference(request, design, seen, candidate, _first(request.difference, seen.point))
    if request.difference is None and seen.low is not None and seen.high is not None:
        nearer_zero = min(max(seen.low, 0), seen.high)
        worse = (seen.low if request.sign > 0 else seen.high) if request.margin else nearer_zero
        found = _with_caution(found, spreads.seen_difference(request, design, seen, candidate, worse).items)
    return _credited(found, base, candidate)


def _first(*values: float | None) -> float:
    return next(value for value in values if value is not None)


def _candidate(request: PowerQuestion, base: float) -> float:
    return _first(request.candidate, base + (request.difference or 0))


def _directed(request: PowerQuestion, pilot: Pilot) -> PowerQuestion:
    if request.lower_is_better is not None or pilot.facts.higher_is_better is None:
        return request
    return replace(request, lower_is_better=not pilot.facts.higher_is_better)


def _design(request: PowerQuestion, piloted: int, measured: float | None) -> Design:
    replicates, correlation = request.replicates or piloted, _first(request.correlation, measured, 1.0)
    if replicates == 1:
        return Design()
    note = f"Replicates of an item have a correlation of {correlation:.2f}."
    if request.correlation is None and measured is None:
        note = "Replicates of an item agree, and so add nothing. If they differ, give --correlation."
    return Design(replicates, correlation, notes=(note,))


def _for_rate(request: PowerQuestion, pilot: Pilot) -> Design:
    design = replace(_design(request, pilot.replicates, pilot.correlation), missing=pilot.missing)
    limits, size = pilot.limits, pilot.figure.items / pilot.clusters
    if size == 1 and "independent_items_violated" not in pilot.figure.flags:
        return design
    # The correlation, and failing that the size of a cluster, that accounts for the pilot's own limit.
    rate, limit = (limits.point_low or 0, limits.low or 0)
    if request.sign < 0:
        rate, limit = 1 - (limits.point_high or 0), 1 - (limits.high or 1)
    items = pilot.figure.items / (1 - pilot.missing)

    def accounts(size: float, correlation: float) -> bool:
        return Tries.of(rate, pilot.replicates * size, correlation).expected_low(items / size) <= limit + 1e-9

    # Clusters without a failure do not show how failures go together.
    correlation = solved(lambda each: accounts(size, each), 0, 1) if rate < 1 else 1
    size = solved(lambda each: accounts(each, correlation), size, items)
    notes = ["Items come in clusters like the pilot's."]
    if "independent_items_violated" in pilot.figure.flags:
        notes = [
            "Neighbouring items are alike, as in the pilot. If you declare their clusters, you may need fewer."
        ]
    if design.replicates != pilot.replicates or request.correlation is not None:
        correlation, notes = (
            1,
            [*notes, "The rows of a cluster give the same result, so more replicates do not help."],
        )
    return replace(design, correlation=correlation, cluster_size=size, notes=tuple(notes))


def _as_piloted(request: PowerQuestion, pilot: Pilot) -> Design:
    stated = request.correlation is not None or request.discordant is not None
    if stated or request.replicates not in (None, pilot.replicates):
        cause = "This answer is scaled from the pilot, so it keeps the pilot's replicates and agreement."
        raise refused(cause, "Leave out --replicates, --correlation and --discordant.")
    return Design(pilot.replicates, cluster_size=pilot.figure.items / pilot.clusters, missing=pilot.missing)


def _with_caution(found: SampleSize, cautious: int | None) -> SampleSize:
    need = count(cautious, "item") + " would be needed" if cautious else "no number of items would do"
    notes = [
        f"The pilot may have been lucky: if the truth is at the worse end of its interval, {need}."
    ] * bool(found.items)
    return structs.replace(found, cautious_items=cautious, assumptions=(*found.assumptions, *notes))


def _credited(found: SampleSize, *pilots: Pilot, counted: bool = True) -> SampleSize:
    """`counted` is false where a stated rate took the place of the pilot's, with its missing values."""
    figure = pilots[-1].figure
    notes = [
        f"New items are like the {count(figure.items, 'item')} on which the pilot measured {figure.metric}."
    ]
    if any(pilot.missing for pilot in pilots):
        missing = "The pilot's missing values count against the system."
        notes.append(missing if counted else "No value goes missing, though some did in the pilot.")
    caveats = tuple(dict.fromkeys(caveat for pilot in pilots for caveat in pilot.estimates.caveats))
    return structs.replace(
        found, pilot_items=figure.items, assumptions=(*notes, *found.assumptions), caveats=caveats
    )
